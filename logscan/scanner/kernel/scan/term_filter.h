// The byte filter for a TermSet: turns away lines that cannot hold any of its terms, before they are parsed.
//
// A word here is a run of ASCII's letters and digits, with any dots that stand between two digits. A line that has a
// term has the term's words, one after another. So each term is known by an anchor: its rarest pair of words, or its
// only word. Three things can hide an anchor, and the filter watches for each: the letter of an escape such as `\n`
// before it, a `\uXXXX`, and the two characters outside ASCII that fold into it.
#pragma once

#include <memory>

#include "scan/term_set.h"

namespace logscan {

// The words of a text, found 64 bytes at a time.
class AsciiWords {
 public:
  // Calls on_rare(position) for each backslash and each byte outside ASCII.
  template <class OnRare>
  void read(string_view text, OnRare on_rare) {
    static constexpr char kPadding[kBlock + 16] = {};
    copy_.truncate(0);
    copy_.append({kPadding, 1}).append(text).append({kPadding, sizeof kPadding});
    size_t count = 0;
    uint64_t was_in_word = 0, was_digit = 0;
    for (size_t at = 0; at <= text.size(); at += kBlock) {
      const char* p = data() + at;
      auto bits = [p](auto test) {
        auto lanes = [&](int part) { return test(Vec::load(p + part * kLanes)); };
        return Vec::bits_of(lanes(0), lanes(1), lanes(2), lanes(3));
      };
      uint64_t digits = bits([](Vec v) { return v.within('0', '9'); });
      uint64_t between_digits = (digits << 1 | was_digit) & (digits >> 1 | uint64_t{is_digit(p[kBlock])} << 63);
      uint64_t in_word = digits | bits([](Vec v) { return (v | '\x20').within('a', 'z'); }) |
                         (bits([](Vec v) { return v == '.'; }) & between_digits);
      if (edges_.size() < count + kBlock + 8) edges_.resize(2 * (count + kBlock + 8));
      count += write_edges(in_word ^ (in_word << 1 | was_in_word), at, &edges_[count]);
      was_in_word = in_word >> 63;
      was_digit = digits >> 63;
      for (uint64_t rare = bits([](Vec v) { return (v == '\\') | v.within('\x80', '\xFF'); }); rare; rare &= rare - 1) {
        on_rare(at + __builtin_ctzll(rare));
      }
    }
    size_ = count / 2;
  }

  // A copy of the text, with NULs around it.
  const char* data() const { return copy_.data() + 1; }
  size_t size() const { return size_; }
  size_t start(size_t word) const { return edges_[2 * word]; }
  size_t end(size_t word) const { return edges_[2 * word + 1]; }

  // Of the word's length and its first and last eight bytes, in any case. It must be longer than `skipped`.
  LOGSCAN_INLINE uint64_t hash(size_t word, size_t skipped = 0) const {
    constexpr uint64_t kCase = 0x2020202020202020;
    size_t from = start(word) + skipped, size = end(word) - from, taken = std::min<size_t>(size, 8);
    const char* p = data() + from;
    return mixed(first_bytes(p, taken) | kCase, (first_bytes(p + size - taken, taken) | kCase) + size);
  }

 private:
  static constexpr size_t kBlock = 4 * kLanes;

  // Writes eight at a time, and so a few too many, since the CPU cannot predict where a loop over the bits ends.
  static LOGSCAN_INLINE size_t write_edges(uint64_t bits, size_t at, uint32_t* out) {
    size_t count = __builtin_popcountll(bits);
    for (; bits; out += 8) {
      for (int i = 0; i < 8; ++i, bits &= bits - 1) {
        out[i] = static_cast<uint32_t>(at + __builtin_ctzll(bits | uint64_t{1} << 63));
      }
    }
    return count;
  }

  Buffer copy_;
  std::vector<uint32_t> edges_;  // each word's start and end
  size_t size_ = 0;
};

// A TermSet and its anchors. Threads share it.
class AnchoredTerms : public TermSet {
 public:
  AnchoredTerms(string_view lines, Alphabet alphabet)
      : TermSet(lines, std::move(alphabet)), first_words_(size_t{32} * size()), anchors_(size()) {
    AsciiWords words;
    std::vector<uint8_t> uses(power_of_two(size_t{4} * size()));
    auto uses_of = [&](uint64_t anchor) -> uint8_t& { return uses[anchor & (uses.size() - 1)]; };
    for (uint32_t term = 0; term < size(); ++term) {
      for_each_anchor(folded(term), words, [&](uint64_t, uint64_t anchor, size_t) {
        if (uses_of(anchor) < UINT8_MAX) ++uses_of(anchor);
      });
    }
    for (uint32_t term = 0; term < size(); ++term) {
      std::pair<uint64_t, uint64_t> best;
      size_t best_score = 0;
      for_each_anchor(folded(term), words, [&](uint64_t first_word, uint64_t anchor, size_t bytes) {
        size_t score = (bytes << 8) / uses_of(anchor);
        if (score > best_score) best = {first_word, anchor};
        best_score = std::max(score, best_score);
      });
      if (best_score) {
        first_words_.add(best.first);
        anchors_.add(best.second);
      } else {
        (is_ascii(folded(term)) ? keeps_all_ : keeps_non_ascii_) = true;
      }
    }
  }

  // Some terms have no anchor: `=>` may be in any line, and `ошибка` in any that is not ASCII.
  bool keeps_all() const { return keeps_all_; }
  bool keeps_non_ascii() const { return keeps_non_ascii_; }

  LOGSCAN_INLINE bool has_anchor_at(const AsciiWords& words, size_t word, size_t skipped = 0) const {
    uint64_t hash = words.hash(word, skipped);
    if (!first_words_.may_have(hash)) return false;
    return anchors_.may_have(hash) || (word + 1 < words.size() && anchors_.may_have(mixed(hash, words.hash(word + 1))));
  }

 private:
  // Calls visit(first word's hash, anchor, bytes) for each anchor that the term could have.
  template <class Visit>
  static void for_each_anchor(string_view term, AsciiWords& words, Visit visit) {
    words.read(term, [](size_t) {});
    size_t count = words.size();
    // `5.` is in `5.1`, where its word goes on.
    if (term.size() > 1 && term.back() == '.' && is_digit(term[term.size() - 2])) --count;
    // The escape for a tab would come between two words.
    bool has_pairs = count > 1 && std::none_of(term.begin(), term.end(), [](char c) { return byte(c) < ' '; });
    for (size_t word = 0; word + has_pairs < count; ++word) {
      uint64_t hash = words.hash(word);
      visit(hash, has_pairs ? mixed(hash, words.hash(word + 1)) : hash, words.end(word + has_pairs) - words.start(word));
    }
  }

  BitFilter first_words_;
  Fingerprints anchors_;
  bool keeps_all_ = false, keeps_non_ascii_ = false;
};

// One thread's filter. It is used as a ByteFilter is, and passes every line until it is given terms.
class TermFilter {
 public:
  void set_terms(std::shared_ptr<const AnchoredTerms> terms) { terms_ = terms->keeps_all() ? nullptr : terms; }

  void begin_window(string_view window) {
    window_ = window;
    is_searched_ = false;
  }

  LOGSCAN_INLINE bool passes(const char* line, const char* line_end) {
    if (!terms_ || window_.size() > INT32_MAX) return true;
    if (!is_searched_) search();
    while (next_ < places_.size() && window_.data() + places_[next_] < line) ++next_;
    return next_ < places_.size() && window_.data() + places_[next_] < line_end;
  }

 private:
  // Lists the places in the window where a term may be.
  __attribute__((noinline)) void search() {
    const AnchoredTerms& terms = *terms_;
    is_searched_ = true;
    next_ = 0;
    places_.clear();
    escaped_.clear();
    words_.read(window_, [&](size_t at) {
      const char* p = words_.data() + at;
      if (*p != '\\') {
        bool folds_into_ascii = string_view(p, 2) == "\xC5\xBF" || string_view(p, 3) == "\xE2\x84\xAA";
        if (folds_into_ascii || terms.keeps_non_ascii()) places_.push_back(at);
      } else if (p[1] == 'u') {
        places_.push_back(at);
      } else if (p[1] >= 'a' && p[1] <= 'z') {
        escaped_.push_back(at + 1);
      }
    });
    for (size_t word = 0, count = words_.size(); word < count; ++word) {
      if (terms.has_anchor_at(words_, word)) places_.push_back(words_.start(word));
    }
    size_t word = 0;
    for (size_t start : escaped_) {
      while (words_.start(word) < start) ++word;
      if (words_.end(word) > start + 1 && terms.has_anchor_at(words_, word, 1)) places_.push_back(start);
    }
    std::sort(places_.begin(), places_.end());
  }

  std::shared_ptr<const AnchoredTerms> terms_;
  string_view window_;
  AsciiWords words_;
  std::vector<size_t> places_, escaped_;
  size_t next_ = 0;
  bool is_searched_ = false;
};

}  // namespace logscan
