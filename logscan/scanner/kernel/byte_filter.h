// Turns away lines that cannot hold the literals a statement requires, before they are parsed.
//
// It may keep too much, never too little. A needle has no quote, backslash, control character or U+FFFD (the
// planner cuts literals there), so only two things can keep it out of a matching line's bytes: `\/`, and a `\uXXXX`
// for one of its characters. In JSON held by a JSON string those escapes are escaped again, but each layer still
// shows `\/`, or a `\uXXXX` for the character or for a piece of the next layer's escape. Such lines are kept.
#pragma once

#include <array>
#include <bitset>
#include <utility>
#include <vector>

#include "text.h"

namespace logscan {

// A line passes if it holds one needle of every clause. A needle is its text and whether ASCII case is ignored.
using Clauses = std::vector<std::vector<std::pair<std::string, bool>>>;

class ByteFilter {
 public:
  explicit ByteFilter(const Clauses& clauses) {
    for (char c : string_view("\\u0123456789abcdefABCDEF")) hiding_units_.set(byte(c));
    for (const auto& clause : clauses) {
      auto& needles = clauses_.emplace_back();
      for (const auto& [text, folded] : clause) {
        needles.push_back(Needle{text, folded});
        note_units(text);
      }
    }
  }

  // Each search runs ahead to its next hit in the window and waits there, so it reads the window once.
  void begin_window(string_view window) {
    end_ = end_of(window);
    next_escape_ = nullptr;
    for (auto& clause : clauses_) {
      for (Needle& needle : clause) needle.next = nullptr;
    }
    if (!clauses_.empty() && sampled_ < kSampleBytes) choose_anchors(window.substr(0, kSampleBytes));
  }

  // Lines must come in order, from the current window.
  LOGSCAN_INLINE bool passes(const char* line, const char* line_end) {
    for (auto& clause : clauses_) {
      bool found = false;
      for (Needle& needle : clause) {
        if (!needle.next || needle.next < line) needle.next = find_needle(needle, line);
        if ((found = needle.next < line_end)) break;
      }
      if (found) continue;
      if (!next_escape_ || next_escape_ < line) next_escape_ = find_hiding_escape(line);
      return next_escape_ < line_end;
    }
    return true;
  }

 private:
  static constexpr size_t kSampleBytes = 16384;

  struct Needle {
    std::string text;
    bool folded;
    size_t anchors[2] = {};  // the two bytes that are tested first
    const char* next = nullptr;
  };

  void note_units(string_view text) {
    for (const char *p = text.data(), *end = end_of(text); p < end;) {
      int size = utf8_sequence(p, end).size;
      uint32_t c = byte(*p) & (size == 1 ? 0xFF : 0x7F >> size);
      for (int i = 1; i < size; ++i) c = c << 6 | (byte(p[i]) & 0x3F);
      hiding_units_.set(c > 0xFFFF ? 0xDC00 | (c & 0x3FF) : c);
      if (c < 0x80 && fold(*p) >= 'a' && fold(*p) <= 'z') hiding_units_.set(c ^ 0x20);
      p += size;
    }
  }

  // Anchors on the bytes that are rarest in this data.
  void choose_anchors(string_view sample) {
    sampled_ += sample.size();
    for (char c : sample) ++frequency_[byte(c)];
    for (auto& clause : clauses_) {
      for (Needle& needle : clause) {
        auto count = [&](size_t i) {
          uint8_t c = byte(needle.text[i]);
          return frequency_[c] + (needle.folded ? frequency_[c ^ 0x20] : 0);
        };
        size_t rarest = 0;
        for (size_t i = 0; i < needle.text.size(); ++i) rarest = count(i) < count(rarest) ? i : rarest;
        size_t second = rarest == 0 && needle.text.size() > 1 ? 1 : 0;
        for (size_t i = 0; i < needle.text.size(); ++i) second = i != rarest && count(i) < count(second) ? i : second;
        needle.anchors[0] = rarest, needle.anchors[1] = second;
      }
    }
  }

  const char* find_needle(const Needle& needle, const char* p) const {
    return needle.folded ? find_needle<true>(needle, p) : find_needle<false>(needle, p);
  }

  template <bool kFolded>
  const char* find_needle(const Needle& needle, const char* p) const {
    size_t size = needle.text.size(), a = needle.anchors[0], b = needle.anchors[1];
    if (static_cast<size_t>(end_ - p) < size) return end_;
    const char* stop = end_ - size + 1;
    constexpr char kCase = kFolded ? 0x20 : 0;
    char first = static_cast<char>(needle.text[a] | kCase), second = static_cast<char>(needle.text[b] | kCase);
    auto anchored = [=](auto load, const char* at) {
      return ((load(at + a) | kCase) == first) & ((load(at + b) | kCase) == second);
    };
    for (; (p = find_far(p, stop, anchored)) < stop; ++p) {
      if (kFolded ? equal_folded({p, size}, needle.text) : string_view(p, size) == needle.text) return p;
    }
    return end_;
  }

  const char* find_hiding_escape(const char* p) const {
    char slash = hiding_units_['/'] ? '/' : 'u';
    auto escape = [=](auto load, const char* at) {
      return (load(at) == '\\') & ((load(at + 1) == 'u') | (load(at + 1) == slash));
    };
    for (const char* stop = end_ - 1; p < stop && (p = find_far(p, stop, escape)) < stop; ++p) {
      int unit = unicode_escape(p, end_);
      if (p[1] == '/' || (unit >= 0 && hiding_units_[unit])) return p;
    }
    return end_;
  }

  std::vector<std::vector<Needle>> clauses_;
  std::bitset<0x10000> hiding_units_;
  std::array<uint32_t, 256> frequency_{};
  size_t sampled_ = 0;
  const char *end_ = nullptr, *next_escape_ = nullptr;
};

}  // namespace logscan
