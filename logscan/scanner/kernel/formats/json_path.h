// Follows a JSON path through text, for the json_* functions. Numbers keep their spelling.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "formats/strict_json.h"

namespace logscan {

// A step is an object's key and, when the key is a number, also an array's index (else -1).
using JsonPath = std::vector<std::pair<std::string, int64_t>>;
// The index of a step that takes every element or member.
constexpr int64_t kEveryChild = -2;

// The value at the end of the path, which points into the text.
inline std::optional<Value> follow(string_view text, const JsonPath& path, Buffer& scratch) {
  text = without_leading_space(text);
  Value key, value;
  for (const auto& [name, index] : path) {
    if (text.empty() || (text[0] | 0x20) != '{') return std::nullopt;
    bool is_object = text[0] == '{';
    Cursor cursor(text);
    for (int64_t position = 0;; ++position) {
      if (!cursor.next_child(is_object, key)) return std::nullopt;
      if (is_object ? (key.escaped ? key.text(scratch) : key.raw) == name : position == index) break;
      if (!cursor.read(value)) return std::nullopt;
    }
    text = cursor.rest();
  }
  if (!read_value(text.data(), end_of(text), value)) {
    if (!path.empty()) return std::nullopt;
    value = Value{Kind::kBare, false, text};  // a lone literal ends with the text
  }
  if (value.kind == Kind::kBare && !is_json_literal(value.raw)) return std::nullopt;
  return value;
}

// Calls visit(key, value) for each member of an object, or with no key for each element of an array. Returns whether
// the value was one of those, and well formed.
template <class Visit>
bool for_each_child(const Value& parent, Visit visit) {
  if (parent.kind != Kind::kObject && parent.kind != Kind::kArray) return false;
  bool keyed = parent.kind == Kind::kObject;
  Cursor cursor(parent.raw);
  for (Value key, value; cursor.next_child(keyed, key);) {
    if (!cursor.read(value) || (value.kind == Kind::kBare && !is_json_literal(value.raw))) return false;
    visit(keyed ? &key : nullptr, value);
  }
  return cursor.closed();
}

// Follows a path that may have wildcards. Then its value is an array of all the matches, in the text's order.
class PathFollower {
 public:
  explicit PathFollower(const JsonPath& path) : runs_(1) {
    for (const auto& step : path) {
      if (step.second == kEveryChild) {
        runs_.emplace_back();
      } else {
        runs_.back().push_back(step);
      }
    }
  }

  // The value lasts until the next call. There is none if the first wildcard has no parent, or any a broken one.
  std::optional<Value> operator()(string_view text) {
    std::optional<Value> start = follow(text, runs_[0], scratch_);
    if (!start || runs_.size() == 1) return start;
    matches_.assign(1, *start);
    for (auto run = runs_.begin() + 1; run != runs_.end(); ++run) {
      parents_.swap(matches_);
      matches_.clear();
      for (const Value& parent : parents_) {
        auto add_child = [&](const Value*, const Value& child) { add(child, *run); };
        if (is_nested(parent) && !for_each_child(parent, add_child)) return std::nullopt;
      }
    }
    array_.truncate(0);
    array_.push_back('[');
    for (const Value& match : matches_) {
      if (array_.size() > 1) array_.push_back(',');
      match.append_json_to(array_, scratch_);
    }
    return Value{Kind::kArray, false, array_.append("]")};
  }

 private:
  static bool is_nested(const Value& value) { return value.kind == Kind::kObject || value.kind == Kind::kArray; }

  void add(const Value& child, const JsonPath& run) {
    if (run.empty()) return matches_.push_back(child);
    if (!is_nested(child)) return;
    if (std::optional<Value> match = follow(child.raw, run, scratch_)) matches_.push_back(*match);
  }

  std::vector<JsonPath> runs_;  // the steps before, between and after the wildcards
  std::vector<Value> parents_, matches_;
  Buffer array_, scratch_;
};

}  // namespace logscan
