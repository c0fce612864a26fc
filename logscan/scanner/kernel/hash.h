// A quick hash of text, for tables that last no longer than the process.
#pragma once

#include "text.h"

namespace logscan {

constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;

// A table's seed differs from run to run, so that no log can be written to collide. No result depends on it.
inline uint64_t seed_for(const void* table) { return (reinterpret_cast<uintptr_t>(table) | 1) * kOddMultiplier; }

// A short text is read as two words that overlap.
LOGSCAN_INLINE uint64_t seeded_hash(string_view text, uint64_t seed) {
  const char *p = text.data(), *end = end_of(text);
  size_t size = text.size();
  uint64_t hash = ~seed + size * kOddMultiplier;
  auto mixed = [&](uint64_t first, uint64_t second) {
    auto product = static_cast<unsigned __int128>(first ^ seed) * (second ^ hash);
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  };
  if (size < 4) return size ? mixed(byte(p[0]) << 8 | byte(p[size / 2]), byte(end[-1])) : 0;
  if (size < 8) return mixed(load_at<uint32_t>(p), load_at<uint32_t>(end - 4));
  for (; end - p > 16; p += 16) hash = mixed(load_at<uint64_t>(p), load_at<uint64_t>(p + 8));
  return mixed(load_at<uint64_t>(size < 16 ? p : end - 16), load_at<uint64_t>(end - 8));
}

}  // namespace logscan
