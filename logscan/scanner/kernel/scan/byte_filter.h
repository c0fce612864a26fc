// Turns away lines that cannot hold the literals a statement requires, before they are parsed.
//
// It may keep too much, never too little. A needle has no quote, backslash, control character or U+FFFD (the
// planner cuts literals there), so only two things can keep it out of a matching line's bytes: `\/`, and a `\uXXXX`
// for one of its characters. In JSON held by a JSON string those escapes are escaped again, but each layer still
// shows `\/`, or a `\uXXXX` for the character or for a piece of the next layer's escape. Such lines are kept.
// So is one with an escaped ESC or NUL, since a code may be taken out of a needle's middle. Lines with such codes
// unescaped are never brought here.
#pragma once

#include <algorithm>
#include <bitset>
#include <stdexcept>
#include <utility>
#include <vector>

#include "scan/term_filter.h"
#include "text.h"

namespace logscan {

// A search test for the bytes at positions `a` and `b` of `text`.
template <bool kFolded>
auto anchored(string_view text, size_t a, size_t b) {
  constexpr char kCase = kFolded ? 0x20 : 0;
  char first = static_cast<char>(text[a] | kCase), second = static_cast<char>(text[b] | kCase);
  return
      [=](auto load, const char* at) { return ((load(at + a) | kCase) == first) & ((load(at + b) | kCase) == second); };
}

// A line passes if it holds one needle of every clause. A needle is its text and whether ASCII case is ignored.
using Clauses = std::vector<std::vector<std::pair<std::string, bool>>>;

class ByteFilter {
 public:
  // Text that is compared as it stands has no escapes to watch for.
  explicit ByteFilter(const Clauses& clauses, bool may_be_escaped = true) : may_be_escaped_(may_be_escaped) {
    for (char c : string_view("\\u0123456789abcdefABCDEF")) hiding_units_.set(byte(c));
    hiding_units_.set(0x1B).set(0);
    for (const auto& clause : clauses) {
      auto& needles = clauses_.emplace_back();
      for (const auto& [text, folded] : clause) {
        if (text.empty()) throw std::invalid_argument("a needle is empty");
        needles.push_back(Needle{text, folded});
        note_units(text);
      }
    }
  }

  // From now on, a line must also be one that may hold any of these.
  void require_terms(std::shared_ptr<const AnchoredTerms> terms) { terms_.set_terms(std::move(terms)); }

  // Each search runs ahead to its next hit in the window and waits there, so it reads the window once.
  void begin_window(string_view window) {
    terms_.begin_window(window);
    end_ = end_of(window);
    next_escape_ = nullptr;
    // Anchors are chosen again whenever a sample twice as good comes along.
    string_view sample = window.substr(0, kSampleBytes);
    bool is_better = sample.size() > 2 * sampled_;
    if (is_better) sampled_ = sample.size();
    for (auto& clause : clauses_) {
      for (Needle& needle : clause) {
        needle.next = nullptr;
        if (is_better) choose_anchors(needle, sample);
      }
    }
  }

  // Whether the line may match. Lines must come in order, from the current window.
  LOGSCAN_INLINE bool passes(const char* line, const char* line_end) {
    for (auto& clause : clauses_) {
      bool found = false;
      for (Needle& needle : clause) {
        if (!needle.next || needle.next < line) needle.next = find_needle(needle, line);
        found = needle.next < line_end;
        if (found) break;
      }
      if (found) continue;
      if (!next_escape_ || next_escape_ < line) next_escape_ = find_hiding_escape(line);
      return next_escape_ < line_end;
    }
    return terms_.passes(line, line_end);
  }

  // No line that starts at `p` or later, and ends at or before the result, can pass.
  const char* next_candidate(const char* p) {
    const char* latest = p;
    for (auto& clause : clauses_) {
      const char* first = end_;
      for (Needle& needle : clause) {
        if (!needle.next || needle.next < p) needle.next = find_needle(needle, p);
        first = std::min(first, needle.next);
      }
      latest = std::max(latest, first);
    }
    if (!next_escape_ || next_escape_ < p) next_escape_ = find_hiding_escape(p);
    return std::min(latest, next_escape_);
  }

 private:
  static constexpr size_t kSampleBytes = 16384;

  struct Needle {
    std::string text;
    bool folded;
    size_t anchors[2] = {};  // the two bytes that are tested first
    const char* next = nullptr;
  };

  // Notes the UTF-16 units whose `\uXXXX` could hide a character of this needle.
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

  // Anchors on the pair of bytes that is rarest in this data. Rare bytes are not enough: in `section-4471`, the rarest
  // two may both lie in a prefix that every line has.
  static void choose_anchors(Needle& needle, string_view sample) {
    size_t size = needle.text.size();
    if (size < 2 || sample.size() < size) return;
    auto hits = [&, end = end_of(sample) - size + 1](size_t a, size_t b) {
      size_t count = 0;
      auto test = anchored<true>(needle.text, a, b);
      for (const char* p = sample.data(); (p = find_far(p, end, test)) < end; ++p) ++count;
      return count;
    };
    std::vector<std::pair<size_t, size_t>> by_rarity;
    for (size_t i = 0; i < size; ++i) by_rarity.emplace_back(hits(i, i), i);
    std::sort(by_rarity.begin(), by_rarity.end());
    size_t fewest = sample.size();
    for (size_t rank = 0; rank < std::min<size_t>(size, 3); ++rank) {
      for (size_t other = rank + 1; other < size && fewest > 0; ++other) {
        size_t a = by_rarity[rank].second, b = by_rarity[other].second, count = hits(a, b);
        if (count < fewest) {
          fewest = count;
          needle.anchors[0] = a;
          needle.anchors[1] = b;
        }
      }
    }
  }

  const char* find_needle(const Needle& needle, const char* p) const {
    return needle.folded ? find_needle<true>(needle, p) : find_needle<false>(needle, p);
  }

  template <bool kFolded>
  const char* find_needle(const Needle& needle, const char* p) const {
    size_t size = needle.text.size();
    if (static_cast<size_t>(end_ - p) < size) return end_;
    const char* stop = end_ - size + 1;
    auto test = anchored<kFolded>(needle.text, needle.anchors[0], needle.anchors[1]);
    for (; (p = find_far(p, stop, test)) < stop; ++p) {
      if (kFolded ? equal_folded({p, size}, needle.text) : string_view(p, size) == needle.text) return p;
    }
    return end_;
  }

  const char* find_hiding_escape(const char* p) const {
    if (!may_be_escaped_) return end_;
    auto unicode = [](auto load, const char* at) { return (load(at) == '\\') & (load(at + 1) == 'u'); };
    auto unicode_or_slash = [](auto load, const char* at) {
      return (load(at) == '\\') & ((load(at + 1) == 'u') | (load(at + 1) == '/'));
    };
    return hiding_units_['/'] ? find_hiding_escape(p, unicode_or_slash) : find_hiding_escape(p, unicode);
  }

  template <class Test>
  const char* find_hiding_escape(const char* p, Test escape) const {
    for (const char* stop = end_ - 1; p < stop && (p = find_far(p, stop, escape)) < stop; ++p) {
      int unit = unicode_escape(p, end_);
      if (p[1] == '/' || (unit >= 0 && hiding_units_[unit])) return p;
    }
    return end_;
  }

  bool may_be_escaped_;
  std::vector<std::vector<Needle>> clauses_;
  TermFilter terms_;
  std::bitset<0x10000> hiding_units_;
  size_t sampled_ = 0;
  const char *end_ = nullptr, *next_escape_ = nullptr;
};

}  // namespace logscan
