// The fields that an event has in its text, beside its own: a level and pairs, or those that Splunk would find.
#pragma once

#include <unordered_set>

#include "scan/splunk_fields.h"
#include "scan/text_fields.h"

namespace logscan {

class FieldsInText {
 public:
  void read_as_splunk() { is_splunk_ = true; }
  bool is_splunk() const { return is_splunk_; }

  // What it gives lasts for the event, whatever else is asked here.
  TextFields& reader() { return reader_; }

  void begin_event() { splunk_fields_found_ = nullptr; }

  bool may_have_any(const Event& event) { return SplunkFields::may_have_any(event.line) || !level_of(event).empty(); }

  bool has_splunk_fields(const Event& event) { return is_splunk_ && !splunk_fields_of(event).empty(); }

  // An object of a text event's level and pairs. It lasts until the next call of this or of `append_new`.
  string_view all_of(const Event& event) {
    return other_reader_.object_of(event.payload(), [](string_view) { return true; });
  }

  // Appends an object of the fields in a text event that the whole event does not have. Returns whether there are any.
  bool append_new(Buffer& out, string_view json, const Event& event) {
    taken_.clear();
    auto is_new = [&](string_view name) {
      std::string folded(name);
      std::transform(folded.begin(), folded.end(), folded.begin(), fold);
      return taken_.insert(std::move(folded)).second;
    };
    for_each_field(json, [&](const Value& key, const Value&) { is_new(key.raw); });
    if (is_splunk_) {
      for (const SplunkFields::Entry& entry : splunk_fields_of(event)) is_new(entry.name);
    }
    bool lacks_level = !taken_.count(std::string(TextFields::kLevel));
    string_view object = other_reader_.object_of(event.payload(), [&](string_view name) {
      return equal_folded(name, TextFields::kLevel) ? lacks_level : !is_splunk_ && is_new(name);
    });
    out.append(object);
    return !object.empty();
  }

  const Value* splunk_value(string_view name, const Event& event) {
    if (!SplunkFields::can_give(name)) return nullptr;
    for (const SplunkFields::Entry& entry : splunk_fields_of(event)) {
      if (entry.name == name) return &entry.value;
    }
    if (name != TextFields::kLevel) return nullptr;
    splunk_level_.raw = level_of(event);
    return splunk_level_.raw.empty() ? nullptr : &splunk_level_;
  }

  // Appends an object of the event's own fields and those in its text. Its own come first, and so win.
  void append_with_splunk_fields(Buffer& out, string_view json, const Event& event) {
    if (splunk_fields_of(event).empty() && opens_object(without_leading_space(json))) return append_repaired(out, json);
    whole_.begin();
    for_each_field(json, [&](const Value& key, const Value& value) { whole_.add(key.text(scratch_), value); });
    for (const SplunkFields::Entry& entry : splunk_fields_of(event)) whole_.add(entry.name, entry.value);
    out.append(whole_.end());
  }

 private:
  const std::vector<SplunkFields::Entry>& splunk_fields_of(const Event& event) {
    if (!splunk_fields_found_) splunk_fields_found_ = &splunk_fields_.of(event.line);
    return *splunk_fields_found_;
  }

  string_view level_of(const Event& event) { return reader_.is_text(event) ? reader_.level_of(event.payload()) : ""; }

  bool is_splunk_ = false;
  TextFields reader_, other_reader_;
  std::unordered_set<std::string> taken_;
  SplunkFields splunk_fields_;
  const std::vector<SplunkFields::Entry>* splunk_fields_found_ = nullptr;
  Value splunk_level_;
  ObjectBuilder whole_;
  Buffer scratch_;
};

}  // namespace logscan
