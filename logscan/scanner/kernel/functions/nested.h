// Whole arrays of uncast text, read as arrays or objects.
#pragma once

#include "scan/unnesting.h"

namespace logscan {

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

inline Column nested_columns(const ArrowArray& strings, const std::vector<FieldName>& names) {
  Column out = lists_of_string_lists();
  ElementSplitter splitter(names);
  for_each_string(strings, [&](std::optional<string_view> text) { splitter.add(out, text); });
  return out;
}

}  // namespace logscan
