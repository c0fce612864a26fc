// UTF-8 repair, ASCII case folding, and JSON string escapes in both directions.
#pragma once

#include <string>
#include <string_view>

#include "buffer.h"

namespace logscan {

using std::string_view;

constexpr string_view kReplacement = "\xEF\xBF\xBD";

inline string_view between(const char* begin, const char* end) { return {begin, static_cast<size_t>(end - begin)}; }
inline const char* end_of(string_view text) { return text.data() + text.size(); }
inline const char* next_or_end(const char* p, const char* end) { return p < end ? p + 1 : end; }
inline uint8_t byte(char c) { return static_cast<uint8_t>(c); }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_space(char c) { return byte(c) <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n'); }
inline char fold(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c; }

template <class T>
LOGSCAN_INLINE T load_at(const char* p) {
  T value;
  std::memcpy(&value, p, sizeof value);
  return value;
}

template <class T>
LOGSCAN_INLINE void store_at(char* p, T value) {
  std::memcpy(p, &value, sizeof value);
}

LOGSCAN_INLINE const char* skip_space(const char* p, const char* end) {
  while (p < end && is_space(*p)) ++p;
  return p;
}

// For short texts, where calling memcmp would cost more than comparing.
LOGSCAN_INLINE bool equal_short(string_view a, string_view b) {
  if (a.size() != b.size()) return false;
  auto differ = [&](auto word, size_t at) {
    decltype(word) other;
    std::memcpy(&word, a.data() + at, sizeof word);
    std::memcpy(&other, b.data() + at, sizeof other);
    return word != other;
  };
  size_t size = a.size();
  if (size < 4) return size == 0 || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
  if (size < 8) return !differ(uint32_t{}, 0) && !differ(uint32_t{}, size - 4);
  for (size_t at = 0; at + 8 < size; at += 8) {
    if (differ(uint64_t{}, at)) return false;
  }
  return !differ(uint64_t{}, size - 8);
}

inline bool equal_folded(string_view a, string_view b) {
  if (a.size() != b.size()) return false;
  for (size_t i = 0; i < a.size(); ++i) {
    if (fold(a[i]) != fold(b[i])) return false;
  }
  return true;
}

LOGSCAN_INLINE bool is_ascii(string_view text) {
  uint64_t seen = 0, word;
  size_t i = 0;
  for (; i + 8 <= text.size(); i += 8) {
    std::memcpy(&word, text.data() + i, 8);
    seen |= word;
  }
  for (; i < text.size(); ++i) seen |= byte(text[i]);
  return (seen & 0x8080808080808080) == 0;
}

// The first byte that a JSON string must escape, or `end`.
LOGSCAN_INLINE const char* find_special(const char* p, const char* end) {
  return find_near(p, end, [](auto load, const char* at) {
    return (load(at) == '"') | (load(at) == '\\') | ((load(at) | '\x1F') == '\x1F');
  });
}

// Whether a JSON string can hold the text as it is. If it `is_escaped`, it may have \" and \\ in it.
LOGSCAN_INLINE bool is_fit_for_quotes(string_view text, bool is_escaped) {
  auto is_plain = [](char c) { return byte(c) > '"' && byte(c) < 0x80 && c != '\\'; };
  if (text.size() < 8 && std::all_of(text.begin(), text.end(), is_plain)) return true;
  if (!is_ascii(text)) return false;
  for (const char *p = text.data(), *end = end_of(text); (p = find_special(p, end)) != end; p += 2) {
    if (!is_escaped || *p != '\\' || end - p < 2 || (p[1] != '"' && p[1] != '\\')) return false;
  }
  return true;
}

// The bytes of one UTF-8 character.
struct Sequence {
  int size;  // of an invalid sequence: its longest valid beginning, which becomes one U+FFFD
  bool valid;
};

inline Sequence utf8_sequence(const char* p, const char* end) {
  uint8_t lead = byte(*p);
  if (lead < 0x80) return {1, true};
  if (lead < 0xC2 || lead > 0xF4) return {1, false};
  int size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and code points past U+10FFFF.
  uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (int i = 1; i < size; ++i) {
    if (p + i == end || byte(p[i]) < low || byte(p[i]) > high) return {i, false};
    low = 0x80;
    high = 0xBF;
  }
  return {size, true};
}

// Appends the text with U+FFFD for each invalid sequence.
inline void append_validated(Buffer& out, string_view text) {
  const char *run = text.data(), *end = end_of(text);
  for (const char* p = run; p < end;) {
    Sequence sequence = utf8_sequence(p, end);
    if (!sequence.valid) {
      out.append(between(run, p)).append(kReplacement);
      run = p + sequence.size;
    }
    p += sequence.size;
  }
  out.append(between(run, end));
}

// As append_validated, and quicker for ASCII.
LOGSCAN_INLINE void append_repaired(Buffer& out, string_view text) {
  if (is_ascii(text)) {
    out.append(text);
  } else {
    append_validated(out, text);
  }
}

inline void append_code_point(Buffer& out, uint32_t c) {
  if (c < 0x80) return out.push_back(static_cast<char>(c));
  int trailing = c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
  out.push_back(static_cast<char>((0xFF80 >> trailing) | (c >> (6 * trailing))));
  while (trailing--) out.push_back(static_cast<char>(0x80 | ((c >> (6 * trailing)) & 0x3F)));
}

// The value of a hexadecimal digit, or -1.
inline int hex_digit(char c) {
  if (is_digit(c)) return c - '0';
  if (fold(c) >= 'a' && fold(c) <= 'f') return fold(c) - 'a' + 10;
  return -1;
}

// Decodes `%41`. Returns false at a % with no two hexadecimal digits after it.
inline bool append_percent_decoded(Buffer& out, string_view text, Buffer& scratch) {
  scratch.truncate(0);
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      scratch.push_back(text[i]);
    } else if (i + 2 < text.size() && hex_digit(text[i + 1]) >= 0 && hex_digit(text[i + 2]) >= 0) {
      scratch.push_back(static_cast<char>(hex_digit(text[i + 1]) * 16 + hex_digit(text[i + 2])));
      i += 2;
    } else {
      return false;
    }
  }
  append_repaired(out, scratch);
  return true;
}

// The UTF-16 unit that a `\uXXXX` at p spells, or -1.
inline int unicode_escape(const char* p, const char* end) {
  if (end - p < 6 || p[0] != '\\' || p[1] != 'u') return -1;
  int unit = 0;
  for (int i = 2; i < 6; ++i) {
    if (hex_digit(p[i]) < 0) return -1;
    unit = unit * 16 + hex_digit(p[i]);
  }
  return unit;
}

// The character that a backslash and `c` stand for, or 0.
inline char short_escape(char c) {
  switch (c) {
    case '"':
    case '\\':
    case '/':
      return c;
    case 'b':
      return '\b';
    case 'f':
      return '\f';
    case 'n':
      return '\n';
    case 'r':
      return '\r';
    case 't':
      return '\t';
    default:
      return 0;
  }
}

// Undoes JSON's escapes. One that JSON does not have stays as written; half a surrogate pair becomes U+FFFD.
inline void append_unescaped(Buffer& out, string_view text) {
  const char *p = text.data(), *end = end_of(text);
  while (true) {
    const char* escape = find_near(p, end, [](auto load, const char* at) { return load(at) == '\\'; });
    append_repaired(out, between(p, escape));
    if (escape == end) return;
    p = escape;
    if (char c = end - p > 1 ? short_escape(p[1]) : 0) {
      out.push_back(c);
      p += 2;
    } else if (int unit = unicode_escape(p, end); unit < 0) {
      out.push_back(*p++);
    } else if (int low = unicode_escape(p + 6, end); unit >> 10 == 0x36 && low >> 10 == 0x37) {
      append_code_point(out, 0x10000 + ((unit & 0x3FF) << 10) + (low & 0x3FF));
      p += 12;
    } else {
      append_code_point(out, unit >> 11 == 0x1B ? 0xFFFD : unit);
      p += 6;
    }
  }
}

// Appends valid UTF-8 as a JSON string.
inline void append_quoted(Buffer& out, string_view text) {
  out.push_back('"');
  const char *p = text.data(), *end = end_of(text);
  while (true) {
    const char* special = find_special(p, end);
    out.append(between(p, special));
    if (special == end) break;
    char c = *special;
    out.push_back('\\');
    if (size_t i = string_view("\"\\\b\f\n\r\t").find(c); i != string_view::npos) {
      out.push_back("\"\\bfnrt"[i]);
    } else {
      out.append(c < 0x10 ? "u000" : "u001").push_back("0123456789abcdef"[c & 0xF]);
    }
    p = special + 1;
  }
  out.push_back('"');
}

}  // namespace logscan
