// A forgiving JSON walker. It finds where values end and validates nothing that it skips, so broken JSON yields
// the members that ended before the break. Nothing here recurses, whatever the nesting.
#pragma once

#include <cctype>
#include <vector>

#include "formats/brackets.h"
#include "text.h"

namespace logscan {

enum class Kind : uint8_t { kString, kObject, kArray, kBare };

// A JSON value or key, which points into the text that it was read from.
struct Value {
  Kind kind = Kind::kString;
  bool escaped = false;
  string_view raw;  // a string's is without its quotes

  bool is_null() const { return kind == Kind::kBare && raw.size() == 4 && std::memcmp(raw.data(), "null", 4) == 0; }
  LOGSCAN_INLINE void append_to(Buffer& out) const {
    if (escaped) {
      append_unescaped(out, raw);
    } else {
      append_repaired(out, raw);
    }
  }
  // Appends the value as JSON for this walker: nested text and bare words are copied unchecked.
  void append_json_to(Buffer& out, Buffer& scratch) const {
    if (kind != Kind::kString) return append_repaired(out, raw);
    if (!is_fit_for_quotes(raw, escaped)) return append_quoted(out, text(scratch));
    out.push_back('"');
    out.append(raw).push_back('"');
  }
  // The value as text, which lasts until `scratch` is next used.
  string_view text(Buffer& scratch) const {
    scratch.truncate(0);
    append_to(scratch);
    return scratch;
  }
};

// An object's keys and values, with no JSON written for them.
using Members = std::vector<std::pair<string_view, Value>>;

// From a string's first backslash to its closing quote, or `end`. A quote after a lone backslash needs no look, so
// JSON inside a string is passed in one search.
inline const char* find_quote_after_escape(const char* backslash, const char* end) {
  if (end - backslash < 2) return end;
  auto may_close = [](auto load, const char* at) {
    return (load(at) == '"') & (((load(at - 1) == '\\') == 0) | (load(at - 2) == '\\'));
  };
  for (const char* p = backslash + 2; (p = find_far(p, end, may_close)) != end; ++p) {
    const char* run = p;
    while (run > backslash && run[-1] == '\\') --run;
    if ((p - run) % 2 == 0) return p;
  }
  return end;
}

// From just after an opening quote to its closing quote, or `end`.
LOGSCAN_INLINE const char* find_closing_quote(const char* p, const char* end, bool& escaped) {
  p = find_near(p, end, [](auto load, const char* at) { return (load(at) == '"') | (load(at) == '\\'); });
  if (p == end || *p == '"') return p;
  if (end - p >= 2) escaped = true;
  return find_quote_after_escape(p, end);
}

LOGSCAN_INLINE const char* skip_bare(const char* p, const char* end) {
  while (p < end && is_digit(*p)) ++p;
  while (p < end && *p != ',' && (*p | 0x20) != '}' && !is_space(*p)) ++p;
  return p;
}

// Reads the value at p and returns the position after it, or null if it does not end. A number or word that runs
// into `end` may have been cut, so it has not ended.
LOGSCAN_INLINE const char* read_value(const char* p, const char* end, Value& value) {
  if (p == end) return nullptr;
  value.escaped = false;
  if (*p == '"') {
    const char* quote = find_closing_quote(p + 1, end, value.escaped);
    value.kind = Kind::kString;
    value.raw = between(p + 1, quote);
    return quote == end ? nullptr : quote + 1;
  }
  if ((*p | 0x20) == '{') {
    const char* after = skip_nested(p, end);
    if (after) {
      value.kind = *p == '{' ? Kind::kObject : Kind::kArray;
      value.raw = between(p, after);
    }
    return after;
  }
  const char* after = skip_bare(p, end);
  value.kind = Kind::kBare;
  value.raw = between(p, after);
  return after == p || after == end ? nullptr : after;
}

// Steps through an object's members, or an array's elements. Alternate `next_key` or `next_element` with `read`.
class Cursor {
 public:
  // `text` starts at the opening bracket and may run on past the closing one.
  explicit Cursor(string_view text) : p_(text.data()), end_(end_of(text)) {}

  LOGSCAN_INLINE bool next_element() {
    p_ = skip_space(p_, end_);
    if (p_ == end_ || (started_ && *p_ != ',')) return false;
    started_ = true;
    p_ = skip_space(p_ + 1, end_);
    return p_ != end_ && (*p_ | 0x20) != '}';
  }

  LOGSCAN_INLINE bool next_key(Value& key) {
    if (!next_element() || *p_ != '"') return false;
    key.escaped = false;
    const char* quote = find_closing_quote(p_ + 1, end_, key.escaped);
    if (quote == end_) return false;
    key.raw = between(p_ + 1, quote);
    const char* colon = skip_space(quote + 1, end_);
    if (colon == end_ || *colon != ':') return false;
    p_ = skip_space(colon + 1, end_);
    return true;
  }

  // Steps to an object's next member, or an array's next element, which leaves `key` as it was.
  LOGSCAN_INLINE bool next_child(bool is_object, Value& key) {
    if (is_object) return next_key(key);
    return next_element();
  }

  LOGSCAN_INLINE bool read(Value& value) {
    const char* after = read_value(p_, end_, value);
    p_ = after ? after : end_;
    return after != nullptr;
  }

  // In place of `read` or `next_key`, where the caller has found the end of what they would pass.
  LOGSCAN_INLINE void skip_to(const char* after) {
    p_ = after;
    started_ = true;
  }

  // The text from the current value onwards.
  string_view rest() const { return between(p_, end_); }
  // After the last member or element: whether the closing bracket came where it should.
  bool closed() const { return p_ != end_ && (*p_ | 0x20) == '}'; }

 private:
  const char *p_, *end_;
  bool started_ = false;
};

// A value as text, with no spaces between the tokens of a nested one.
inline void append_compact(Buffer& out, const Value& value) {
  if (value.kind == Kind::kString) return value.append_to(out);
  const char *p = value.raw.data(), *end = end_of(value.raw);
  while ((p = skip_space(p, end)) < end) {
    // In broken JSON, two words must not run together into one that the log never had.
    if (p != value.raw.data() && std::isalnum(byte(out.back())) && std::isalnum(byte(*p))) out.push_back(' ');
    const char* start = p;
    for (bool escaped; p < end && !is_space(*p); p = next_or_end(p, end)) {
      if (*p == '"') p = find_closing_quote(p + 1, end, escaped);
    }
    append_repaired(out, between(start, p));
  }
}

inline string_view without_leading_space(string_view text) {
  return between(skip_space(text.data(), end_of(text)), end_of(text));
}

// Whether text opens like a JSON object: a brace, then a key and its colon or the closing brace.
LOGSCAN_INLINE bool opens_object(string_view text) {
  if (text.empty() || text[0] != '{') return false;
  Cursor members(text);
  Value key;
  return members.next_key(key) || (members.closed() && members.rest()[0] == '}');
}

// The JSON object that a string value holds, or empty text. The result may point into `scratch`.
inline string_view object_in_string(const Value& value, Buffer& scratch) {
  string_view text = without_leading_space(value.raw);
  if (text.empty() || (text[0] != '{' && text[0] != '\\')) return {};
  if (value.escaped) text = without_leading_space(value.text(scratch));
  return opens_object(text) ? text : string_view();
}

// Whether the text is one array from end to end, as `[INFO] x` is not.
inline bool is_array(string_view text) {
  return !text.empty() && text[0] == '[' && skip_nested(text.data(), end_of(text)) == end_of(text);
}

// Whether the value may be an array with objects in it, or a string that holds one.
inline bool may_list_objects(const Value& value) {
  return !value.raw.empty() && value.raw[0] == '[' && value.raw.find('{') != string_view::npos;
}

// Whether the value that starts the text could be an object or an array, or a string that holds one.
LOGSCAN_INLINE bool may_hold_members(string_view text) {
  if (text.size() < 2 || (text[0] | 0x20) == '{') return true;
  return text[0] == '"' && ((text[1] | 0x20) == '{' || text[1] == '\\' || is_space(text[1]));
}

// The text of an array that `may_list_objects`, or empty text. The result may point into `scratch`.
inline string_view array_of_objects(const Value& value, Buffer& scratch) {
  if (!may_list_objects(value)) return {};
  string_view text = value.escaped ? value.text(scratch) : value.raw;
  while (is_space(text.back())) text.remove_suffix(1);
  return value.kind == Kind::kArray || is_array(text) ? text : string_view();
}

// Calls visit(key, value) for each field of an event. A line that is not JSON has the one field `message`.
template <class Visit>
void for_each_field(string_view event, Visit visit) {
  string_view object = without_leading_space(event);
  if (!opens_object(object)) return visit(Value{Kind::kString, false, "message"}, Value{Kind::kString, false, event});
  Cursor members(object);
  for (Value key, value; members.next_key(key) && members.read(value);) visit(key, value);
}

}  // namespace logscan
