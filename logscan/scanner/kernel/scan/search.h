// Tests texts and events for many terms at once, in one pass for all their literals.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "formats/documents.h"
#include "formats/format.h"
#include "scan/term.h"

namespace logscan {

// A text passes if it has every term of some alternative. It never changes once it is made, so threads can share it.
class Search {
 public:
  using Alternatives = std::vector<std::vector<uint32_t>>;  // the numbers of each one's terms

  // With `undoes_escapes`, a text that is a JSON object is also tested without them. With `folds_all`, some term
  // has a letter outside ASCII that has another case.
  Search(const std::vector<TermSpec>& specs, const Alternatives& alternatives, bool ignores_case, bool undoes_escapes,
         bool folds_all, Alphabet alphabet)
      : alphabet_(std::move(alphabet)), undoes_escapes_(undoes_escapes), folds_all_(ignores_case && folds_all) {
    std::vector<Term> all;
    std::unordered_map<std::string, double> uses;
    for (const TermSpec& spec : specs) {
      for (const Literal& piece : all.emplace_back(spec, ignores_case, alphabet_).pieces()) ++uses[piece.text()];
    }
    // A long piece is rare in the logs, but every term that shares it must be tried wherever it is.
    auto worth = [&](const Literal& piece) { return piece.size() * piece.size() / uses.at(piece.text()); };
    auto is_worth_less = [&](const Literal& a, const Literal& b) { return worth(a) < worth(b); };
    std::vector<Literal> literals;
    for (Term& term : all) {
      const auto& pieces = term.pieces();
      const Literal& literal = literals.emplace_back(*std::max_element(pieces.begin(), pieces.end(), is_worth_less));
      const std::string& text = literal.text();
      has_slash_ |= text.find('/') != std::string::npos;
      is_always_escaped_ |= find_special(text.data(), end_of(text)) != end_of(text);
      folds_some_ |= ignores_case && term.has_any_of("ks");
      bool is_plain = term.is_one_piece() && term.has_word_edges() && !may_be_syntax(text);
      entries_.push_back({std::move(term), literal, is_plain});
    }
    for (const auto& terms : alternatives) {
      if (terms.empty()) throw std::invalid_argument("an alternative is empty");
      auto is_shorter = [&](uint32_t a, uint32_t b) { return literals.at(a).size() < literals.at(b).size(); };
      Entry& longest = entries_.at(*std::max_element(terms.begin(), terms.end(), is_shorter));
      longest.is_enough |= terms.size() == 1;
      longest.alternatives.push_back(terms);
    }
    if (literals.size() > kFewTerms) literals_.emplace(std::move(literals));
  }

 private:
  friend class Searcher;
  static constexpr size_t kFewTerms = 3;

  struct Entry {
    Term term;
    Literal literal;
    bool is_plain;  // whether a match in JSON's own bytes can tell of one in its names and values
    bool is_enough = false;
    Alternatives alternatives = {};  // those in which it has the longest literal
  };

  static bool may_be_syntax(string_view text) {
    return text[0] == ':' || text.find_first_of(" ,{}[]") != text.npos || string_view("null").find(text) != text.npos;
  }

  // Calls visit(number, start) wherever the text has a term's literal, until that is true. Returns whether it was.
  template <class Visit>
  LOGSCAN_INLINE bool any_literal(string_view text, Visit visit) const {
    const char* end = end_of(text);
    if (literals_) return literals_->find(text, visit) < end;
    for (uint32_t number = 0; number < entries_.size(); ++number) {
      for (const char* p = text.data(); (p = entries_[number].literal.find(p, end)) < end; ++p) {
        if (visit(number, p)) return true;
      }
    }
    return false;
  }

  // Whether the text has a character outside ASCII that may fold into one of a term's: `ſ` and the Kelvin sign do into
  // `s` and `k`.
  bool needs_folding(string_view text) const {
    if (!(folds_all_ || folds_some_) || is_long_ascii(text)) return false;
    return folds_all_ || has(text, [](auto load, const char* at) {
             return ((load(at) == '\xC5') & (load(at + 1) == '\xBF')) | ((load(at) == '\x84') & (load(at + 1) == '\xAA'));
           });
  }

  // Whether undoing escapes could show a literal that the text does not have as it stands.
  bool may_hide_literal(string_view text) const {
    return is_always_escaped_ || (has_slash_ ? has(text, kUnicodeOrSlashEscape) : has(text, kUnicodeEscape));
  }

  // For a test that reads one byte ahead.
  template <class Test>
  static bool has(string_view text, Test test) {
    return !text.empty() && find_far(text.data(), end_of(text) - 1, test) < end_of(text) - 1;
  }

  Alphabet alphabet_;
  std::vector<Entry> entries_;
  std::optional<LiteralSet> literals_;
  bool undoes_escapes_, folds_all_;
  bool has_slash_ = false, is_always_escaped_ = false, folds_some_ = false;
};

// One thread's use of a search.
class Searcher {
 public:
  explicit Searcher(std::shared_ptr<const Search> search)
      : shared_(std::move(search)), search_(*shared_), marks_(search_.entries_.size()) {}

  bool is_in(string_view text) {
    begin();
    if (look_in(text)) return true;
    if (search_.undoes_escapes_ && (has_met_literal_ || search_.may_hide_literal(text)) &&
        text.find('\\') != text.npos && opens_object(without_leading_space(text))) {
      words_.truncate(0);
      append_unescaped(words_, text);
      if (look_in(words_)) return true;
    }
    return has_alternative();
  }

  // Whether it is in the text that `append_words` gives for an event and for its folders' fields, if there are any.
  // Mostly the event's own bytes tell.
  bool is_in_words(string_view event, string_view folders) {
    begin();
    if (opens_object(without_leading_space(event)) ? look_in_json(event) : look_in(event)) return true;
    return (!folders.empty() && look_in_json(folders)) || has_alternative();
  }

 private:
  // The serials of the event in which a term was last found, and of the text in which it was last tried.
  struct Marks {
    uint64_t found = 0, tried = 0;
  };

  void begin() {
    ++event_;
    found_.clear();
    has_met_literal_ = false;
  }

  // Each of these three notes the terms that it finds, and returns whether one of them is enough.
  bool note(uint32_t number) {
    if (search_.entries_[number].is_enough) return true;
    if (std::exchange(marks_[number].found, event_) != event_) found_.push_back(number);
    return false;
  }

  bool look_in(string_view text) {
    if (search_.needs_folding(text)) text = search_.alphabet_.folded(text, folded_);
    ++text_;
    return search_.any_literal(text, [&](uint32_t number, const char* start) {
      const Term& term = search_.entries_[number].term;
      has_met_literal_ = true;
      if (term.is_one_piece()) return term.is_at(text, start, search_.alphabet_) && note(number);
      return std::exchange(marks_[number].tried, text_) != text_ && term.is_in(text, search_.alphabet_) && note(number);
    });
  }

  // Where JSON's punctuation comes before or after a term, its words have a NUL, and neither is part of a word. So a
  // match differs between the two only beside an escape, or in a member that is null.
  bool look_in_json(string_view json) {
    bool is_unsure = search_.is_always_escaped_;
    bool has_stopped = !is_unsure && search_.any_literal(json, [&](uint32_t number, const char* start) {
      const auto& entry = search_.entries_[number];
      if (marks_[number].found == event_) return false;
      const char* after = start + entry.literal.size();
      is_unsure = !entry.is_plain || may_follow_escape(json.data(), start) || may_precede_escape(after, end_of(json));
      if (is_unsure || !entry.term.is_at(json, start, search_.alphabet_)) return is_unsure;
      is_unsure = may_name_null(after, end_of(json));
      return is_unsure || note(number);
    });
    if (!is_unsure && (has_stopped || !(search_.may_hide_literal(json) || search_.needs_folding(json)))) {
      return has_stopped;
    }
    words_.truncate(0);
    append_words(words_, json, scratch_);
    return look_in(words_);
  }

  static bool may_follow_escape(const char* first, const char* p) {
    constexpr ptrdiff_t kReach = 12;  // `\u005cu0031.` is `1.` in JSON that a string holds
    if (p == first || p[-1] == '"' || p[-1] == ' ') return false;
    return std::find(p - std::min(p - first, kReach), p, '\\') != p;
  }

  // An escape that may give a letter, a digit or a dot.
  static bool may_precede_escape(const char* p, const char* end) {
    if (p < end && *p == '.') ++p;
    return end - p > 1 && p[0] == '\\' && (p[1] == 'u' || p[1] == '\\');
  }

  static bool may_name_null(const char* p, const char* end) {
    bool escaped;
    p = skip_space(next_or_end(find_closing_quote(p, end, escaped), end), end);
    return p < end && *p == ':' && starts_with(between(skip_space(p + 1, end), end), "null");
  }

  bool has_alternative() const {
    auto is_found = [&](uint32_t number) { return marks_[number].found == event_; };
    for (uint32_t number : found_) {
      for (const auto& terms : search_.entries_[number].alternatives) {
        if (std::all_of(terms.begin(), terms.end(), is_found)) return true;
      }
    }
    return false;
  }

  std::shared_ptr<const Search> shared_;
  const Search& search_;
  std::vector<Marks> marks_;
  std::vector<uint32_t> found_;
  uint64_t event_ = 0, text_ = 0;
  bool has_met_literal_ = false;
  Buffer words_, folded_, scratch_;
};

}  // namespace logscan
