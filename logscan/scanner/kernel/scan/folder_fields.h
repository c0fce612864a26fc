// The fields that an object's folders give to each of its events.
#pragma once

#include <set>

#include "formats/format.h"

namespace logscan {

class FolderFields {
 public:
  // Starts an object. Only the fields for whose name `is_needed` holds are kept.
  template <class IsNeeded>
  void set(const std::vector<std::pair<std::string, std::string>>& fields, IsNeeded is_needed) {
    builder_.begin();
    unhidden_.clear();
    for (const auto& [name, text] : fields) {
      if (!is_needed(name)) continue;
      builder_.add_text(name, text);
      unhidden_.emplace_back(name, text);
    }
    count_ = unhidden_.size();
    object_ = builder_.end();
  }

  size_t count() const { return count_; }
  string_view object() const { return object_; }

  // The event with the fields in front, where they win over its own. It lasts until the next call.
  LOGSCAN_INLINE string_view added_to(string_view json) { return count_ ? joined(json) : json; }

  // Notes each field whose name the event has too, with another value. Once is enough for an object.
  LOGSCAN_INLINE void watch(string_view json) {
    if (!unhidden_.empty()) note_hidden(json);
  }
  std::set<std::string> take_hidden_names() { return std::exchange(hidden_, {}); }

 private:
  string_view joined(string_view json) {
    joined_.truncate(0);
    joined_.append(object_.substr(0, object_.size() - 1)).push_back(',');
    if (string_view object = without_leading_space(json); opens_object(object)) return joined_.append(object.substr(1));
    Value{Kind::kString, false, json}.append_json_to(joined_.append("\"message\":"), scratch_);
    return joined_.append("}");
  }

  void note_hidden(string_view json) {
    for (size_t i = unhidden_.size(); i-- > 0;) {
      const std::string &name = unhidden_[i].first, &text = unhidden_[i].second;
      if (!has_quoted(json, name)) continue;
      bool differs = false;
      for_each_field(json, [&](const Value& key, const Value& value) {
        if (equal_folded(key.raw, name) && !value.is_null() && value.text(scratch_) != text) differs = true;
      });
      if (!differs) continue;
      hidden_.insert(name);
      unhidden_.erase(unhidden_.begin() + static_cast<ptrdiff_t>(i));
    }
  }

  // Whether the name is anywhere in quotes. That is much quicker than a walk through the members, and mostly spares it.
  static bool has_quoted(string_view json, string_view name) {
    size_t gap = name.size() + 1;
    if (json.size() <= gap) return false;
    auto quotes = [gap](auto load, const char* at) { return (load(at) == '"') & (load(at + gap) == '"'); };
    for (const char *p = json.data(), *stop = end_of(json) - gap; (p = find_far(p, stop, quotes)) < stop; ++p) {
      if (equal_folded({p + 1, name.size()}, name)) return true;
    }
    return false;
  }

  ObjectBuilder builder_;
  string_view object_;
  size_t count_ = 0;
  std::vector<std::pair<std::string, std::string>> unhidden_;  // the fields that have hidden nothing so far
  std::set<std::string> hidden_;
  Buffer joined_, scratch_;
};

}  // namespace logscan
