// What an index keeps of an event that spells a name unlike its neighbours: the members that decide the name's value.
#pragma once

#include "scan/fields.h"

namespace logscan {

// The members that could lead to a field, after a space for each folder field. Broken JSON is kept whole.
inline void append_variant(Buffer& out, string_view json, size_t folder_fields, const FieldFinder& finder,
                           Buffer& scratch) {
  for (size_t i = 0; i < folder_fields; ++i) out.push_back(' ');
  string_view object = without_leading_space(json), unread;
  if (!opens_object(object)) return append_repaired(out, json);
  size_t start = out.size(), index = 0;
  append_object(out, [&] {
    Cursor members(object);
    for (Value key, value; members.next_key(key) && members.read(value); unread = members.rest()) {
      bool is_folder_field = index < folder_fields;
      ++index;
      if (!is_folder_field && !finder.could_match(key.text(scratch))) continue;
      key.append_json_to(out.append(","), scratch);
      value.append_json_to(out.append(":"), scratch);
    }
  });
  if (!starts_with(without_leading_space(unread), "}")) {
    out.truncate(start);
    append_repaired(out, object);
  }
}

struct Variant {
  string_view json;
  size_t folder_fields;
  string_view named_in_text;
};

// A stored variant is what `append_variant` wrote, a NUL, and an object of the fields in the event's text.
inline Variant read_variant(string_view stored) {
  size_t nul = std::min(stored.rfind('\0'), stored.size());
  string_view json = stored.substr(0, nul);
  return {json, std::min(json.find_first_not_of(' '), json.size()), stored.substr(std::min(nul + 1, stored.size()))};
}

}  // namespace logscan
