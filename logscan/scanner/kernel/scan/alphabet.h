// Letters and their cases, as search terms see them.
#pragma once

#include <algorithm>
#include <bitset>
#include <unordered_map>
#include <vector>

#include "text.h"

namespace logscan {

// What the kernel has no tables for: the ranges of letters, and the characters outside ASCII that fold into others.
class Alphabet {
 public:
  using Pairs = std::vector<std::pair<uint32_t, uint32_t>>;

  Alphabet(const Pairs& letters, const Pairs& folds) : folds_(folds.begin(), folds.end()) {
    for (auto [first, last] : letters) {
      for (uint32_t c = first; c <= last && c < kPlane; ++c) letters_.set(c);
    }
    for (auto [from, to] : folds) {
      if (is_letter(from) && to < kPlane) letters_.set(to);
    }
  }

  bool is_letter(uint32_t c) const { return c < kPlane && letters_[c]; }

  // Replaces `out` with the text in one case, and then eight NULs that the result leaves out.
  string_view folded(string_view text, Buffer& out) const {
    out.truncate(0);
    if (is_ascii(text)) {
      char* copy = out.append(text).data();
      std::transform(copy, copy + text.size(), copy, fold);
    } else {
      for (const char *p = text.data(), *end = end_of(text); p < end;) {
        uint32_t c = next_character(p, end);
        auto other = c < 0x80 ? folds_.end() : folds_.find(c);
        append_code_point(out, c < 0x80 ? fold(static_cast<char>(c)) : other == folds_.end() ? c : other->second);
      }
    }
    out.append_value(uint64_t{0});
    return {out.data(), out.size() - 8};
  }

  // Reads the character at p, and moves past it.
  static LOGSCAN_INLINE uint32_t next_character(const char*& p, const char* end) {
    if (byte(*p) < 0x80) return byte(*p++);
    auto [size, valid] = utf8_sequence(p, end);
    uint32_t c = byte(*p) & (0x7F >> size);
    for (int i = 1; i < size; ++i) c = c << 6 | (byte(p[i]) & 0x3F);
    p += size;
    return valid ? c : 0xFFFD;
  }

  // The character that ends at p, which is after `start`.
  static uint32_t previous_character(const char* start, const char* p) {
    const char* lead = p - 1;
    while (lead > start && p - lead < 4 && (byte(*lead) & 0xC0) == 0x80) --lead;
    uint32_t c = next_character(lead, p);
    return lead == p ? c : 0xFFFD;
  }

 private:
  static constexpr uint32_t kPlane = 0x10000;
  std::bitset<kPlane> letters_;
  std::unordered_map<uint32_t, uint32_t> folds_;
};

}  // namespace logscan
