// Reads uncast text as an array or an object. What comes out is uncast text again, as a field's value would be.
#pragma once

#include <vector>

#include "arrow.h"
#include "formats/strict_json.h"
#include "scan/fields.h"

namespace logscan {

// Python's encoder writes the last three.
inline bool is_sound(const Value& value) {
  string_view word = value.raw;
  return value.kind != Kind::kBare || is_json_literal(word) || word == "NaN" || word == "Infinity" ||
         word == "-Infinity";
}

// Whether nothing but the closing bracket is left, once a cursor has passed the last child.
inline bool ends_with_bracket(const Cursor& cursor, char bracket) {
  string_view rest = cursor.rest();
  return !rest.empty() && rest[0] == bracket && without_leading_space(rest.substr(1)).empty();
}

// The children of one text at a time. They point into that text.
class Children {
 public:
  // Whether the text is, from end to end, the array or object that `opening` starts. So `[12] done` is no array.
  bool read(string_view text, char opening) {
    keys.clear();
    values.clear();
    text = without_leading_space(text);
    if (text.empty() || text[0] != opening) return false;
    bool is_object = opening == '{';
    Cursor cursor(text);
    for (Value key, value; cursor.next_child(is_object, key);) {
      if (!cursor.read(value) || !is_sound(value)) return false;
      if (is_object) keys.push_back(key);
      values.push_back(value);
    }
    return ends_with_bracket(cursor, is_object ? '}' : ']');
  }

  std::vector<Value> keys, values;
};

LOGSCAN_INLINE void add_uncast(Column& texts, const Value* value) {
  bool is_present = value && !value->is_null();
  if (is_present) value->append_to(texts.data);
  texts.end_string(is_present);
}

// Finds some named members of an object in one walk, by the rules for an event's fields.
class MemberFinder {
 public:
  // A name with no parts stands for the value itself.
  explicit MemberFinder(const std::vector<FieldName>& names) {
    for (const FieldName& name : names) fields_.push_back(name.empty() ? kWhole : finder_.add(name));
  }

  // Whether the value is an object, or a string that holds one.
  LOGSCAN_INLINE bool find(const Value& value) {
    whole_ = value;
    string_view object = value.kind == Kind::kString ? object_in_string(value, scratch_) : value.raw;
    is_object_ = value.kind == Kind::kObject || (value.kind == Kind::kString && !object.empty());
    if (is_object_) finder_.find(object);
    return is_object_;
  }

  // It may be JSON's null.
  LOGSCAN_INLINE const Value* member(size_t place) const {
    if (fields_[place] == kWhole) return &whole_;
    const FieldFinder::Field& field = finder_.fields()[fields_[place]];
    // Of a broken object, the finder makes the field `message`, which is all of it.
    return is_object_ && field.is_found() && field.value.raw.data() != whole_.raw.data() ? &field.value : nullptr;
  }

 private:
  static constexpr size_t kWhole = static_cast<size_t>(-1);

  FieldFinder finder_;
  std::vector<size_t> fields_;
  Value whole_;
  bool is_object_ = false;
  Buffer scratch_;
};

inline Column lists_of_string_lists() {
  Column column(Column::Layout::kList);
  column.children.push_back(Column::string_lists());
  return column;
}

}  // namespace logscan
