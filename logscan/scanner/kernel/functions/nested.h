// Reads uncast text as an array or an object. What comes out is uncast text again, as a field's value would be.
#pragma once

#include <utility>
#include <vector>

#include "arrow.h"
#include "formats/strict_json.h"
#include "scan/fields.h"

namespace logscan {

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
      if (!cursor.read(value) || (value.kind == Kind::kBare && !is_literal(value.raw))) return false;
      if (is_object) keys.push_back(key);
      values.push_back(value);
    }
    string_view rest = cursor.rest();
    return !rest.empty() && rest[0] == (is_object ? '}' : ']') && without_leading_space(rest.substr(1)).empty();
  }

  std::vector<Value> keys, values;

 private:
  // Python's encoder writes the last three.
  static bool is_literal(string_view word) {
    return is_json_literal(word) || word == "NaN" || word == "Infinity" || word == "-Infinity";
  }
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

  LOGSCAN_INLINE const Value* member(size_t place) const {
    if (fields_[place] == kWhole) return &whole_;
    const FieldFinder::Field& field = finder_.fields()[fields_[place]];
    // Of a broken object, the finder makes the field `message`, which is all of it.
    return is_object_ && field.present() && field.value.raw.data() != whole_.raw.data() ? &field.value : nullptr;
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

// Each array's elements. With `takes_objects`, also each object's values.
inline Column nested_elements(const ArrowArray& strings, bool takes_objects) {
  Column out = Column::string_lists();
  Children children;
  for_each_string(strings, [&](std::optional<string_view> text) {
    bool fits = text && (children.read(*text, '[') || (takes_objects && children.read(*text, '{')));
    if (fits) {
      for (const Value& value : children.values) add_uncast(out.children[0], &value);
    }
    out.end_list(fits);
  });
  return out;
}

// For each object, the list of its keys and the list of their values. Of a repeated key, the first counts.
inline Column nested_entries(const ArrowArray& strings) {
  Column out = lists_of_string_lists();
  Column &lists = out.children[0], &texts = lists.children[0];
  Children children;
  Buffer scratch;
  std::vector<const Value*> kept;
  for_each_string(strings, [&](std::optional<string_view> text) {
    bool fits = text && children.read(*text, '{');
    if (fits) {
      std::set<std::string> seen;
      kept.clear();
      for (size_t i = 0; i < children.keys.size(); ++i) {
        if (!seen.emplace(children.keys[i].text(scratch)).second) continue;
        add_uncast(texts, &children.keys[i]);
        kept.push_back(&children.values[i]);
      }
      lists.end_list(true);
      for (const Value* value : kept) add_uncast(texts, value);
      lists.end_list(true);
    }
    out.end_list(fits);
  });
  return out;
}

// For each object, the list of the named members.
inline Column nested_members(const ArrowArray& strings, const std::vector<FieldName>& names) {
  Column out = Column::string_lists();
  MemberFinder finder(names);
  for_each_string(strings, [&](std::optional<string_view> text) {
    string_view object = without_leading_space(text.value_or(""));
    bool fits = opens_object(object) && finder.find(Value{Kind::kObject, false, object});
    for (size_t place = 0; fits && place < names.size(); ++place) add_uncast(out.children[0], finder.member(place));
    out.end_list(fits);
  });
  return out;
}

// For each array, a list for each name, of that member of every element. Also gives how many elements were no objects.
inline std::pair<Column, int64_t> nested_columns(const ArrowArray& strings, const std::vector<FieldName>& names) {
  Column out = lists_of_string_lists();
  Column &lists = out.children[0], &texts = lists.children[0];
  Children children;
  MemberFinder finder(names);
  // A list's texts lie end to end, so those of the later names wait here.
  struct Waiting {
    Buffer data;
    std::vector<int64_t> sizes;  // -1 for a null
  };
  std::vector<Waiting> later(names.empty() ? 0 : names.size() - 1);
  int64_t not_objects = 0;
  for_each_string(strings, [&](std::optional<string_view> text) {
    bool fits = text && !names.empty() && children.read(*text, '[');
    if (!fits) return out.end_list(false);
    for (const Value& element : children.values) {
      if (!finder.find(element) && !element.is_null()) ++not_objects;
      add_uncast(texts, finder.member(0));
      for (size_t place = 0; place < later.size(); ++place) {
        auto& [data, sizes] = later[place];
        const Value* value = finder.member(place + 1);
        size_t start = data.size();
        bool is_present = value && !value->is_null();
        if (is_present) value->append_to(data);
        sizes.push_back(is_present ? static_cast<int64_t>(data.size() - start) : -1);
      }
    }
    lists.end_list(true);
    for (auto& [data, sizes] : later) {
      auto end = static_cast<int64_t>(texts.data.size());
      texts.data.append(data);
      for (int64_t size : sizes) texts.add(end += std::max<int64_t>(size, 0), size >= 0);
      lists.end_list(true);
      data.truncate(0);
      sizes.clear();
    }
    out.end_list(true);
  });
  return {std::move(out), not_objects};
}

}  // namespace logscan
