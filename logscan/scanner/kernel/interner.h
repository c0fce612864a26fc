// Numbers distinct texts in the order in which they are met.
#pragma once

#include <optional>
#include <vector>

#include "text.h"

namespace logscan {

class Interner {
 public:
  size_t size() const { return ends_.size() - 1; }
  string_view operator[](size_t number) const {
    return between(texts_.data() + ends_[number], texts_.data() + ends_[number + 1]);
  }

  LOGSCAN_INLINE std::optional<size_t> find(string_view text) const {
    size_t number = slots_[place_of(text, hash_of(text))].number;
    return number == kFree ? std::nullopt : std::optional(number);
  }

  LOGSCAN_INLINE size_t number_of(string_view text) {
    uint64_t hash = hash_of(text);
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
    while (slots_[at].number != kFree && (slots_[at].hash != hash || (*this)[slots_[at].number] != text)) {
      at = (at + 1) & mask;
    }
    return at;
  }

  LOGSCAN_INLINE uint64_t hash_of(string_view text) const {
    auto mixed = [this](uint64_t hash, const char* sixteen) {
      uint64_t words[2];
      std::memcpy(words, sixteen, sizeof words);
      auto product = static_cast<unsigned __int128>(words[0] ^ seed_) * (words[1] ^ hash);
      return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
    };
    uint64_t hash = ~seed_ + text.size();
    if (text.size() < 16) {
      char padded[16] = {};
      std::copy(text.begin(), text.end(), padded);
      return mixed(hash, padded);
    }
    for (size_t at = 0; at + 16 < text.size(); at += 16) hash = mixed(hash, text.data() + at);
    return mixed(hash, end_of(text) - 16);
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

  // The seed differs from run to run, so that no log can be written to collide. No number depends on it.
  uint64_t seed_ = (reinterpret_cast<uintptr_t>(this) | 1) * 0x9E3779B97F4A7C15;
  std::vector<Slot> slots_ = std::vector<Slot>(256);
  std::vector<size_t> ends_ = {0};
  Buffer texts_;
};

}  // namespace logscan
