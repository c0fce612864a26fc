// The functions on whole Arrow arrays with which jobs hide values. scanner/strings.py documents them.
#pragma once

#include "functions/array_functions.h"
#include "functions/redactor.h"

namespace logscan {

using NamePairs = std::vector<std::pair<std::string, std::string>>;

// Copies an event, letting `write(out, name, value)` write any field's value in its place and say that it has.
template <class Write>
void append_with_fields_replaced(Buffer& out, string_view event, Buffer& scratch, Write write) {
  append_object(out, [&] {
    for_each_field(event, [&](const Value& key, const Value& value) {
      key.append_json_to(out.append(","), scratch);
      out.push_back(':');
      std::string name(key.text(scratch));
      if (value.is_null() || !write(out, name, value)) value.append_json_to(out, scratch);
    });
  });
}

// Whether the event is one whole JSON object, and the test is true of none of its names.
template <class Test>
bool is_object_without(string_view event, Buffer& scratch, Test test) {
  string_view object = without_leading_space(event);
  if (!opens_object(object)) return false;
  Cursor members(object);
  for (Value key, value; members.next_key(key);) {
    if (test(key.text(scratch)) || !members.read(value)) return false;
  }
  return members.closed() && trimmed(members.rest()).size() == 1;
}

// An access log has some values both whole and in parts. Each pair is a hidden field and one that may overlap it.
inline void append_without_copies(Buffer& out, string_view masked, string_view event, const NamePairs& copies,
                                  Redactor& redactor, Buffer& scratch) {
  append_with_fields_replaced(out, masked, scratch, [&](Buffer& to, string_view name, const Value&) {
    for (const auto& [hidden, copy] : copies) {
      if (name != copy) continue;
      Value own = member_of(event, copy);
      string_view other = member_of(event, hidden).raw;
      bool overlaps = own.raw.find(other) != string_view::npos || other.find(own.raw) != string_view::npos;
      if (overlaps && !other.empty()) {
        redactor.hide(to, own);
        return true;
      }
    }
    return false;
  });
}

// Read as logfmt, the later words of a value such as `Bearer abc` or `a=1; b=2` are fields of their own.
class SpiltFields {
 public:
  bool empty() const { return words_.empty(); }
  void clear() { words_.clear(); }

  // `value` points into a text, after its key. One in quotes is a single field.
  void add_words_of(string_view value) {
    if (value.data()[-1] == '"') return;
    while (!value.empty()) {
      string_view word = take_word(value);
      size_t equals = std::min(word.find('='), word.size());
      words_.insert(start_of(word.substr(0, equals), word.substr(equals)));
    }
  }

  void append_without(Buffer& out, string_view event, Buffer& scratch) const {
    append_object(out, [&] {
      for_each_field(event, [&](const Value& key, const Value& value) {
        if (words_.count(start_of(key.text(scratch), value.raw))) return;
        key.append_json_to(out.append(","), scratch);
        value.append_json_to(out.append(":"), scratch);
      });
    });
  }

 private:
  // A name and its value's first letters and digits, which a line and its event spell alike.
  static std::string start_of(string_view name, string_view value) {
    value.remove_prefix(std::min(value.find_first_not_of("=\""), value.size()));
    size_t size = std::find_if_not(value.begin(), value.end(), is_word) - value.begin();
    return std::string(name).append("=").append(value.substr(0, size));
  }

  std::set<std::string> words_;
};

inline Column redacted_events(const ArrowArray& events, const ArrowArray& lines, std::vector<std::string> keys,
                              const NamePairs& copies) {
  require_same_length(events, lines);
  Redactor of_line(keys), redactor(std::move(keys));
  Column out(Column::Layout::kStruct);
  for (int i = 0; i < 3; ++i) out.children.push_back(Column::strings());
  Column &safe_events = out.children[0], &safe_lines = out.children[1], &found = out.children[2];
  Buffer masked, thinned, unspilt, scratch;
  SpiltFields spilt;
  of_line.on_value_in_text([&](string_view value) { spilt.add_words_of(value); });
  for_each_string(events, [&](Text text) {
    string_view event = text.value_or("{}");
    redactor.forget();
    of_line.forget();
    spilt.clear();
    Text line = string_at(lines, out.length);
    if (line && *line != event && !opens_object(*line)) {
      of_line.learn(*line);
      redactor.learn_from(of_line);
    }
    string_view fields = event;
    if (!spilt.empty() && opens_object(event) && unread_part(event).empty()) {
      unspilt.truncate(0);
      spilt.append_without(unspilt, event, scratch);
      fields = unspilt;
    }
    masked.truncate(0);
    redactor.append_redacted(masked, fields);
    string_view safe = masked;
    if (!copies.empty() && safe != event && opens_object(event)) {
      thinned.truncate(0);
      append_without_copies(thinned, masked, event, copies, redactor, scratch);
      if (string_view unread = unread_part(masked); !unread.empty()) {
        thinned.truncate(thinned.size() - 1);
        thinned.append(unread);
      }
      safe = thinned;
    }
    safe_events.data.append(safe);
    safe_events.end_string();
    ++out.length;
    if (line && *line == event) {
      safe_lines.data.append(safe);
    } else if (line) {
      // Where the line names each short secret, an equal value elsewhere in it is there by chance.
      bool are_named = of_line.secrets().has_short_values_of(redactor.secrets());
      redactor.append(safe_lines.data, *line, are_named ? Redactor::Short::kIgnored : Redactor::Short::kAsTokens);
    }
    safe_lines.end_string(line.has_value());
    found.data.append(redactor.found());
    found.end_string();
  });
  return out;
}

inline Column redacted_records(const ArrowArray& records, std::vector<std::string> keys) {
  Redactor redactor(std::move(keys));
  Column out(Column::Layout::kStruct);
  for (int i = 0; i < 2; ++i) out.children.push_back(Column::strings());
  Column &safe = out.children[0], &found = out.children[1];
  Buffer fields, masked;
  for_each_string(records, [&](Text record) {
    // The first member is the record's own, and no field.
    Cursor members(record.value_or(""));
    Value key, about;
    if (!members.next_key(key) || !members.read(about) || members.rest().empty()) {
      throw std::invalid_argument("a record must be a JSON object with a first member");
    }
    string_view rest = members.rest();
    safe.data.append(between(record->data(), rest.data() + 1));
    fields.truncate(0);
    masked.truncate(0);
    redactor.forget();
    redactor.append_redacted(masked, fields.append("{").append(rest.substr(1)));
    safe.data.append(string_view(masked).substr(1));
    safe.end_string();
    found.data.append(redactor.found());
    found.end_string();
    ++out.length;
  });
  return out;
}

inline Column redacted(const ArrowArray& strings, std::vector<std::string> keys) {
  Redactor redactor(std::move(keys));
  return map_strings(strings, [&](Buffer& out, string_view text) {
    redactor.forget();
    redactor.append_redacted(out, text);
    return true;
  });
}

inline Column holds_key(const ArrowArray& strings, std::string key) {
  Redactor redactor({std::move(key)});
  return map_strings(strings, [&](Buffer&, string_view text) {
    redactor.forget();
    redactor.learn(text);
    return redactor.found() == "1";
  });
}

inline Column scrubbed(const ArrowArray& strings, const ArrowArray& holders, std::vector<std::string> keys,
                       const std::string& extent, const std::optional<std::vector<std::string>>& fields) {
  require_same_length(strings, holders);
  Redactor redactor(std::move(keys));
  auto shorts = extent == "all" ? Redactor::Short::kAsTokens : Redactor::Short::kIgnored;
  auto scrub = [&](Buffer& out, string_view text, string_view name) {
    if (extent == "whole" && !redactor.secrets().empty()) {
      out.append(Redactor::kMask);
    } else {
      redactor.append(out, text, shorts, name);
    }
  };
  Column out = Column::strings();
  Buffer scratch, masked;
  StrictCopier copier;
  auto is_named = [&](string_view name) {
    return std::any_of(fields->begin(), fields->end(), [&](string_view field) { return key_fits(field, name); });
  };
  auto scrub_field = [&](Buffer& to, string_view name, const Value& value) {
    if (!is_named(name)) return false;
    string_view text = value.text(scratch);
    masked.truncate(0);
    scrub(masked, text, name);
    if (string_view(masked) == text) return false;
    if (value.kind == Kind::kString || !copier.append(to, masked)) append_quoted(to, masked);
    return true;
  };
  for_each_string(strings, [&](Text text) {
    redactor.forget();
    bool has_nothing_to_change = text && fields && is_object_without(*text, scratch, is_named);
    if (Text holder = string_at(holders, out.length); text && holder && !has_nothing_to_change) redactor.learn(*holder);
    if (has_nothing_to_change || (text && extent == "held" && redactor.secrets().empty())) {
      out.data.append(*text);
    } else if (text && fields) {
      append_with_fields_replaced(out.data, *text, scratch, scrub_field);
    } else if (text) {
      scrub(out.data, *text, "");
    }
    out.end_string(text.has_value());
  });
  return out;
}

}  // namespace logscan
