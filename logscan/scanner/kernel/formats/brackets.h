// Finds where a JSON array or object ends, 64 bytes at a time. Each mask has a bit for each byte of a block.
#pragma once

#include <cstddef>
#include <utility>

#include "simd.h"
#include "text.h"

namespace logscan {

class BracketScanner {
 public:
  static constexpr ptrdiff_t kBlock = 4 * kLanes;

  // Reads the next block, and gives how many of its bytes lead up to and include the balancing bracket; or 0.
  LOGSCAN_INLINE int read(const char* block) {
    Block bytes{Vec::load(block), Vec::load(block + kLanes), Vec::load(block + 2 * kLanes),
                Vec::load(block + 3 * kLanes)};
    uint64_t quotes = bytes.mask_of('"'), strings = within(quotes);
    if (is_escaping_ || bytes.has('\\')) strings = within_despite_escapes(quotes, bytes.mask_of('\\'));
    in_string_ = static_cast<uint64_t>(static_cast<int64_t>(strings) >> 63);
    Block folded = bytes | 0x20;  // turns [ and ] into { and }
    uint64_t opens = folded.mask_of('{') & ~strings, closes = folded.mask_of('}') & ~strings;
    if (int closed = __builtin_popcountll(closes); closed < depth_) {
      depth_ += __builtin_popcountll(opens) - closed;
      return 0;
    }
    for (; closes; closes &= closes - 1) {
      uint64_t before = (closes - 1) & ~closes;
      if (--depth_ + __builtin_popcountll(opens & before) == 0) return __builtin_ctzll(closes) + 1;
    }
    depth_ += __builtin_popcountll(opens);
    return 0;
  }

  // Whether a block has a backslash, a control character, or a byte outside ASCII.
  LOGSCAN_INLINE static bool has_odd_bytes(const char* block) {
    auto odd = [&](int part) {
      Vec bytes = Vec::load(block + part * kLanes);
      return bytes.below(' ') | (bytes == '\\');
    };
    return ((odd(0) | odd(1)) | (odd(2) | odd(3))).bits();
  }

 private:
  struct Block {
    Vec a, b, c, d;
    LOGSCAN_INLINE Block operator|(char bits) const { return {a | bits, b | bits, c | bits, d | bits}; }
    LOGSCAN_INLINE bool has(char wanted) const {
      return ((a == wanted) | (b == wanted) | (c == wanted) | (d == wanted)).bits();
    }
    LOGSCAN_INLINE uint64_t mask_of(char wanted) const {
      return Vec::bits_of(a == wanted, b == wanted, c == wanted, d == wanted);
    }
  };

  // The bytes from each opening quote up to its closing one.
  LOGSCAN_INLINE uint64_t within(uint64_t quotes) const {
    for (int shift = 1; shift < 64; shift *= 2) quotes ^= quotes << shift;
    return quotes ^ in_string_;
  }

  // A backslash escapes only inside a string. Whether it is in one depends on the escapes before it alone.
  uint64_t within_despite_escapes(uint64_t quotes, uint64_t backslashes) {
    uint64_t escaped = std::exchange(is_escaping_, false);
    uint64_t strings = within(quotes & ~escaped);
    for (backslashes &= ~escaped; backslashes; backslashes &= (backslashes - 1) & ~escaped) {
      uint64_t first = backslashes & ~(backslashes - 1);
      if (!(first & strings)) continue;
      escaped |= first << 1;
      if (first >> 63) is_escaping_ = true;
      if (quotes & first << 1) strings ^= ~((first << 1) - 1);
    }
    return strings;
  }

  int64_t depth_ = 0;
  uint64_t in_string_ = 0;  // all ones, if the last block ended in a string
  bool is_escaping_ = false;
};

// From an opening bracket to just after the bracket that balances it, or null.
inline const char* skip_nested(const char* p, const char* end) {
  if (end - p >= 2 && (p[1] | 0x20) == '}') return p + 2;
  BracketScanner scanner;
  for (; end - p >= BracketScanner::kBlock; p += BracketScanner::kBlock) {
    if (int size = scanner.read(p)) return p + size;
  }
  char last[BracketScanner::kBlock] = {};
  std::memcpy(last, p, end - p);
  int size = scanner.read(last);
  return size ? p + size : nullptr;
}

// From the text's first brace to the one that balances it, or else to the end.
inline string_view first_object(string_view text) {
  text.remove_prefix(std::min(text.find('{'), text.size()));
  const char* after = text.empty() ? nullptr : skip_nested(text.data(), end_of(text));
  return after ? text.substr(0, after - text.data()) : text;
}

}  // namespace logscan
