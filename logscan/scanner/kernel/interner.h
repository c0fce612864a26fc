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
  static constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;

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

  template <class Word>
  LOGSCAN_INLINE static uint64_t word_at(const char* p) {
    Word word;
    std::memcpy(&word, p, sizeof word);
    return word;
  }

  // A short text is read as two words that overlap.
  LOGSCAN_INLINE uint64_t hash_of(string_view text) const {
    const char *p = text.data(), *end = end_of(text);
    size_t size = text.size();
    uint64_t hash = ~seed_ + size * kOdd;
    auto mixed = [&](uint64_t first, uint64_t second) {
      auto product = static_cast<unsigned __int128>(first ^ seed_) * (second ^ hash);
      return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
    };
    if (size < 4) return size ? mixed(byte(p[0]) << 8 | byte(p[size / 2]), byte(end[-1])) : 0;
    if (size < 8) return mixed(word_at<uint32_t>(p), word_at<uint32_t>(end - 4));
    for (; end - p > 16; p += 16) hash = mixed(word_at<uint64_t>(p), word_at<uint64_t>(p + 8));
    return mixed(word_at<uint64_t>(size < 16 ? p : end - 16), word_at<uint64_t>(end - 8));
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
  uint64_t seed_ = (reinterpret_cast<uintptr_t>(this) | 1) * kOdd;
  std::vector<Slot> slots_ = std::vector<Slot>(256);
  std::vector<size_t> ends_ = {0};
  Buffer texts_;
};

}  // namespace logscan
