// Splits a line whose columns are fixed, as AWS's are, and checks each value against its column's type.
#pragma once

#include <stdexcept>

#include "formats/access_values.h"

namespace logscan {

class FixedLine {
 public:
  // A column's type follows its name: `/number`, `/status`, `/address`, `/quoted`, or `/word` for one with no quote.
  explicit FixedLine(const std::vector<std::string>& layout) {
    static constexpr string_view kNames[] = {"", "/number", "/status", "/address", "/quoted", "/word"};
    types_.reserve(layout.size());
    values_.reserve(layout.size());
    for (string_view column : layout) {
      auto name =
          std::find(std::begin(kNames), std::end(kNames), column.substr(std::min(column.find('/'), column.size())));
      if (name == std::end(kNames)) throw std::invalid_argument("no such type in the column " + std::string(column));
      types_.push_back(static_cast<Type>(name - kNames));
    }
    while (!types_.empty() && types_.back() == Type::kAny) types_.pop_back();
  }

  // Whether the line fits, which does not depend on how many values are `needed`. It may be short.
  bool split(string_view line, size_t needed) {
    needed_ = std::max(needed, types_.size());
    if (split_usual(line)) return true;
    // Not every writer escapes its quotes, and then a backslash before one means nothing.
    for (bool has_escapes : {true, false}) {
      has_escapes_ = has_escapes;
      tries_ = 0;
      values_.clear();
      if (split_on(line, false)) return true;
    }
    return false;
  }

  const std::vector<Value>& values() const { return values_; }

 private:
  enum class Type { kAny, kNumber, kStatus, kAddress, kQuoted, kWord };
  static constexpr int kMaxTries = 64;

  // A shortcut for a line whose values are each plainly of their type, with one space between them.
  bool split_usual(string_view line) {
    values_.clear();
    const char *p = line.data(), *end = end_of(line);
    const Type *type = types_.data(), *last_type = type + types_.size();
    for (size_t left = needed_; left > 0 && p < end; --left) {
      if (is_space(*p)) return false;
      p = read_usual(type < last_type ? *type++ : Type::kAny, p, end, values_.emplace_back());
      if (!p || (p < end && *p++ != ' ')) return false;
    }
    return true;
  }

  // Gives the position after as much as is of the type, or null. The caller must see that the value ends there.
  LOGSCAN_INLINE static const char* read_usual(Type type, const char* p, const char* end, Value& value) {
    if (*p == '"') {
      if (type != Type::kQuoted && type != Type::kAny) return nullptr;
      const char* close = find_closing_quote(p + 1, end, value.escaped);
      value.raw = between(p + 1, close);
      return close == end ? nullptr : close + 1;
    }
    if (*p == '[') {
      const char* close = std::find(p, p + std::min<ptrdiff_t>(end - p - 1, 63), ']');
      value.raw = between(p + 1, close);
      return type == Type::kAny && *close == ']' ? close + 1 : nullptr;
    }
    const char* after = nullptr;
    if (type == Type::kAny || type == Type::kWord) {
      after = find_space_or_quote(p, end);
    } else if (type == Type::kNumber && is_digit(*p)) {
      after = skip_digits(p + 1, end);
      if (end - after > 1 && *after == '.' && is_digit(after[1])) after = skip_digits(after + 2, end);
    } else if (type == Type::kStatus && end - p >= 3 && is_digit(p[0]) && is_digit(p[1]) && is_digit(p[2])) {
      after = p + 3;
    } else if (type == Type::kAddress && (after = skip_ipv4(p, end))) {
      if (*after == ':') after = skip_digits(after + 1, end);
    } else {
      after = find_space_or_quote(p, end);
      if (!fits(type, between(p, after))) return nullptr;
    }
    value.raw = between(p, after);
    return after;
  }

  // A quoted value ends at the first quote after which the rest fits. Once one has been stretched over a quote, the
  // line may not be short, or it could always be made to fit.
  bool split_on(string_view rest, bool is_stretched) {
    while (!rest.empty() && values_.size() < needed_) {
      size_t index = values_.size();
      Type type = index < types_.size() ? types_[index] : Type::kAny;
      if (rest[0] != '"') {
        values_.push_back(take_unquoted(rest));
        if (!fits(type, values_.back().raw)) return false;
        continue;
      }
      if (type != Type::kQuoted && type != Type::kAny) return false;
      const char *start = rest.data() + 1, *end = end_of(rest);
      bool escaped = false;
      const char* close = find_last_quote(start, end, has_escapes_, escaped);
      // A cut value runs to the end, but one with quotes in it was not cut.
      if (type == Type::kQuoted && close == end && std::find(start, end, '"') != end) return false;
      values_.push_back({Kind::kString, escaped, between(start, close)});
      rest = after_closer(close, end);
      if (type == Type::kAny) continue;
      while (!split_on(after_closer(close, end), is_stretched)) {
        if (close == end || ++tries_ > kMaxTries) return false;
        close = find_last_quote(close + 1, end, has_escapes_, escaped);
        values_.resize(index);
        values_.push_back({Kind::kString, escaped, between(start, close)});
        is_stretched = true;
      }
      return true;
    }
    return !is_stretched || values_.size() >= types_.size();
  }

  LOGSCAN_INLINE static bool fits(Type type, string_view text) {
    switch (type) {
      case Type::kNumber:
        return is_dash(text) || is_decimal(text);
      case Type::kStatus:
        return is_status(text) || text == "0";
      case Type::kAddress:
        return is_dash(text) || is_address(text);
      case Type::kQuoted:
        return is_dash(text);
      case Type::kWord:
        return text.find('"') == string_view::npos;
      default:
        return true;
    }
  }

  std::vector<Type> types_;  // up to the last column that has one
  std::vector<Value> values_;
  size_t needed_ = 0;
  bool has_escapes_ = true;
  int tries_ = 0;
};

}  // namespace logscan
