// Counts the lines between a byte filter's hits, in the same pass as it looks for the next.
#pragma once

#include "text.h"

namespace logscan {

struct CountedLines {
  int64_t count;
  const char* end;  // the start of the first line that was not counted
};

// The position after the last line end in [start, p), or `start`.
inline const char* start_of_line(const char* start, const char* p) {
  while (p - start >= kLanes && !(Vec::load(p - kLanes) == '\n').bits()) p -= kLanes;
  while (p > start && p[-1] != '\n') --p;
  return p;
}

// Counts whole lines from `start` on. It stops before one that a framer must look at, since it may be blank or have a
// control character, and before one with a marked position for which `is_hit` holds. It may stop sooner.
//
// `mark(at, others)` gives the lanes to mark, and keeps `others` wherever the byte is a control character. The time goes
// with the number of vector operations, and that way each test adds only three. It reads one byte past `end`.
template <class Mark, class IsHit>
CountedLines count_lines(const char* start, const char* end, const Mark mark, IsHit is_hit) {
  constexpr ptrdiff_t kBlock = 4 * kLanes, kMostBlocks = 63;  // so that a lane's count fits its byte
  auto odd = [](const char* at) {
    Vec bytes = Vec::load(at);
    return (bytes == '\n').choose(Vec::load(at + 1).below('!'), bytes.within('\0', '\x1F'));
  };
  auto stops_in = [=](const char* block) __attribute__((noinline)) {
    auto lanes = [&](auto of) {
      return Vec::bits_of(of(block), of(block + kLanes), of(block + 2 * kLanes), of(block + 3 * kLanes));
    };
    if (lanes(odd)) return true;
    for (uint64_t hits = lanes([&](const char* at) { return mark(at, Vec{}); }); hits; hits &= hits - 1) {
      if (is_hit(block + __builtin_ctzll(hits))) return true;
    }
    return false;
  };
  if (start >= end || static_cast<int8_t>(*start) <= ' ') return {0, start};
  int64_t count = 0;
  const char* p = start;
  for (bool is_stopped = false; !is_stopped && end - p >= kBlock;) {
    Vec counts{};
    for (const char* last = p + kBlock * std::min((end - p) / kBlock, kMostBlocks); p < last; p += kBlock) {
      Vec more = counts, marks{};
#pragma GCC unroll 4
      for (const char* at = p; at < p + kBlock; at += kLanes) {
        marks = marks | mark(at, odd(at));
        more = more - (Vec::load(at) == '\n');
      }
      if (__builtin_expect(marks.bits() != 0, 0) && (is_stopped = stops_in(p))) break;
      counts = more;
    }
    count += counts.sum();
  }
  return {count, count ? start_of_line(start, p) : start};
}

}  // namespace logscan
