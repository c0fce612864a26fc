// Splits a table's record into cells, by one of the ways in which tables write a quote or a delimiter inside a value.
#pragma once

#include <utility>
#include <vector>

#include "text.h"

namespace logscan {

enum class Quoting {
  kDoubled,    // RFC 4180
  kBackslash,  // that, and a backslash before a quote, a delimiter or itself
  kNone,       // a quote is an ordinary character
};

// Where a line ends: outside quotes, inside a quoted cell, or after a quote that shows its first was not one.
enum class QuoteState { kOutside, kInside, kBroken };

class Cells {
 public:
  explicit Cells(char delimiter) : delimiter_(delimiter) {}

  // From now on, spaces beside a delimiter are no part of the value.
  void set_padded() { is_padded_ = true; }

  // Gives whether every quote was in its place. One that does not close just before a delimiter is a character.
  bool split(string_view record, Quoting quoting) {
    cells_.clear();
    bool is_regular = true;
    for (const char *p = record.data(), *end = end_of(record);; ++p) {
      while (is_padded_ && p != end && *p == ' ') ++p;
      bool is_escaped = false, is_opened = quoting != Quoting::kNone && p != end && *p == '"';
      const char* close = is_opened ? find_close(p + 1, end, quoting, is_escaped) : end;
      if (close != end && ends_cell(close + 1, end)) {
        cells_.push_back({between(p + 1, close), is_escaped, true});
        p = close + 1;
      } else {
        if (is_opened) is_regular = false;
        is_escaped = false;
        const char* stop = find(p, end, delimiter_, quoting, is_escaped);
        string_view raw = between(p, stop);
        while (is_padded_ && !raw.empty() && raw.back() == ' ') raw.remove_suffix(1);
        cells_.push_back({raw, is_escaped, false});
        p = stop;
      }
      if (p == end) break;
    }
    quoting_ = quoting;
    return is_regular;
  }

  size_t size() const { return cells_.size(); }

  // How many cells there are up to the last that is not empty.
  size_t filled() const {
    size_t size = cells_.size();
    while (size > 0 && cells_[size - 1].raw.empty()) --size;
    return size;
  }

  // A cell's value, which lasts until the next call.
  LOGSCAN_INLINE string_view text(size_t index) {
    const auto& [raw, is_escaped, is_quoted] = cells_[index];
    if (!is_escaped) return raw;
    unescaped_.truncate(0);
    for (size_t i = 0; i < raw.size(); ++i) {
      char next = i + 1 < raw.size() ? raw[i + 1] : '\0';
      bool is_escape =
          raw[i] == '\\' && quoting_ == Quoting::kBackslash && (next == '"' || next == '\\' || next == delimiter_);
      if (is_escape || (is_quoted && raw[i] == '"' && next == '"')) ++i;
      unescaped_.push_back(raw[i]);
    }
    return unescaped_;
  }

  QuoteState state_after(string_view line, bool starts_inside, Quoting quoting) const {
    if (line.find('"') == string_view::npos) return starts_inside ? QuoteState::kInside : QuoteState::kOutside;
    bool is_escaped = false;
    for (const char *p = line.data(), *end = end_of(line);; ++p) {
      bool goes_on = std::exchange(starts_inside, false);
      while (!goes_on && is_padded_ && p != end && *p == ' ') ++p;
      if (goes_on || (p != end && *p == '"')) {
        const char* close = find_close(goes_on ? p : p + 1, end, quoting, is_escaped);
        if (close == end) return QuoteState::kInside;
        if (ends_cell(close + 1, end)) {
          p = close + 1;
        } else if (goes_on) {
          return QuoteState::kBroken;
        }
      }
      p = find(p, end, delimiter_, quoting, is_escaped);
      if (p == end) return QuoteState::kOutside;
    }
  }

 private:
  struct Cell {
    string_view raw;
    bool is_escaped, is_quoted;
  };

  bool ends_cell(const char* p, const char* end) const { return p == end || *p == delimiter_; }

  // The first `c` with no backslash to escape it.
  LOGSCAN_INLINE static const char* find(const char* p, const char* end, char c, Quoting quoting, bool& is_escaped) {
    char escape = quoting == Quoting::kBackslash ? '\\' : c;
    while (true) {
      p = find_near(p, end, [=](auto load, const char* at) { return (load(at) == c) | (load(at) == escape); });
      if (p == end || *p == c) return p;
      if (end - p < 2) return end;
      is_escaped = true;
      p += 2;
    }
  }

  LOGSCAN_INLINE static const char* find_close(const char* p, const char* end, Quoting quoting, bool& is_escaped) {
    for (;; p += 2) {
      p = find(p, end, '"', quoting, is_escaped);
      if (end - p < 2 || p[1] != '"') return p;
      is_escaped = true;
    }
  }

  char delimiter_;
  bool is_padded_ = false;
  Quoting quoting_ = Quoting::kDoubled;
  std::vector<Cell> cells_;
  Buffer unescaped_;
};

}  // namespace logscan
