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
#include <optional>
#include <utility>
#include <vector>

#include "scan/line_count.h"
#include "scan/literals.h"
#include "scan/term_filter.h"

namespace logscan {

// A line passes if it holds one needle of every clause. A needle is its text and whether ASCII case is ignored.
using Clauses = std::vector<std::vector<std::pair<std::string, bool>>>;

class ByteFilter {
 public:
  // Text that is compared as it stands has no escapes to watch for.
  explicit ByteFilter(const Clauses& clauses, bool may_be_escaped = true) : may_be_escaped_(may_be_escaped) {
    for (char c : string_view("\\u0123456789abcdefABCDEF")) hiding_units_.set(byte(c));
    hiding_units_.set(0x1B).set(0);
    for (const auto& clause : clauses) {
      std::vector<Literal> ascii, others;
      for (const auto& [text, folded] : clause) {
        (is_ascii(text) ? ascii : others).emplace_back(text, folded);
        note_units(text);
      }
      auto& searches = clauses_.emplace_back();
      add_searches(searches, std::move(ascii), true);
      add_searches(searches, std::move(others), false);
    }
  }

  // From now on, a line must also be one that may hold any of these.
  void require_terms(std::shared_ptr<const AnchoredTerms> terms) { terms_.set_terms(std::move(terms)); }

  // Each search runs ahead to its next hit in the window and waits there, so it reads the window once.
  void begin_window(string_view window) {
    terms_.begin_window(window);
    window_ = window;
    end_ = end_of(window);
    next_escape_ = nullptr;
    is_ascii_.reset();
    // Anchors are chosen again whenever a sample twice as good comes along.
    string_view sample = window.substr(0, kSampleBytes);
    bool is_better = sample.size() > 2 * sampled_;
    if (is_better) sampled_ = sample.size();
    for (auto& clause : clauses_) {
      for (Search& search : clause) {
        search.next = nullptr;
        if (is_better && search.one) search.one->choose_anchors(sample);
      }
    }
  }

  // Whether the line may match. Lines must come in order, from the current window.
  LOGSCAN_INLINE bool passes(const char* line, const char* line_end) {
    for (auto& clause : clauses_) {
      bool found = false;
      for (Search& search : clause) {
        found = next_hit(search, line) < line_end;
        if (found) break;
      }
      if (!found) return next_escape(line) < line_end;
    }
    return terms_.passes(line, line_end);
  }

  // No line that starts at `p` or later, and ends at or before the result, can pass.
  const char* next_candidate(const char* p) {
    const char* latest = p;
    for (auto& clause : clauses_) latest = std::max(latest, first_hit(clause, 0, p));
    return std::min(latest, next_escape(p));
  }

  // Counts plain lines from p on that cannot pass, within so many bytes. It may count none.
  CountedLines skip_lines(const char* p, size_t most_bytes) {
    if (clauses_.empty() || clauses_[0].empty()) return {0, p};
    const std::optional<Literal>& lead = clauses_[0][0].one;
    if (lead && find_special(lead->text().data(), end_of(lead->text())) != end_of(lead->text())) return {0, p};
    size_t left = end_ - p, margin = lead ? lead->size() : 1;
    const char* end = p + std::min(left - std::min(left, margin), most_bytes);
    end = std::min(end, first_hit(clauses_[0], lead ? 1 : 0, p));
    auto count = [&](auto is_escape_letter) {
      auto escapes = [=](const char* at, Vec others) {
        return (Vec::load(at) == '\\').choose(is_escape_letter(Vec::load(at + 1)), others);
      };
      if (!lead) return count_lines(p, end, escapes, [&](const char* at) { return hides(at); });
      return lead->with_mark([&](auto mark, ptrdiff_t offset) {
        auto both = [=](const char* at, Vec others) { return mark(at, escapes(at, others)); };
        auto is_hit = [&](const char* at) { return hides(at) || (at - p >= offset && lead->is_at(at - offset, end_)); };
        return count_lines(p, end, both, is_hit);
      });
    };
    if (hiding_units_['/']) return count([](Vec letter) { return (letter == 'u') | (letter == '/'); });
    return count([](Vec letter) { return letter == 'u'; });
  }

 private:
  static constexpr size_t kSampleBytes = 16384;
  // A pass for each of so many needles is quicker than one for them all.
  static constexpr size_t kFewNeedles = 4;

  // For one needle, or for many.
  struct Search {
    std::optional<Literal> one;
    std::shared_ptr<const LiteralSet> many;
    bool is_ascii;
    const char* next = nullptr;
  };

  static void add_searches(std::vector<Search>& searches, std::vector<Literal> needles, bool are_ascii) {
    if (needles.size() > kFewNeedles) {
      return searches.push_back({{}, std::make_shared<LiteralSet>(std::move(needles)), are_ascii});
    }
    for (Literal& needle : needles) searches.push_back({std::move(needle), nullptr, are_ascii});
  }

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

  // A position inside the first needle from p on, or the window's end.
  LOGSCAN_INLINE const char* next_hit(Search& search, const char* p) {
    if (!search.next || search.next < p) search.next = find(search, p);
    return search.next;
  }

  const char* first_hit(std::vector<Search>& clause, size_t first_search, const char* p) {
    const char* first = end_;
    for (size_t i = first_search; i < clause.size(); ++i) first = std::min(first, next_hit(clause[i], p));
    return first;
  }

  // A needle in any case comes with the few characters that fold into its letters, and one look rules them all out.
  const char* find(const Search& search, const char* p) {
    if (!search.is_ascii) {
      if (!is_ascii_) is_ascii_ = is_long_ascii(window_);
      if (*is_ascii_) return end_;
    }
    if (search.one) return search.one->find(p, end_);
    return search.many->find(between(p, end_), [](uint32_t, const char*) { return true; });
  }

  LOGSCAN_INLINE const char* next_escape(const char* p) {
    if (!next_escape_ || next_escape_ < p) next_escape_ = find_hiding_escape(p);
    return next_escape_;
  }

  // It reads one byte ahead.
  bool hides(const char* p) const {
    int unit = *p == '\\' && p[1] == '/' ? '/' : unicode_escape(p, end_);
    return unit >= 0 && hiding_units_[unit];
  }

  const char* find_hiding_escape(const char* p) const {
    if (!may_be_escaped_ || p >= end_) return end_;
    auto find_by = [&, stop = end_ - 1](auto escape) {
      for (const char* at = p; (at = find_far(at, stop, escape)) < stop; ++at) {
        if (hides(at)) return at;
      }
      return end_;
    };
    return hiding_units_['/'] ? find_by(kUnicodeOrSlashEscape) : find_by(kUnicodeEscape);
  }

  bool may_be_escaped_;
  std::vector<std::vector<Search>> clauses_;
  TermFilter terms_;
  std::bitset<0x10000> hiding_units_;
  size_t sampled_ = 0;
  string_view window_;
  std::optional<bool> is_ascii_;  // of the window, once that is asked
  const char *end_ = nullptr, *next_escape_ = nullptr;
};

}  // namespace logscan
