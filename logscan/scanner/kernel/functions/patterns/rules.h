// From a skeleton to its template: finds the variables that have no digit, and joins those that stand together.
// docs/patterns.md states the rules.
#pragma once

#include "functions/patterns/words.h"

namespace logscan::patterns {

class Rules {
 public:
  static constexpr string_view kShown = "<*>", kCut = "…";
  static constexpr size_t kMaxBytes = 1000;

  // The template lasts until the next call.
  string_view template_of(string_view skeleton) {
    p_ = skeleton.data();
    end_ = end_of(skeleton);
    out_.truncate(0);
    previous_ = {};
    told_at_ = nullptr;
    while (p_ < end_ && out_.size() <= kMaxBytes) {
      if (is_space(*p_)) {
        p_ = skip_space(p_, end_);
        if (p_ < end_) out_.push_back(' ');
      } else if (is_in_word(*p_) || (*p_ == '.' && at(p_ + 1) == '/')) {
        read_word();
      } else {
        read_sign();
      }
    }
    return shown();
  }

 private:
  // How far a quote's or an address's end is looked for, which keeps the work linear.
  static constexpr ptrdiff_t kMaxQuoted = 512, kMaxAddress = 48;

  static bool is_in_word(char c) {
    return is_letter(c) || c == kVariable || c == '_' || (c >= '-' && c <= '9' && c != '.');
  }
  static bool is_quote(char c) { return c == '"' || c == '\'' || c == '`'; }

  char at(const char* p) const { return p < end_ ? *p : '\0'; }
  bool is_next(const char* p, string_view text) const { return between(p, end_).substr(0, text.size()) == text; }
  // The byte so far from the end of what is written.
  char written(size_t back) const { return back < out_.size() ? out_.data()[out_.size() - 1 - back] : '\0'; }
  void unwrite(size_t count) { out_.truncate(out_.size() - count); }

  const char* end_of_word(const char* p) const {
    while (is_in_word(at(p)) || (is_any_of(at(p), ".@\\%+~") && is_in_word(at(p + 1)))) ++p;
    return p;
  }

  // The end of a path, a URL or a bare value, less the punctuation of the sentence around it.
  const char* end_of_value(const char* p) const {
    const char* start = p;
    while (p < end_ && !is_space(*p) && !is_quote(*p) && !is_any_of(*p, ",;()[]{}<>|")) ++p;
    while (p > start + 1 && is_any_of(p[-1], ".:!?\\")) --p;
    return p;
  }

  // The end of an IPv6 or MAC address that starts here, or null.
  const char* end_of_address(const char* p) const {
    int colons = 0, group = 0;
    bool has_digits = false;
    for (const char* start = p; p - start < kMaxAddress; ++p) {
      if (at(p) == ':' && (is_in_word(at(p + 1)) || at(p + 1) == ':')) {
        ++colons;
        group = 0;
      } else if (at(p) == kVariable) {
        has_digits = true;
      } else if (hex_digit(at(p)) < 0 || ++group > 4) {
        break;
      }
    }
    return colons >= (has_digits ? 2 : 5) && !is_in_word(at(p)) ? p : nullptr;
  }

  void read_word() {
    const char *start = p_, *end = end_of_word(p_);
    string_view word = between(start, end);
    if (const char* variable_end = end_of_variable(word)) return add_variable(variable_end);
    if (follows_variable() && kUnits.has(word) && at(end) != '=') return add_variable(end);
    if (is_name(word)) return add_variable(end);
    out_.append(word);
    previous_ = word;
    p_ = end;
  }

  // Where the variable ends that starts with this word, or null if its spelling shows none.
  const char* end_of_variable(string_view word) const {
    const char* end = end_of(word);
    if (at(end) == ':') {
      if (is_next(end, "://") || (word.size() == 1 && at(end + 1) == '\\')) return end_of_value(end);
      if (word == "arn" || word == "urn") return end_of_value(end);
      if (const char* address_end = end_of_address(word.data())) return address_end;
      if (word == "localhost" && at(end + 1) == kVariable) return end;
    }
    bool has_slash = false, has_dot = false, is_variable = false;
    for (char c : word) {
      if (is_letter(c)) continue;
      has_slash |= c == '/';
      has_dot |= c == '.';
      is_variable |= c == kVariable || c == '@' || c == '\\';
    }
    if (is_variable || (has_slash && is_path(word))) {
      return is_any_of(at(end), "?#") && is_letter(at(end + 1)) ? end_of_value(end) : end;
    }
    if (at(end) == '=') return nullptr;
    if (has_dot) return at(end) != '(' && is_dotted_name(word) ? end : nullptr;
    return is_random(word) || is_in_date(word) ? end : nullptr;
  }

  bool is_in_date(string_view word) const {
    if (!is_upper(word[0]) || !kCalendar.has(word)) return false;
    const char* next = end_of(word);
    next = skip_space(next + is_any_of(at(next), ",."), end_);
    return follows_variable() || at(next) == kVariable || kCalendar.has(between(next, end_of_word(next)));
  }

  // Whether the words around it show a name: `user alice`, or `for alice from 10.0.0.1`.
  bool is_name(string_view word) const {
    if (written(0) != ' ' || at(end_of(word)) == '=' || !is_letter(word[0])) return false;
    bool is_user = equal_folded(previous_, "user") || equal_folded(previous_, "username");
    if (!is_user && previous_ != "for") return false;
    if (is_next(end_of(word), " from \xFF")) return true;
    bool is_participle = word.size() > 5 && (has_suffix(word, "ed") || has_suffix(word, "ing"));
    return is_user && !is_participle && !has_suffix(word, "tion") && !kAfterUser.has(word);
  }

  bool follows_variable() const { return written(0) == ' ' && written(1) == kVariable; }

  void read_sign() {
    char sign = *p_;
    if (is_next(p_, kShown)) return add_variable(p_ + kShown.size());
    if (is_quote(sign) && !is_in_word(written(0)) && read_quoted()) return;
    if (sign == '\\' && is_in_word(at(p_ + 1 + (at(p_ + 1) == '\\')))) return add_variable(end_of_value(p_));
    ++p_;
    if (sign == '%' && written(0) == kVariable) return;
    // A sign, a bound or a currency belongs to its number.
    bool may_lead = is_any_of(sign, "+~$") || (is_any_of(sign, "<>") && written(0) == ' ' && at(p_ + 1) != '>');
    if (may_lead && (at(p_) == kVariable || (sign == '~' && at(p_) == '/'))) return;
    if (size_t kind = string_view(")]}").find(sign); kind != string_view::npos && drop_aside("([{"[kind], sign)) return;
    bool is_spaced = written(0) == ' ', is_member = sign == ':' && written(0) == '"';
    out_.push_back(sign);
    string_view key = previous_;
    if (sign != ':' && sign != '"') previous_ = {};
    if (!key.empty() && (is_member || (sign == '=' && at(p_) != '='))) read_value(key, is_spaced || is_member);
  }

  // The quote that closes the one at `p`, or null.
  const char* closing_quote(const char* p) const {
    const char* stop = p + std::min(end_ - p, kMaxQuoted);
    for (const char* q = p + 1; q < stop; ++q) {
      if (*q == *p && q[-1] != '\\') return q;
    }
    return nullptr;
  }

  // One word in quotes is a name, unless it is a key, the value of a telling one, an outcome or a table in SQL.
  bool read_quoted() {
    const char* close = p_ + 1;
    while (close < end_ && !is_quote(*close) && !is_space(*close)) ++close;
    if (p_ == told_at_ || at(close) != *p_ || !is_in_word(p_[1])) return false;
    bool is_key = at(close + 1) == ':' && is_any_of(written(written(0) == ' '), "{,");
    bool is_table = *p_ != '\'' && is_constant(previous_) && kBeforeTable.has(previous_);
    string_view word = between(p_ + 1, close);
    if (is_key || is_table || is_in_word(at(close + 1)) || is_constant(word) || kOutcomes.has(word)) return false;
    add_quoted_variable(close);
    return true;
  }

  void read_value(string_view key, bool may_be_spaced) {
    previous_ = {};
    if (may_be_spaced && at(p_) == ' ' && p_ + 1 < end_ && !is_space(p_[1])) out_.push_back(*p_++);
    if (kTellingKeys.has(last_word_of(key))) {
      told_at_ = p_;
    } else if (is_quote(at(p_))) {
      const char* close = closing_quote(p_);
      if (close && !kOutcomes.has(between(p_ + 1, close))) add_quoted_variable(close);
    } else if (is_in_word(at(p_))) {
      string_view word = between(p_, end_of_word(p_));
      if (kOutcomes.has(word) || is_constant(word) || is_any_of(at(end_of(word)), "=({")) return;
      add_variable(end_of_value(p_));
    }
  }

  void add_quoted_variable(const char* close) {
    const char quoted[] = {*close, kVariable, *close};
    size_t gap = joint_before(0);
    bool repeats = gap && written(gap) == *close && written(gap + 1) == kVariable;
    repeats ? unwrite(gap) : void(out_.append({quoted, sizeof quoted}));
    previous_ = {};
    p_ = close + 1;
  }

  // How many bytes, from so far back, only separate values.
  size_t joint_before(size_t back) const {
    size_t size = 0;
    while (size < 3 && is_any_of(written(back + size), " ,:;|#-/.~")) ++size;
    return size;
  }

  void add_variable(const char* end) {
    size_t gap = joint_before(0);
    // A key such as `p99` starts something new.
    bool is_joined = written(gap) == kVariable && (!gap || at(end) != '=');
    is_joined ? unwrite(gap) : out_.push_back(kVariable);
    previous_ = {};
    p_ = end;
  }

  // Brackets with nothing but a variable add nothing to one just before them: `5120 bytes (5 KB)`, `[1, 2], [3, 4]`.
  bool drop_aside(char open, char close) {
    size_t inside = written(0) == kVariable;
    if (written(inside) != open) return false;
    size_t size = inside + 1, gap = joint_before(size);
    bool is_aside = written(size + gap) == kVariable && gap <= 1;
    bool repeats = written(size + gap) == close && written(size + gap + 1) == kVariable;
    if (is_aside || repeats) unwrite(size + gap);
    return is_aside || repeats;
  }

  string_view shown() {
    string_view text = out_;
    size_t size = std::min(text.size(), kMaxBytes);
    while (size && size < text.size() && (byte(text[size]) & 0xC0) == 0x80) --size;
    shown_.truncate(0);
    for (size_t start = 0, end; start < size; start = end + 1) {
      end = std::min(text.find(kVariable, start), size);
      shown_.append(text.substr(start, end - start));
      if (end < size) shown_.append(kShown);
    }
    if (size < text.size()) shown_.append(kCut);
    return shown_;
  }

  const char *p_ = nullptr, *end_ = nullptr;
  const char* told_at_ = nullptr;  // the start of the last telling key's value
  string_view previous_;           // the last word, while only spaces, colons and double quotes have followed it
  Buffer out_, shown_;
};

}  // namespace logscan::patterns
