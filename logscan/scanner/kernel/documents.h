// Work on whole events: writing them as JSON, and counting the field names in them.
#pragma once

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "strict_json.h"

namespace logscan {

// Writes an event's fields as `,"name":value` members with their JSON types. NULLs and repeated keys are left out,
// and a value that JSON readers would refuse is written as a string.
class MemberWriter {
 public:
  MemberWriter(std::string prefix, const std::vector<std::string>& omitted) : prefix_(std::move(prefix)) {
    for (const std::string& name : omitted) last_event_[name] = std::numeric_limits<uint64_t>::max();
  }

  void append(Buffer& out, string_view event) {
    ++event_;
    for_each_field(event, [&](const Value& key, const Value& value) {
      name_.assign(prefix_).append(key.text(scratch_));
      uint64_t& last = last_event_[name_];
      if (last >= event_) return;
      last = event_;
      if (value.is_null()) return;
      out.push_back(',');
      append_quoted(out, name_);
      out.push_back(':');
      if (value.kind == Kind::kString || !copier_.append(out, value.raw)) append_quoted(out, value.text(scratch_));
    });
  }

 private:
  std::string prefix_, name_;
  Buffer scratch_;
  std::unordered_map<std::string, uint64_t> last_event_;
  uint64_t event_ = 0;
  StrictCopier copier_;
};

// Counts the events that have each field, and keeps a few of its values. Objects are entered down to `depth`
// levels, and their leaves get dotted names.
class Census {
 public:
  static constexpr size_t kSampleBytes = 200;

  struct Entry {
    std::string name;
    int64_t events = 0;
    std::vector<std::string> samples = {};
    uint64_t last_event = 0;
  };

  Census(int depth, size_t samples) : depth_(depth), samples_(samples), unescaped_(depth) {}

  void add(string_view event) {
    ++event_;
    visit_object(event, 1);
  }

  // In order of first appearance. Fields that were always NULL have no events.
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  void visit_object(string_view object, int level) {
    size_t prefix = name_.size();
    for_each_field(object, [&](const Value& key, const Value& value) {
      name_.resize(prefix);
      name_.append(key.text(scratch_));
      auto [slot, is_new] = index_.try_emplace(name_, entries_.size());
      if (is_new) entries_.push_back(Entry{name_});
      Entry& entry = entries_[slot->second];
      if (std::exchange(entry.last_event, event_) == event_ || value.is_null()) return;
      string_view inner;
      if (level < depth_) inner = value.kind == Kind::kString ? object_in_string(value, unescaped_[level]) : value.raw;
      bool entered = opens_object(inner);
      if (!entered || value.kind == Kind::kString || without_leading_space(inner.substr(1))[0] == '}')
        count(entry, value);
      if (entered) name_.push_back('.'), visit_object(inner, level + 1);
    });
    name_.resize(prefix);
  }

  void count(Entry& entry, const Value& value) {
    ++entry.events;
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
  uint64_t event_ = 0;
  std::string name_;
  Buffer scratch_;
  std::vector<Buffer> unescaped_;  // for each level, the string that is being entered
  std::unordered_map<std::string, size_t> index_;
  std::vector<Entry> entries_;
};

}  // namespace logscan
