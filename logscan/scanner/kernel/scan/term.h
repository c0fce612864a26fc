// One search term or `like` pattern, and where it may start and end. plan/search.py says what each rule means.
#pragma once

#include <tuple>

#include "scan/alphabet.h"
#include "scan/literals.h"

namespace logscan {

enum class Edge {
  kAnywhere, kText, kWord, kNumber, kNoDigit, kToken, kWholeNumber, kBreaker, kMajorBreaker, kWildcard
};

// Its pieces, a character for each gap between two, and the numbers of the edges at its start and end.
using TermSpec = std::tuple<std::vector<std::string>, std::string, int, int>;

class Term {
 public:
  // With `ignores_case`, texts must be folded first, but for their ASCII.
  Term(const TermSpec& spec, bool ignores_case, const Alphabet& alphabet)
      : gaps_(std::get<1>(spec)),
        start_(static_cast<Edge>(std::get<2>(spec))),
        end_(static_cast<Edge>(std::get<3>(spec))),
        ignores_case_(ignores_case),
        has_one_in_token_(is_among('?', gaps_)) {
    const auto& pieces = std::get<0>(spec);
    bool is_glob = gaps_.find_first_of("%_?") != std::string::npos;
    Buffer folded;
    for (size_t i = 0; i < pieces.size(); ++i) {
      std::string piece(ignores_case ? alphabet.folded(pieces[i], folded) : pieces[i]);
      if (is_glob) glob_ += piece;
      if (is_glob && i < gaps_.size()) glob_ += is_among(gaps_[i], "%t") ? kAnyRun : kAnyOne;
      if (!is_glob || !piece.empty()) pieces_.emplace_back(std::move(piece), ignores_case);
    }
    if (pieces_.empty() || pieces.size() != gaps_.size() + 1) throw std::invalid_argument("a term is malformed");
  }

  // A text that has the term has each of these.
  const std::vector<Literal>& pieces() const { return pieces_; }
  bool is_one_piece() const { return gaps_.empty(); }
  // Whether its edges ask only about letters, digits and dots.
  bool has_word_edges() const {
    auto is_of_words = [](Edge e) {
      return e == Edge::kAnywhere || e == Edge::kWord || e == Edge::kNumber || e == Edge::kNoDigit;
    };
    return is_of_words(start_) && is_of_words(end_);
  }
  bool has_any_of(string_view bytes) const {
    auto has = [&](const Literal& piece) { return piece.text().find_first_of(bytes) != std::string::npos; };
    return std::any_of(pieces_.begin(), pieces_.end(), has);
  }

  // Whether it matches, given that its first piece is at `start`.
  LOGSCAN_INLINE bool is_at(string_view text, const char* start, const Alphabet& alphabet) const {
    if (!may_start(text.data(), start, alphabet)) return false;
    const char *p = start + pieces_[0].size(), *end = end_of(text);
    for (size_t i = 0; i < gaps_.size(); ++i) {
      const char* gap = after_dots(gaps_[i] == '0' ? after_zeros(p, end) : p, end);
      p = std::find_if_not(gap, end, is_delimiter);
      if (p == gap || !pieces_[i + 1].is_at(p, end)) return false;
      p += pieces_[i + 1].size();
    }
    return may_end(p, end, alphabet);
  }

  bool is_in(string_view text, const Alphabet& alphabet) const {
    if (has_one_in_token_) return matches_in_tokens(text, alphabet);
    if (!glob_.empty()) return matches_glob(text);
    if (!gaps_.empty() && is_among(gaps_[0], "tlw")) return matches_runs(text, alphabet);
    for (const char *p = text.data(), *end = end_of(text); (p = pieces_[0].find(p, end)) < end; ++p) {
      if (is_at(text, p, alphabet)) return true;
    }
    return false;
  }

 private:
  static constexpr char kAnyRun = '\xFF', kAnyOne = '\xFE';  // UTF-8 has neither

  static bool is_among(char c, string_view set) { return set.find(c) != string_view::npos; }
  static bool is_delimiter(char c) { return is_among(c, " \n\t\r,'\";=()[]{}?@&<>/:"); }
  static bool ends_token(char c) { return c == '\0' || is_delimiter(c); }
  static bool is_breaker(char c, Edge edge) {
    return is_among(c, " \t\n\f\r[]<>(){}|!;,'\"*&?+") || (edge == Edge::kBreaker && is_among(c, "/:=@.-$#%\\_"));
  }

  static const char* after_dots(const char* p, const char* end) {
    return std::find_if(p, end, [](char c) { return c != '.'; });
  }
  // Passes the `.00` of `5.00`.
  static const char* after_zeros(const char* p, const char* end) {
    return end - p > 1 && p[0] == '.' && p[1] == '0' ? std::find_if(p + 1, end, [](char c) { return c != '0'; }) : p;
  }

  static bool follows_colour(const char* first, const char* p) {
    if (fold(*--p) != 'm') return false;
    while (p > first && (is_digit(p[-1]) || p[-1] == ';')) --p;
    return p - first >= 2 && p[-1] == '[' && p[-2] == '\x1B';
  }

  // The edge beside a character that a `?` stands for.
  static Edge edge_beside(char c, Edge edge) {
    return edge != Edge::kWildcard ? edge : is_digit(c) ? Edge::kNumber : Edge::kWord;
  }

  bool may_start(const char* first, const char* p, const Alphabet& alphabet) const {
    if (p == first) return true;
    switch (edge_beside(*p, start_)) {
      case Edge::kAnywhere:
        return true;
      case Edge::kNumber:
        if (p[-1] == '.') return p - first == 1 || !is_digit(p[-2]);
        [[fallthrough]];
      case Edge::kWord:
        return !alphabet.is_letter(Alphabet::previous_character(first, p)) || follows_colour(first, p);
      case Edge::kNoDigit:
        return !is_digit(p[-1]);
      case Edge::kToken:
        return ends_token(p[-1]);
      case Edge::kBreaker:
      case Edge::kMajorBreaker:
        return is_breaker(p[-1], start_);
      default:
        return false;
    }
  }

  bool may_end(const char* p, const char* end, const Alphabet& alphabet) const {
    if (p == end) return true;
    switch (edge_beside(p[-1], end_)) {
      case Edge::kAnywhere:
        return true;
      case Edge::kNumber:
        if (*p == '.') return end - p == 1 || !is_digit(p[1]);
        [[fallthrough]];
      case Edge::kWord:
        return !alphabet.is_letter(Alphabet::next_character(p, end));
      case Edge::kWholeNumber:
        p = after_zeros(p, end);
        [[fallthrough]];
      case Edge::kToken:
        p = after_dots(p, end);
        return p == end || ends_token(*p);
      case Edge::kBreaker:
      case Edge::kMajorBreaker:
        return is_breaker(*p, end_);
      default:
        return false;
    }
  }

  // Where a gap of this kind that starts at p must end.
  static const char* end_of_run(char gap, const char* p, const char* end) {
    if (gap == 't') return std::find_if(p, end, ends_token);
    return gap == 'l' ? find_newline(p, end) : std::find_if(p, end, [](char c) { return is_among(c, " \t\n\f\r"); });
  }

  // A piece that ends later in the same run leaves no more choices, so each run is tried once, from its first.
  bool matches_runs(string_view text, const Alphabet& alphabet) const {
    const char *end = end_of(text), *tried = nullptr;
    for (const char* start = text.data(); (start = pieces_[0].find(start, end)) < end; ++start) {
      const char* p = start + pieces_[0].size();
      if ((tried && p <= tried) || !may_start(text.data(), start, alphabet)) continue;
      tried = end_of_run(gaps_[0], p, end);
      if (has_rest(p, end, alphabet)) return true;
    }
    return false;
  }

  bool has_rest(const char* p, const char* end, const Alphabet& alphabet) const {
    for (size_t i = 0; i < gaps_.size(); ++i) {
      const Literal& piece = pieces_[i + 1];
      const char* run_end = end_of_run(gaps_[i], p, end);
      const char* limit = run_end + std::min<size_t>(piece.size(), end - run_end);
      bool is_last = i + 1 == gaps_.size();
      while ((p = piece.find(p, limit)) < limit && is_last && !may_end(p + piece.size(), end, alphabet)) ++p;
      if (p == limit) return false;
      p += piece.size();
    }
    return true;
  }

  // As `matches_runs`, with parts that may have a `?` in place of pieces. The first piece shows which tokens to try.
  bool matches_in_tokens(string_view text, const Alphabet& alphabet) const {
    string_view glob = glob_, first = glob.substr(0, glob.find(kAnyRun));
    const char *end = end_of(text), *tried = nullptr;
    for (const char *start = text.data(), *piece; (piece = pieces_[0].find(start, end)) < end;) {
      const char* earliest = std::exchange(start, piece);
      while (start > earliest && !ends_token(start[-1])) --start;
      for (; start <= piece; start += utf8_sequence(start, end).size) {
        const char* p = after_part(first, start, end);
        if (!p || (tried && p <= tried) || (start_ == Edge::kWildcard && *start == '.')) continue;
        if (!may_start(text.data(), start, alphabet)) continue;
        if (has_parts(glob.substr(first.size()), p, end, alphabet)) return true;
        if (first.size() < glob.size()) tried = end_of_run('t', p, end);
      }
    }
    return false;
  }

  // Whether the rest of the glob, which is empty or starts with a run, matches from p to where the term may end.
  bool has_parts(string_view rest, const char* p, const char* end, const Alphabet& alphabet) const {
    auto is_end = [&](const char* at) {
      return !(glob_.back() == kAnyOne && at[-1] == '.') && may_end(at, end, alphabet);
    };
    while (!rest.empty()) {
      string_view part = rest.substr(1, rest.find(kAnyRun, 1) - 1);
      rest.remove_prefix(1 + part.size());
      const char* after;
      while (!(after = after_part(part, p, end)) || (rest.empty() && !is_end(after))) {
        if (p == end || ends_token(*p)) return false;
        p += utf8_sequence(p, end).size;
      }
      p = after;
    }
    return is_end(p);
  }

  // Where a part of the glob with no run ends, if it is at p.
  const char* after_part(string_view part, const char* p, const char* end) const {
    for (char c : part) {
      if (p == end || (c == kAnyOne ? ends_token(*p) : c != (ignores_case_ ? fold(*p) : *p))) return nullptr;
      p += c == kAnyOne ? utf8_sequence(p, end).size : 1;
    }
    return p;
  }

  // Only the latest run ever takes more, so the time is within the product of the two lengths.
  bool matches_glob(string_view text) const {
    const char *p = text.data(), *end = end_of(text), *after_run = nullptr;
    for (size_t at = 0, resumed_at = 0;;) {
      bool has_more = at < glob_.size();
      if (has_more && glob_[at] == kAnyRun) {
        if ((resumed_at = ++at) == glob_.size()) return true;
        after_run = p;
      } else if (p == end) {
        return !has_more;
      } else if (has_more && (glob_[at] == kAnyOne || glob_[at] == (ignores_case_ ? fold(*p) : *p))) {
        p += glob_[at++] == kAnyOne ? utf8_sequence(p, end).size : 1;
      } else if (after_run) {
        p = after_run += utf8_sequence(after_run, end).size;
        at = resumed_at;
      } else {
        return false;
      }
    }
  }

  std::vector<Literal> pieces_;
  std::string gaps_, glob_;
  Edge start_, end_;
  bool ignores_case_, has_one_in_token_;
};

}  // namespace logscan
