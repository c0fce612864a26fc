// The functions that Python calls on whole Arrow arrays. scanner/_kernel.pyi and scanner/strings.py document them.
// The arrays passed in stay their caller's. Nothing here knows Python, so the fuzzer calls the same code.
#pragma once

#include <stdexcept>

#include "formats/delimited.h"
#include "formats/documents.h"
#include "formats/json_path.h"
#include "functions/addresses.h"
#include "functions/census.h"
#include "functions/digests.h"
#include "functions/leaves.h"
#include "functions/redactor.h"
#include "functions/tokens.h"
#include "functions/transactions.h"
#include "scan/byte_filter.h"
#include "scan/extractor.h"

namespace logscan {

using Text = std::optional<string_view>;

// For arrays that are read side by side.
inline void require_same_length(const ArrowArray& one, const ArrowArray& other) {
  if (one.length == other.length) return;
  throw std::invalid_argument("the arrays differ in length: " + std::to_string(one.length) + " and " +
                              std::to_string(other.length) + " rows");
}

// Maps strings to strings. `write(out, text)` appends a row's bytes and says whether the row has a value.
template <class Write>
Column map_strings(const ArrowArray& strings, Write write) {
  Column out = Column::strings();
  for_each_string(strings, [&](Text text) {
    bool has_value = text && write(out.data, *text);
    out.end_string(has_value);
  });
  return out;
}

inline Column numbers(const ArrowArray& strings) {
  Column out = Column::numbers();
  for_each_string(strings, [&](Text text) { out.add_number(text ? parse_number(*text) : std::nullopt); });
  return out;
}

inline Column json_unescaped(const ArrowArray& lines) {
  return map_strings(lines, [](Buffer& out, string_view line) {
    if (opens_object(without_leading_space(line))) append_unescaped(out, line);
    return true;
  });
}

// 1 or 0 for each text.
inline Column searched(const ArrowArray& strings, const std::shared_ptr<const Search>& search) {
  Column out = Column::integers();
  Searcher searcher(search);
  for_each_string(strings, [&](Text text) { out.add(int64_t{text && searcher.is_in(*text)}, text.has_value()); });
  return out;
}

inline Column field_values(const ArrowArray& events, const std::vector<FieldName>& names, bool as_members) {
  std::vector<ColumnSpec> specs;
  for (const FieldName& name : names) specs.emplace_back(as_members ? Form::kMember : Form::kText, name);
  Extractor extractor(specs);
  for_each_string(events, [&](Text event) { extractor.add({"", event.value_or("{}"), 0}); });
  return extractor.take();
}

inline Column text_fields(const ArrowArray& lines) {
  TextFields fields;
  return map_strings(lines, [&](Buffer& out, string_view line) {
    string_view object = fields.object_of(line, [](string_view) { return true; });
    out.append(object);
    return !object.empty();
  });
}

inline Column elements(const ArrowArray& strings) {
  Buffer scratch;
  return map_strings(strings, [&](Buffer& out, string_view text) { return append_elements(out, text, scratch); });
}

inline Column field_elements(const ArrowArray& events, const FieldName& name) {
  Extractor extractor({{Form::kElements, name}});
  for_each_string(events, [&](Text event) { extractor.add({"", event.value_or("{}"), 0}); });
  return std::move(extractor.take().children[0]);
}

inline std::pair<Column, std::set<std::string>> variant_values(const ArrowArray& variants, const FieldName& name,
                                                               bool as_elements) {
  Extractor extractor({{as_elements ? Form::kElements : Form::kText, name}});
  for_each_string(variants, [&](Text variant) { extractor.add_variant(variant.value_or("{}")); });
  return {std::move(extractor.take().children[0]), std::get<0>(extractor.take_observations()[0])};
}

// The strings of a column lie end to end, so they are searched as one, and only a hit is traced to its row.
template <class Offset>
Column rows_passing(ByteFilter& filter, const ArrowArray& array) {
  Column rows = Column::integers();
  if (array.length && array.buffers[2]) {
    const auto *first = static_cast<const Offset*>(array.buffers[1]) + array.offset, *last = first + array.length;
    const char* data = static_cast<const char*>(array.buffers[2]);
    filter.begin_window(between(data + *first, data + *last));
    for (const Offset* row = first; row < last; ++row) {
      int64_t hit = filter.next_candidate(data + *row) - data;
      if (hit >= *last) break;
      if (row[1] <= hit) row = std::upper_bound(row, last, hit) - 1;
      if (filter.passes(data + row[0], data + row[1])) rows.add<int64_t>(row - first);
    }
  }
  return rows;
}

inline std::string token_filter(const std::vector<ArrowArray>& for_tokens, const std::vector<ArrowArray>& for_words,
                                size_t text_bytes) {
  TokenFilter filter(text_bytes);
  for (const ArrowArray& strings : for_tokens)
    for_each_string(strings, [&](Text text) { filter.add_tokens(text.value_or("")); });
  for (const ArrowArray& strings : for_words)
    for_each_string(strings, [&](Text text) { filter.add_words(text.value_or("")); });
  return std::string(filter.finish());
}

// Maps strings to lists of strings. `write(add, text)` ends each element with add.end_string(), and says whether the
// row has a value.
template <class Write>
Column map_to_lists(const ArrowArray& strings, Write write) {
  Column out = Column::string_lists();
  for_each_string(strings, [&](Text text) {
    bool has_value = text && write(out.children[0], *text);
    out.end_list(has_value);
  });
  return out;
}

inline Column times(const ArrowArray& strings, bool iso_only) {
  Column out = Column::integers();
  TimeParser parser("", {});
  for_each_string(strings, [&](Text text) {
    std::optional<Instant> time;
    if (TimeText iso(text.value_or("")); text && (!iso_only || (iso.match_iso() && iso.rest().empty()))) {
      time = parser.value(*text);
      if (time && TimeParser::is_serial_date(*time) && parse_number(*text)) time = parser.from_serial_date(*time);
    }
    out.add(time ? time->seconds * 1000000 + time->nanos / 1000 : 0, time.has_value());
  });
  return out;
}

inline Column json_scalars(const ArrowArray& strings, const JsonPath& path) {
  Buffer scratch;
  return map_strings(strings, [&](Buffer& out, string_view text) {
    std::optional<Value> value = follow(text, path, scratch);
    if (!value || value->is_null() || value->kind == Kind::kObject || value->kind == Kind::kArray) return false;
    value->append_to(out);
    return true;
  });
}

inline Column json_values(const ArrowArray& strings, const JsonPath& path) {
  Buffer scratch;
  StrictCopier copier;
  PathFollower value_in(path);
  return map_strings(strings, [&](Buffer& out, string_view text) {
    std::optional<Value> value = value_in(text);
    if (!value) return false;
    if (value->kind != Kind::kString) return copier.append(out, value->raw);
    value->append_json_to(out, scratch);
    return true;
  });
}

inline Column json_checked(const ArrowArray& strings) {
  StrictCopier copier;
  return map_strings(strings, [&](Buffer& out, string_view text) { return copier.append(out, text); });
}

inline Column json_children(const ArrowArray& strings, const JsonPath& path, bool keys) {
  Buffer scratch;
  PathFollower value_in(path);
  return map_to_lists(strings, [&](Column& out, string_view text) {
    std::optional<Value> parent = value_in(text);
    if (!parent || !for_each_child(*parent, [](auto...) {}) || (keys && parent->kind != Kind::kObject)) return false;
    return for_each_child(*parent, [&](const Value* key, const Value& value) {
      if (keys) {
        key->append_to(out.data);
      } else if (value.kind == Kind::kString) {
        value.append_json_to(out.data, scratch);
      } else {
        append_compact(out.data, value);
      }
      out.end_string();
    });
  });
}

inline Column json_quoted(const ArrowArray& strings) {
  return map_strings(strings, [](Buffer& out, string_view text) {
    append_quoted(out, text);
    return true;
  });
}

inline Column json_members(const ArrowArray& events, std::string prefix, const Renames& renames) {
  MemberWriter writer(Style::kStrict, std::move(prefix), renames);
  return map_strings(events, [&](Buffer& out, string_view event) {
    writer.append(out, event);
    return true;
  });
}

// `rows` has the number of each record's event, as an int64.
inline Column filled_records(const ArrowArray& heads, const ArrowArray& tails, const ArrowArray& events,
                             string_view rows, std::vector<std::string> dropped, std::vector<std::string> hidden,
                             bool is_copy) {
  require_same_length(heads, tails);
  if (rows.size() != heads.length * sizeof(int64_t)) {
    throw std::invalid_argument("each record needs one 64-bit row number");
  }
  MemberWriter writer(Style::kStrict, "", {});
  writer.drop(std::move(dropped));
  if (is_copy) writer.keep_nulls();
  Redactor redactor(hidden);
  auto mask = [&](Buffer& out, string_view text) { redactor.append(out, text, Redactor::Short::kIgnored, "message"); };
  if (!hidden.empty()) writer.edit_message(mask);
  Column out = Column::strings();
  for_each_string(heads, [&](Text head) {
    int64_t row;
    std::memcpy(&row, rows.data() + out.length * sizeof row, sizeof row);
    if (row < 0 || row >= events.length) throw std::out_of_range("there is no event in row " + std::to_string(row));
    string_view event = string_at(events, row).value_or("{}");
    out.data.append(head.value_or(""));
    if (is_copy && ends_with_folded(head.value_or(""), "}") && !unread_part(event).empty()) {
      // The head ends by closing the record's own member, which must also have the event's exact text.
      out.data.truncate(out.data.size() - 1);
      if (out.data.back() != '{') out.data.push_back(',');
      append_quoted(out.data.append("\"fields\":"), event);
      out.data.push_back('}');
    }
    writer.append(out.data, event);
    out.data.append(string_at(tails, out.length).value_or(""));
    out.end_string();
  });
  return out;
}

inline Column record_members(const ArrowArray& records, const Renames& renames, bool keeps_nulls) {
  MemberWriter writer(Style::kStrict, "", renames);
  if (keeps_nulls) writer.keep_nulls();
  Buffer scratch;
  return map_strings(records, [&](Buffer& out, string_view record) {
    writer.append(out, record);
    Cursor members(record);
    Value key, about;
    if (!members.next_key(key) || !members.read(about)) return true;
    for_each_field(about.raw, [&](const Value& name, const Value& value) {
      if (name.raw == "fields") value.append_json_to(out.append(",\"__line__\":"), scratch);
    });
    return true;
  });
}

inline Column json_fields(const ArrowArray& strings, const JsonPath& path, std::string prefix) {
  MemberWriter writer(Style::kText, std::move(prefix), {});
  Buffer scratch;
  return map_strings(strings, [&](Buffer& out, string_view text) {
    std::optional<Value> value = path.empty() ? Value{Kind::kObject, false, text} : follow(text, path, scratch);
    if (!value) return false;
    string_view object = value->kind == Kind::kString ? object_in_string(*value, scratch) : value->raw;
    if (!opens_object(without_leading_space(object))) return false;
    append_object(out, [&] { writer.append(out, object); });
    return true;
  });
}

inline Column edited(const ArrowArray& events, const Renames& renames, std::vector<std::string> nested, bool as_text) {
  MemberWriter writer(as_text ? Style::kText : Style::kVerbatim, "", renames);
  writer.drop_nested(std::move(nested));
  return map_strings(events, [&](Buffer& out, string_view event) {
    append_object(out, [&] { writer.append(out, event); });
    return true;
  });
}

inline Column merged(const ArrowArray& events, const ArrowArray& additions, bool additions_win) {
  require_same_length(events, additions);
  MemberWriter writer(Style::kVerbatim, "", {});
  Column out = Column::strings();
  Buffer later;
  for_each_string(events, [&](Text event) {
    string_view own = event.value_or("{}"), more = string_at(additions, out.length).value_or("{}");
    append_object(out.data, [&] {
      // The winner is read first, but the event's own fields always stay in front.
      later.truncate(0);
      if (additions_win) writer.append(later, more);
      writer.append(out.data, own, additions_win);
      if (!additions_win) writer.append(later, more, true);
      out.data.append(later);
    });
    out.end_string();
  });
  return out;
}

inline Column delimited(const ArrowArray& strings, std::string delimiter, std::string quote) {
  if (delimiter.empty()) throw std::invalid_argument("the delimiter is empty");
  return map_to_lists(strings, [&](Column& out, string_view text) {
    for_each_delimited(text, delimiter, quote[0], [&](string_view value, bool doubled) {
      if (doubled) {
        append_undoubled(out.data, value, quote[0]);
      } else {
        out.data.append(value);
      }
      out.end_string();
    });
    return true;
  });
}

inline Column path_values(const ArrowArray& strings, std::string path, bool spreads_last) {
  return map_to_lists(strings, [&](Column& out, string_view text) {
    int64_t before = out.length;
    auto add = [&](const Value& value) {
      append_compact(out.data, value);
      out.end_string();
    };
    if (std::optional<Value> root = container_in(text)) visit_path(*root, path, spreads_last, add);
    return out.length > before;
  });
}

inline Column flattened(const ArrowArray& strings, int mode) {
  Flattener flattener(static_cast<Flattener::Mode>(mode));
  return map_strings(strings, [&](Buffer& out, string_view text) {
    std::optional<Value> root = container_in(text);
    if (!root) return false;
    flattener.append(out, *root);
    return true;
  });
}

// Where events have one key, those of each value must come together. The state is then dropped after each value.
inline Column transactions(const ArrowArray& events, double span, double pause, double count, bool start, bool end) {
  Column out = Column::integers();
  for (int64_t first = 0, row = 0; first < events.length; first = row) {
    Transactions grouping({span, pause, count, start, end});
    auto event_at = [&](int64_t at) { return string_at(events, at).value_or(""); };
    string_view key = Transactions::only_key(event_at(first));
    for (; row < events.length && Transactions::only_key(event_at(row)) == key; ++row) grouping.add(event_at(row));
    grouping.finish([&](size_t id, bool closed) { out.add<int64_t>(2 * (first + id) + closed); });
  }
  return out;
}

inline Column masked_keys(const ArrowArray& strings, std::vector<std::string> keys, std::string mask) {
  KeyMasker masker(std::move(keys), std::move(mask));
  return map_strings(strings, [&](Buffer& out, string_view text) {
    masker.append(out, text);
    return true;
  });
}

inline Column percent_decoded(const ArrowArray& strings) {
  Buffer scratch;
  return map_strings(strings,
                     [&](Buffer& out, string_view text) { return append_percent_decoded(out, text, scratch); });
}

inline Column repaired(const ArrowArray& bytes) {
  return map_strings(bytes, [](Buffer& out, string_view text) {
    append_repaired(out, text);
    return true;
  });
}

inline Column address_bits(const ArrowArray& strings) { return map_strings(strings, append_address_bits); }

inline Column addresses_within(const ArrowArray& strings) { return map_strings(strings, append_addresses_within); }

inline Column address_text(const ArrowArray& strings) { return map_strings(strings, append_address_text); }

inline Column sha512(const ArrowArray& bytes) { return map_strings(bytes, append_sha512); }

inline Column xxhash64(const ArrowArray& bytes) { return map_strings(bytes, append_xxhash64); }

inline auto census(const ArrowArray& events, int depth, size_t samples) {
  Census counts(depth, samples);
  for_each_string(events, [&](Text event) { counts.add(event.value_or("{}")); });
  std::vector<std::tuple<std::string, int64_t, std::vector<std::string>, std::vector<std::string>>> rows;
  for (const Census::Entry& entry : counts.entries()) {
    if (entry.events) rows.emplace_back(entry.name, entry.events, entry.samples, entry.arrays);
  }
  return rows;
}

}  // namespace logscan
