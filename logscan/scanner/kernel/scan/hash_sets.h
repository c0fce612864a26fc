// Sets of hashes, for searches that look up every word of a text.
#pragma once

#include <vector>

#include "simd.h"

namespace logscan {

inline size_t power_of_two(size_t at_least) {
  size_t size = 1;
  while (size < at_least) size *= 2;
  return size;
}

LOGSCAN_INLINE uint64_t mixed(uint64_t a, uint64_t b) {
  auto product = static_cast<unsigned __int128>(a ^ 0x9E3779B97F4A7C15) * (b ^ 0xD6E8FEB86659FD93);
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// From one to eight bytes as a number. It reads eight.
LOGSCAN_INLINE uint64_t first_bytes(const char* p, size_t count) {
  uint64_t bytes;
  std::memcpy(&bytes, p, 8);
  return bytes << (64 - 8 * count);
}

// A Bloom filter that sets two bits of one word, so that a look-up is one load.
class BitFilter {
 public:
  explicit BitFilter(size_t bits = 0) : words_(power_of_two(bits / 64 + 512)), mask_(words_.size() - 1) {}

  void add(uint64_t hash) { words_[hash & mask_] |= uint64_t{1} << (hash >> 58) | uint64_t{1} << (hash >> 52 & 63); }
  LOGSCAN_INLINE bool may_have(uint64_t hash) const {
    uint64_t word = words_[hash & mask_];
    return word >> (hash >> 58) & word >> (hash >> 52 & 63) & 1;
  }

 private:
  std::vector<uint64_t> words_;
  size_t mask_;
};

// Keeps 31 bits of each of at most `count` hashes, so it is all but never wrong.
class Fingerprints {
 public:
  explicit Fingerprints(size_t count) : slots_(power_of_two(2 * count + 1)) {}

  void add(uint64_t hash) { slots_[slot_of(hash)] = print_of(hash); }
  bool may_have(uint64_t hash) const { return slots_[slot_of(hash)]; }

 private:
  static uint32_t print_of(uint64_t hash) { return static_cast<uint32_t>(hash >> 32) | 1; }

  size_t slot_of(uint64_t hash) const {
    size_t mask = slots_.size() - 1, at = hash & mask;
    while (slots_[at] && slots_[at] != print_of(hash)) at = (at + 1) & mask;
    return at;
  }

  std::vector<uint32_t> slots_;
};

}  // namespace logscan
