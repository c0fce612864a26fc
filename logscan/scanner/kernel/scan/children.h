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

// Turns arrays of objects into columns. A row has a list for each name, of that member of every element; and then a
// list with a null for each element that is no object. If the text is no array, the names' lists are null.
class ElementSplitter {
 public:
  explicit ElementSplitter(const std::vector<FieldName>& names) : finder_(names) {
    if (names.empty()) throw std::invalid_argument("no member is named");
    later_.resize(names.size() - 1);
  }

  void add(Column& out, std::optional<string_view> text) {
    if (!text) return out.end_list(false);
    Column &lists = out.children[0], &texts = lists.children[0];
    bool fits = children_.read(*text, '[');
    size_t not_objects = 0;
    if (!fits) children_.values.clear();
    for (const Value& element : children_.values) {
      if (!finder_.find(element) && !element.is_null()) ++not_objects;
      add_uncast(texts, finder_.member(0));
      for (size_t place = 0; place < later_.size(); ++place) later_[place].add(finder_.member(place + 1));
    }
    lists.end_list(fits);
    for (Waiting& waiting : later_) {
      waiting.move_to(texts);
      lists.end_list(fits);
    }
    for (; not_objects; --not_objects) texts.end_string(false);
    lists.end_list(true);
    out.end_list(true);
  }

 private:
  // A list's texts lie end to end, so those of the later names wait here.
  class Waiting {
   public:
    LOGSCAN_INLINE void add(const Value* value) {
      bool is_present = value && !value->is_null();
      if (is_present) value->append_to(data_);
      ends_.emplace_back(data_.size(), is_present);
    }
    void move_to(Column& texts) {
      size_t start = texts.data.size();
      texts.data.append(data_);
      for (auto [end, is_present] : ends_) texts.add(static_cast<int64_t>(start + end), is_present);
      data_.truncate(0);
      ends_.clear();
    }

   private:
    Buffer data_;
    std::vector<std::pair<size_t, bool>> ends_;
  };

  Children children_;
  MemberFinder finder_;
  std::vector<Waiting> later_;
};

}  // namespace logscan
