// Counts the names in whole events.
#pragma once

#include <unordered_map>

#include "scan/elements.h"

namespace logscan {

// Counts the events that have each field, and keeps a few of its values. Objects, also those in arrays,
// are entered down to `depth` levels, and their leaves get dotted names.
class Census {
 public:
  static constexpr size_t kSampleBytes = 200;

  struct Entry {
    std::string name;
    int64_t events = 0;
    std::vector<std::string> samples = {};
    std::vector<std::string> arrays = {};  // those that it was first counted in, unless it was ever outside them
    uint64_t last_scope = 0, last_event = 0;
  };

  Census(int depth, size_t samples) : depth_(depth), samples_(samples), unescaped_(depth), arrays_(depth) {}

  void add(string_view event) {
    event_ = ++scopes_;
    visit_object(event, 1, event_);
  }

  // The fields, in order of first appearance. Those that were always NULL have no events.
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  // Of a repeated name the first wins, within a scope: an event, or one element of an array.
  void visit_object(string_view object, int level, uint64_t scope) {
    size_t prefix = name_.size();
    for_each_field(object, [&](const Value& key, const Value& value) {
      name_.resize(prefix);
      name_.append(key.text(scratch_));
      auto [slot, is_new] = index_.try_emplace(name_, entries_.size());
      if (is_new) entries_.push_back(Entry{name_});
      Entry& entry = entries_[slot->second];
      if (std::exchange(entry.last_scope, scope) == scope || value.is_null()) return;
      string_view inner;
      if (level < depth_) inner = value.kind == Kind::kString ? object_in_string(value, unescaped_[level]) : value.raw;
      bool entered = opens_object(inner);
      if (!entered || value.kind == Kind::kString || without_leading_space(inner.substr(1))[0] == '}')
        count(entry, value);
      if (entered) {
        name_.push_back('.');
        visit_object(inner, level + 1, scope);
      } else if (level < depth_) {
        visit_array(array_of_objects(value, arrays_[level]), level);
      }
    });
    name_.resize(prefix);
  }

  void visit_array(string_view array, int level) {
    if (array.empty()) return;
    open_arrays_.push_back(name_);
    name_.push_back('.');
    for_each_element(array, [&](const Value& element) {
      string_view inner = element.kind == Kind::kString ? object_in_string(element, unescaped_[level]) : element.raw;
      if (opens_object(inner)) visit_object(inner, level + 1, ++scopes_);
    });
    open_arrays_.pop_back();
  }

  void count(Entry& entry, const Value& value) {
    if (!entry.events || open_arrays_.empty()) entry.arrays = open_arrays_;
    if (std::exchange(entry.last_event, event_) != event_) ++entry.events;
    if (entry.samples.size() == samples_) return;
    Value start{value.kind, value.escaped, value.raw.substr(0, 8 * kSampleBytes)};
    string_view text = start.text(scratch_);
    size_t size = std::min(text.size(), kSampleBytes);
    while (size < text.size() && (byte(text[size]) & 0xC0) == 0x80) --size;
    text = text.substr(0, size);
    if (std::find(entry.samples.begin(), entry.samples.end(), text) == entry.samples.end()) {
      entry.samples.emplace_back(text);
    }
  }

  int depth_;
  size_t samples_;
  uint64_t event_ = 0, scopes_ = 0;
  std::string name_;
  std::vector<std::string> open_arrays_;  // the names of those being entered, outermost first
  Buffer scratch_;
  std::vector<Buffer> unescaped_, arrays_;  // for each level, the strings that are being entered
  std::unordered_map<std::string, size_t> index_;
  std::vector<Entry> entries_;
};

}  // namespace logscan
