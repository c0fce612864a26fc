// Work on whole events: writing, editing and searching their fields.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "formats/strict_json.h"

namespace logscan {

// How MemberWriter writes values.
enum class Style {
  kStrict,    // with their JSON types, but as a string if JSON readers would refuse one
  kVerbatim,  // as they are, to be read again by the kernel
  kText,      // all as strings, nested ones compact
};

// New names for some fields, or no name to leave one out.
using Renames = std::vector<std::pair<std::string, std::optional<std::string>>>;

// Writes an event's fields as `,"name":value` members. Repeated keys are left out, and by default NULLs.
class MemberWriter {
 public:
  MemberWriter(Style style, std::string prefix, const Renames& renames) : style_(style), prefix_(std::move(prefix)) {
    for (const auto& [name, new_name] : renames) names_[name].lead = new_name ? lead_of(*new_name) : "";
  }

  // Fields to leave out, in any ASCII case.
  void drop(std::vector<std::string> names) { dropped_ = std::move(names); }
  // Fields inside objects and arrays to leave out, each as a dotted name that ignores ASCII case.
  void drop_nested(std::vector<std::string> names) { nested_ = std::move(names); }

  void keep_nulls() { keeps_nulls_ = true; }

  // The text of the field `message`, which may be JSON, is written as `edit(out, text)` appends it.
  void edit_message(std::function<void(Buffer&, string_view)> edit) { edit_message_ = std::move(edit); }

  // With `same_event`, the fields add to those of the last call, and yield to them.
  void append(Buffer& out, string_view event, bool same_event = false) {
    ++pass_;
    if (!same_event) first_pass_ = pass_;
    size_t place = 0;
    for_each_field(event, [&](const Value& key, const Value& value) {
      auto& [path, name] = named(key, place++);
      if (std::exchange(name.seen, pass_) == pass_ || name.lead.empty()) return;
      if (value.is_null() && !keeps_nulls_) return;
      if (std::exchange(name.written, pass_) >= first_pass_) return;
      out.append(name.lead);
      if (name.is_edited) {
        edited_.truncate(0);
        edit_message_(edited_, value.text(scratch_));
        if (value.kind == Kind::kString || !copier_.append(out, edited_)) append_quoted(out, edited_);
        return;
      }
      bool is_copied = value.kind == Kind::kString && style_ != Style::kText && nested_.empty();
      if (is_copied) {
        value.append_json_to(out, scratch_);
      } else {
        append_value(out, value, path);
      }
    });
  }

 private:
  struct Name {
    std::string lead;  // `,"name":`, or empty to leave the field out
    uint64_t seen = 0, written = 0;
    bool is_edited = false;
  };
  using Entry = std::pair<const std::string, Name>;

  static std::string lead_of(string_view name) {
    Buffer lead;
    append_quoted(lead.append(","), name);
    return std::string(lead.append(":"));
  }

  // The entry for the key at this place in an event. Events mostly have the last one's keys, in its order.
  LOGSCAN_INLINE Entry& named(const Value& key, size_t place) {
    if (place == last_.size()) last_.emplace_back();
    auto& [raw, entry] = last_[place];
    if (entry && equal_short(raw, key.raw)) return *entry;
    auto [slot, is_new] = names_.try_emplace(name_.assign(prefix_).append(key.text(scratch_)));
    auto is_it = [&](string_view dropped) { return equal_folded(dropped, name_); };
    if (is_new && std::none_of(dropped_.begin(), dropped_.end(), is_it)) slot->second.lead = lead_of(name_);
    slot->second.is_edited = edit_message_ && equal_folded(name_, "message");
    raw = key.raw;
    entry = &*slot;
    return *entry;
  }

  void append_value(Buffer& out, const Value& value, const std::string& path, size_t depth = 0) {
    if (style_ == Style::kText) {
      scratch_.truncate(0);
      append_compact(scratch_, value);
      append_quoted(out, scratch_);
    } else if (style_ == Style::kStrict) {
      if (value.kind == Kind::kBare && is_json_literal(value.raw)) {
        out.append(value.raw);
        return;
      }
      if (value.kind == Kind::kString || !copier_.append(out, value.raw)) append_quoted(out, value.text(scratch_));
    } else if (!drops(path + '.', /*whole=*/false) || !append_thinned(out, value, path, depth)) {
      value.append_json_to(out, scratch_);
    }
  }

  bool drops(const std::string& path, bool whole) const {
    return std::any_of(nested_.begin(), nested_.end(), [&](string_view dropped) {
      // A flat key such as `card.number` is inside `card`.
      if (whole && path.size() > dropped.size() && path[dropped.size()] == '.') {
        return equal_folded(dropped, string_view(path).substr(0, dropped.size()));
      }
      return equal_folded(whole ? dropped : dropped.substr(0, path.size()), path);
    });
  }

  // Appends a value without its dropped fields. Gives false if it is no object or array, and no string that holds one.
  bool append_thinned(Buffer& out, const Value& value, const std::string& path, size_t depth) {
    if (depth > kMaxOutputDepth) {
      out.append("null");
      return true;
    }
    Buffer unescaped, thinned;
    string_view json = without_leading_space(value.escaped ? value.text(unescaped) : value.raw);
    if (opens_object(json)) {
      append_thinned_object(thinned, json, path, depth);
    } else if (is_array_with_objects(json)) {
      append_thinned_array(thinned, json, path, depth);
    } else {
      return false;
    }
    if (value.kind == Kind::kString) {
      append_quoted(out, thinned);
    } else {
      out.append(thinned);
    }
    return true;
  }

  // An array that was cut short counts, and a text such as `[INFO] {x}` does not.
  static bool is_array_with_objects(string_view text) {
    if (text.empty() || text[0] != '[' || text.find('{') == string_view::npos) return false;
    const char* after = skip_nested(text.data(), end_of(text));
    return !after || skip_space(after, end_of(text)) == end_of(text);
  }

  void append_thinned_object(Buffer& out, string_view object, const std::string& path, size_t depth) {
    out.push_back('{');
    for_each_field(object, [&](const Value& key, const Value& member) {
      std::string inner = (path + '.').append(key.text(scratch_));
      if (drops(inner, /*whole=*/true)) return;
      if (out.size() > 1) out.push_back(',');
      key.append_json_to(out, scratch_);
      out.push_back(':');
      append_value(out, member, inner, depth + 1);
    });
    out.push_back('}');
  }

  void append_thinned_array(Buffer& out, string_view array, const std::string& path, size_t depth) {
    out.push_back('[');
    Cursor elements(array);
    for (Value element; elements.next_element() && elements.read(element);) {
      if (out.size() > 1) out.push_back(',');
      append_value(out, element, path, depth + 1);
    }
    out.push_back(']');
  }

  Style style_;
  bool keeps_nulls_ = false;
  std::string prefix_, name_;
  std::vector<std::string> dropped_, nested_;
  std::vector<std::pair<std::string, Entry*>> last_;
  std::function<void(Buffer&, string_view)> edit_message_;
  Buffer scratch_, edited_;
  std::unordered_map<std::string, Name> names_;
  uint64_t pass_ = 0, first_pass_ = 0;
  StrictCopier copier_;
};

// Wraps the members that `write` appends in braces.
template <class Write>
void append_object(Buffer& out, Write write) {
  size_t start = out.size();
  write();
  if (out.size() == start) out.push_back(',');
  out.data()[start] = '{';
  out.push_back('}');
}

// What follows a JSON event's last whole member, if it was cut short, is broken or has text after it.
inline string_view unread_part(string_view event) {
  string_view unread = without_leading_space(event);
  if (!opens_object(unread)) return {};
  Cursor members(unread);
  unread.remove_prefix(1);
  for (Value key, value; members.next_key(key) && members.read(value);) unread = members.rest();
  string_view rest = without_leading_space(unread);
  bool is_whole = !rest.empty() && rest[0] == '}' && without_leading_space(rest.substr(1)).empty();
  return is_whole ? string_view() : unread;
}

// The text in which search terms are looked for: a JSON event's names and values, unescaped and with a NUL after each
// so that no phrase spans two; or else the line.
inline void append_words(Buffer& out, string_view event, Buffer& scratch) {
  string_view object = without_leading_space(event);
  if (!opens_object(object)) return append_repaired(out, event);
  Cursor members(object);
  string_view unread = object;
  for (Value key, value; members.next_key(key) && members.read(value); unread = members.rest()) {
    if (value.is_null()) continue;
    key.append_to(out);
    out.push_back('\0');
    string_view inner = value.kind == Kind::kString ? object_in_string(value, scratch) : value.raw;
    if (inner.empty()) {
      value.append_to(out);
    } else {
      append_unescaped(out, inner);
    }
    out.push_back('\0');
  }
  append_unescaped(out, unread);  // what follows a break in the JSON can still be found
}

}  // namespace logscan
