// Numbers distinct texts in the order in which they are met.
#pragma once

#include <optional>
#include <vector>

#include "hash.h"

namespace logscan {

class Interner {
 public:
  size_t size() const { return ends_.size() - 1; }
  string_view operator[](size_t number) const {
    return between(texts_.data() + ends_[number], texts_.data() + ends_[number + 1]);
  }

  LOGSCAN_INLINE std::optional<size_t> find(string_view text) const {
    size_t number = slots_[place_of(text, seeded_hash(text, seed_))].number;
    return number == kFree ? std::nullopt : std::optional(number);
  }

  LOGSCAN_INLINE size_t number_of(string_view text) {
    uint64_t hash = seeded_hash(text, seed_);
    size_t at = place_of(text, hash);
    if (slots_[at].number != kFree) return slots_[at].number;
    slots_[at] = {hash, size()};
    ends_.push_back(texts_.append(text).size());
    if (2 * size() > slots_.size()) grow();
    return size() - 1;
  }

 private:
  static constexpr size_t kFree = SIZE_MAX;

  struct Slot {
    uint64_t hash = 0;
    size_t number = kFree;
  };

  // The text's slot, or the free one that it would take.
  LOGSCAN_INLINE size_t place_of(string_view text, uint64_t hash) const {
    size_t mask = slots_.size() - 1, at = hash & mask;
    while (slots_[at].number != kFree && !(slots_[at].hash == hash && equal_short((*this)[slots_[at].number], text))) {
      at = (at + 1) & mask;
    }
    return at;
  }

  void grow() {
    std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(4 * slots_.size()));
    for (const Slot& slot : old) {
      if (slot.number == kFree) continue;
      size_t at = slot.hash & (slots_.size() - 1);
      while (slots_[at].number != kFree) at = (at + 1) & (slots_.size() - 1);
      slots_[at] = slot;
    }
  }

  uint64_t seed_ = seed_for(this);
  std::vector<Slot> slots_ = std::vector<Slot>(256);
  std::vector<size_t> ends_ = {0};
  Buffer texts_;
};

}  // namespace logscan
