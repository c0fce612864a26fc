// Finds any of very many terms in a text, in a time that does not grow with their number.
//
// A term matches as a bare search term does: in any letter case, wherever it cuts no word or dotted number in two. So
// a match is a row of whole atoms, each a run of letters and digits or else one character. The search hashes atoms from
// each start for as long as they may begin a term.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "scan/alphabet.h"
#include "scan/hash_sets.h"

namespace logscan {

// It never changes once it is made, so threads can share it.
class TermSet {
 public:
  // One thread's working memory.
  struct Scratch {
    struct Atom {
      size_t start;
      uint64_t hash;
      bool follows_letter;
    };
    Buffer text;
    std::vector<Atom> atoms;
    std::vector<uint32_t> found;
  };

  // `lines` has a term on each. Of those that differ only in case, the first stands for all.
  TermSet(string_view lines, Alphabet alphabet) : alphabet_(std::move(alphabet)) {
    if (lines.size() > UINT32_MAX / 4) throw std::invalid_argument("the terms are too long");
    size_t count = static_cast<size_t>(std::count(lines.begin(), lines.end(), '\n')) + 1;
    slots_.resize(power_of_two(2 * count));
    beginnings_ = BitFilter(std::min(lines.size() * 4, count * 256));
    Scratch scratch;
    for (const char *p = lines.data(), *end = end_of(lines); p < end;) {
      const char* newline = find_newline(p, end);
      if (newline > p) add(between(p, newline), scratch);
      p = next_or_end(newline, end);
    }
  }

  uint32_t size() const { return static_cast<uint32_t>(ends_.size() - 1); }
  string_view written(uint32_t term) const { return piece(written_, ends_[term].first, ends_[term + 1].first); }
  string_view folded(uint32_t term) const { return piece(folded_, ends_[term].second, ends_[term + 1].second); }

  // The numbers of the terms that the text has, in order and each once.
  const std::vector<uint32_t>& find(string_view original, Scratch& scratch) const {
    string_view text = split(original, scratch);
    const auto& atoms = scratch.atoms;
    std::vector<uint32_t>& found = scratch.found;
    found.clear();
    size_t tidy_at = kFewMatches;
    for (size_t first = 0; first + 1 < atoms.size(); ++first) {
      size_t start = atoms[first].start;
      if (!first_bytes_[byte(text[start])]) continue;
      uint64_t hash = 0;
      for (size_t last = first; last + 1 < atoms.size(); ++last) {
        size_t end = atoms[last + 1].start;
        hash = mixed(hash, atoms[last].hash);
        if (end - start > longest_ || !beginnings_.may_have(hash)) break;
        uint32_t number = slots_[slot_of(hash, text.substr(start, end - start))].number;
        if (number && stands_alone(text, start, end, atoms[first].follows_letter)) found.push_back(number - 1);
      }
      if (found.size() >= tidy_at) tidy_at = kFewMatches + 2 * tidy(found);
    }
    tidy(found);
    return found;
  }

  // Appends the terms that the text has, a line for each. Returns whether there are any.
  bool append_found(Buffer& out, string_view text, Scratch& scratch) const {
    size_t start = out.size();
    for (uint32_t term : find(text, scratch)) {
      if (out.size() > start) out.push_back('\n');
      out.append(written(term));
    }
    return out.size() > start;
  }

 private:
  static constexpr size_t kFewMatches = 1024;

  struct Slot {
    uint32_t check = 0, number = 0;  // the term's number plus one, or 0 in a free slot
  };

  static string_view piece(const Buffer& all, uint32_t from, uint32_t to) { return {all.data() + from, to - from}; }

  static size_t tidy(std::vector<uint32_t>& numbers) {
    std::sort(numbers.begin(), numbers.end());
    numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
    return numbers.size();
  }

  void add(string_view term, Scratch& scratch) {
    string_view text = split(term, scratch);
    uint64_t hash = 0;
    for (size_t i = 0; i + 1 < scratch.atoms.size(); ++i) beginnings_.add(hash = mixed(hash, scratch.atoms[i].hash));
    Slot& slot = slots_[slot_of(hash, text)];
    if (slot.number) return;
    ends_.emplace_back(written_.append(term).size(), folded_.append(text).size());
    slot = {static_cast<uint32_t>(hash >> 32), size()};
    first_bytes_[byte(text[0])] = true;
    longest_ = std::max(longest_, text.size());
  }

  // The slot that has this text, or the free one where it would go.
  size_t slot_of(uint64_t hash, string_view text) const {
    for (size_t mask = slots_.size() - 1, at = hash & mask;; at = (at + 1) & mask) {
      Slot slot = slots_[at];
      if (!slot.number || (slot.check == hash >> 32 && folded(slot.number - 1) == text)) return at;
    }
  }

  // Folds the text and lists its atoms, and then one that only marks the end.
  string_view split(string_view original, Scratch& scratch) const {
    string_view text = alphabet_.folded(original, scratch.text);
    scratch.atoms.clear();
    bool follows_letter = false;
    for (const char *p = text.data(), *end = end_of(text); p < end;) {
      const char* start = p;
      bool is_word = alphabet_.is_letter(Alphabet::next_character(p, end));
      if (is_word) {
        for (const char* next = p; p < end && alphabet_.is_letter(Alphabet::next_character(next, end));) p = next;
      } else if (*start == '\x1b' && *p == '[') {  // a colour code's `m` is no part of the word after it
        const char* last = std::find_if(p + 1, end, [](char c) { return !is_digit(c) && c != ';'; });
        if (*last == 'm') p = last + 1;
      }
      scratch.atoms.push_back({static_cast<size_t>(start - text.data()), hash_of(start, p), follows_letter});
      follows_letter = is_word;
    }
    scratch.atoms.push_back({text.size(), 0, follows_letter});
    return text;
  }

  static LOGSCAN_INLINE uint64_t hash_of(const char* p, const char* end) {
    uint64_t hash = 0;
    for (; end - p > 8; p += 8) hash = mixed(hash, first_bytes(p, 8));
    return hash ^ first_bytes(p, static_cast<size_t>(end - p));
  }

  // Whole atoms cut no word. But `0.1` is not in `10.0.1`, `.5` in `0.5`, or `-1` in `web-1`. NULs follow the text.
  static bool stands_alone(string_view text, size_t start, size_t end, bool follows_letter) {
    const char* t = text.data();
    if (is_digit(t[end - 1]) && t[end] == '.' && is_digit(t[end + 1])) return false;
    if (is_digit(t[start])) return start < 2 || t[start - 1] != '.' || !is_digit(t[start - 2]);
    if (t[start] == '.' && end - start > 1 && is_digit(t[start + 1])) return start == 0 || !is_digit(t[start - 1]);
    return t[start] != '-' || !follows_letter;
  }

  Alphabet alphabet_;
  Buffer written_, folded_;
  std::vector<std::pair<uint32_t, uint32_t>> ends_{{0, 0}};  // of each term, in those two
  std::vector<Slot> slots_;
  BitFilter beginnings_;
  bool first_bytes_[256] = {};
  size_t longest_ = 0;
};

}  // namespace logscan
