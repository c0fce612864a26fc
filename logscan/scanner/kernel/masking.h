// Replaces the values of named keys in JSON and in key=value text, at any depth and through any escapes.
#pragma once

#include "formats/format.h"

namespace logscan {

class KeyMasker {
 public:
  KeyMasker(std::vector<std::string> keys, std::string mask) : keys_(std::move(keys)), mask_(std::move(mask)) {}

  // Where it is unclear how far a value goes, more is masked and not less.
  void append(Buffer& out, string_view text, int depth = 0) const {
    if (depth > kMaxDepth) return void(out.append(mask_));
    const char *copied = text.data(), *end = end_of(text);
    auto replace = [&](const char* from, const char* to) -> Buffer& {
      return out.append(between(std::exchange(copied, to), from));
    };
    Buffer unescaped, masked;
    for (const char* p = copied; p < end;) {
      if (bool escaped = false; *p == '"') {
        // Only a string with escapes needs reading as JSON. Any other is the text that it seems.
        const char* close = find_closing_quote(p + 1, end, escaped);
        if (!escaped || close == end || !starts_json_string(text.data(), p)) {
          ++p;
          continue;
        }
        string_view inner = Value{Kind::kString, true, between(p + 1, close)}.text(unescaped);
        if (const char* value = is_key(inner) ? after_separator(close, end) : nullptr) {
          p = mask_value(replace, value, end, true);
          continue;
        }
        masked.truncate(0), append(masked, inner, depth + 1);
        if (string_view(masked) != inner) append_quoted(replace(p, close + 1), masked);
        p = close + 1;
      } else if (const char* key_end =
                     p == text.data() || !is_word(p[-1]) || follows_escape(text.data(), p) ? key_at(p, end) : nullptr) {
        const char* value = after_separator(key_end, end);
        p = value ? mask_value(replace, value, end, *key_end == '"') : p + 1;
      } else {
        ++p;
      }
    }
    out.append(between(copied, end));
  }

 private:
  static constexpr int kMaxDepth = 8;
  static constexpr ptrdiff_t kLongestName = 128;

  static bool is_word(char c) { return std::isalnum(byte(c)) || c == '_'; }
  static bool follows_escape(const char* start, const char* p) { return p - start > 1 && p[-2] == '\\'; }

  static bool starts_json_string(const char* start, const char* quote) {
    while (quote > start && is_space(quote[-1])) --quote;
    return quote == start || string_view("{[,:=").find(quote[-1]) != string_view::npos;
  }

  bool is_key(string_view name) const {
    return std::any_of(keys_.begin(), keys_.end(), [&](string_view key) { return fits(key, name); });
  }

  // A star stands for any run of characters.
  static bool fits(string_view key, string_view name) {
    size_t k = 0, n = 0, star = string_view::npos, resume = 0;
    while (n < name.size()) {
      if (k < key.size() && key[k] == '*') {
        star = ++k, resume = n;
      } else if (k < key.size() && fold(key[k]) == fold(name[n])) {
        ++k, ++n;
      } else if (star == string_view::npos) {
        return false;
      } else {
        k = star, n = ++resume;
      }
    }
    return key.find_first_not_of('*', k) == string_view::npos;
  }

  const char* key_at(const char* p, const char* end) const {
    for (string_view key : keys_) {
      const char* after = p + std::min<size_t>(key.size(), end - p);
      if (key.find('*') != string_view::npos) {
        after = std::find_if(p, p + std::min(end - p, kLongestName), [](char c) { return !is_word(c) && c != '-'; });
      }
      if (after > p && fits(key, between(p, after)) && after_separator(after, end)) return after;
    }
    return nullptr;
  }

  // From the end of a key, past its closing quote and a colon or equals sign.
  static const char* after_separator(const char* p, const char* end) {
    while (p < end && (*p == '\\' || *p == '"' || *p == '\'')) ++p;
    if ((p = skip_space(p, end)) == end || (*p != ':' && *p != '=')) return nullptr;
    const char* value = skip_space(p + 1 + (end - p > 1 && p[1] == '>'), end);
    return *p == '=' && starts_pair(value, end) && value > p + 1 ? nullptr : value;
  }

  static bool starts_pair(const char* p, const char* end) {
    const char* start = p;
    while (p < end && (is_word(*p) || *p == '.' || *p == '-')) ++p;
    return p > start && end - p > 1 && *p == '=' && p[1] != '=' && !is_space(p[1]);
  }

  // Gives the position after the value.
  template <class Replace>
  const char* mask_value(Replace& replace, const char* p, const char* end, bool is_json) const {
    const char* quote = std::find_if(p, end, [](char c) { return c != '\\'; });
    if (quote < end && (*quote == '"' || *quote == '\'')) {
      const char* close = closing(quote, quote - p, end);
      is_json&& quote == p ? append_unquoted(replace(quote + 1, close)) : void(replace(quote + 1, close).append(mask_));
      return std::min(close + (quote - p) + 1, end);
    }
    const char* after = p < end && (*p | 0x20) == '{' ? skip_nested(p, end) : bare_end(p, end, is_json);
    if (after == p) return p;
    Buffer& out = replace(p, after ? after : end);
    is_json ? append_quoted(out, mask_) : void(out.append(mask_));
    return after ? after : end;
  }

  void append_unquoted(Buffer& out) const {
    Buffer quoted;
    append_quoted(quoted, mask_);
    out.append(string_view(quoted).substr(1, quoted.size() - 2));
  }

  // Where the backslashes of the closing quote start. It has as many as the opening one, after any escaped ones.
  static const char* closing(const char* quote, ptrdiff_t slashes, const char* end) {
    ptrdiff_t run = 0;
    for (const char* p = quote + 1; p < end; run = *p++ == '\\' ? run + 1 : 0) {
      if (*p == *quote && run % (2 * slashes + 2) == slashes) return p - slashes;
    }
    return end;
  }

  // After a colon, as in a header, a value may have spaces.
  static const char* bare_end(const char* p, const char* end, bool is_json) {
    if (is_json) return skip_bare(p, end);
    const char* before = p;
    while (is_space(before[-1])) --before;
    for (bool has_spaces = before[-1] == ':'; p < end; ++p) {
      if (*p == '\n' || *p == '\r' || (is_space(*p) && !has_spaces)) break;
      if (*p == '"' && (end - p == 1 || string_view(",}] ").find(p[1]) != string_view::npos)) break;
      if ((*p == ',' || *p == ';' || *p == '&') && starts_pair(skip_space(p + 1, end), end)) break;
    }
    return p;
  }

  std::vector<std::string> keys_;
  std::string mask_;
};

}  // namespace logscan
