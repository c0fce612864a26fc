// The values that a name has in arrays, which a search tests one by one: the elements of the field itself, or, where
// the event has no such field, what the rest of the name finds in each element of an array on its way.
//
// They are written as one text, each after a separator, so that a column of them is cached and searched like any other.
#pragma once

#include <memory>

#include "formats/strict_json.h"
#include "scan/fields.h"

namespace logscan {

// language/search/arrays.py and scanner/strings.py take the text apart.
// Inside a value, the mark is followed by kEscapedMark.
constexpr char kElementMark = '\x1F', kElementStart = ',', kEscapedMark = '.';

// Calls visit(value) for each element that is no array, at any depth. Nulls and words that JSON lacks are left out.
template <class Visit>
void for_each_element(string_view array, Visit visit) {
  Value element;
  for (const char *p = array.data(), *end = end_of(array); p && p < end;) {
    if (*p == '[' || *p == ']' || *p == ',' || is_space(*p)) {
      ++p;
    } else if ((p = read_value(p, end, element))) {
      if (element.kind != Kind::kBare || (!element.is_null() && is_json_literal(element.raw))) visit(element);
    }
  }
}

inline void append_element(Buffer& out, const Value& value, Buffer& scratch) {
  out.push_back(kElementMark);
  out.push_back(kElementStart);
  string_view text = value.text(scratch);
  for (size_t mark; (mark = text.find(kElementMark)) != string_view::npos; text.remove_prefix(mark + 1)) {
    out.append(text.substr(0, mark + 1)).push_back(kEscapedMark);
  }
  out.append(text);
}

// Returns whether the text is an array with any elements.
inline bool append_elements(Buffer& out, string_view text, Buffer& scratch) {
  if (!is_array(text)) return false;
  size_t start = out.size();
  for_each_element(text, [&](const Value& element) { append_element(out, element, scratch); });
  return out.size() > start;
}

// Follows one name through arrays. In each element, the rest of the name is found as a name is in an event.
class ElementFinder {
 public:
  explicit ElementFinder(FieldName name) : name_(std::move(name)), levels_(name_.size()) {}

  // Returns whether there were any values. `pinned` is as for FieldFinder.
  bool append(Buffer& out, string_view object, size_t pinned) {
    size_t start = out.size();
    if (opens_object(without_leading_space(object))) enter(out, 0, object, pinned);
    return out.size() > start;
  }

 private:
  // For the name from one of its parts on. Field n of the finder is the next n + 1 parts.
  struct Level {
    FieldFinder finder;
    Buffer array, object;  // the strings that are being entered, unescaped
  };

  Level& level_at(size_t first) {
    if (!levels_[first]) {
      levels_[first] = std::make_unique<Level>();
      FieldName parts;
      for (size_t last = first; last < name_.size(); ++last) {
        parts.push_back(name_[last]);
        levels_[first]->finder.add(parts);
      }
    }
    return *levels_[first];
  }

  // It recurses once for each part of the name, not for the data's depth.
  void enter(Buffer& out, size_t first, string_view object, size_t pinned) {
    Level& level = level_at(first);
    level.finder.find(object, pinned);
    const auto& fields = level.finder.fields();
    if (const auto& whole = fields.back(); whole.is_found()) {
      bool is_spread = whole.value.kind == Kind::kArray && append_elements(out, whole.value.raw, scratch_);
      if (whole.present() && !is_spread) append_element(out, whole.value, scratch_);
      return;
    }
    for (size_t parts = 1; parts < fields.size(); ++parts) {
      if (!fields[parts - 1].present()) continue;
      for_each_element(array_of_objects(fields[parts - 1].value, level.array), [&](const Value& element) {
        string_view inner = element.kind == Kind::kString ? object_in_string(element, level.object) : element.raw;
        if (opens_object(inner)) enter(out, first + parts, inner, 0);
      });
    }
  }

  FieldName name_;
  std::vector<std::unique_ptr<Level>> levels_;
  Buffer scratch_;
};

}  // namespace logscan
