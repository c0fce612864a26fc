// What a search shows beside its page of rows: counts by time, level and field. scanner/summary.py documents the calls.
#pragma once

#include "functions/array_functions.h"
#include "functions/summary/field_counts.h"
#include "functions/summary/time_counts.h"

namespace logscan {

class Summary {
 public:
  void add(const ArrowArray& seconds, const ArrowArray& levels, const ArrowArray& named,
           const std::vector<ArrowArray>& events, bool marks_arrays) {
    require_same_length(seconds, levels);
    require_same_length(seconds, named);
    for (const ArrowArray& objects : events) require_same_length(seconds, objects);
    events_ += seconds.length;
    for (int64_t row = 0; row < seconds.length; ++row) {
      fields_.begin_event();
      if (Text object = string_at(named, row)) fields_.add(*object, false);
      for (const ArrowArray& objects : events) {
        if (Text object = string_at(objects, row)) fields_.add(*object, marks_arrays);
      }
      if (std::optional<int64_t> second = integer_at(seconds, row)) times_.add(*second, level_at(levels, events, row));
    }
  }

  // One row, with what was added since the last call.
  Column take() {
    Column packed = Column::strings();
    pack(packed.data, std::exchange(events_, 0));
    times_.move_to(packed.data);
    fields_.move_to(packed.data);
    packed.end_string();
    return packed;
  }

  void merge(const ArrowArray& packed) {
    Text first = packed.length ? string_at(packed, 0) : std::nullopt;
    if (!first) return;
    Unpacker in(*first);
    events_ += in.number();
    times_.merge(in);
    fields_.merge(in);
  }

  int64_t events() const { return events_; }
  const TimeCounts& times() const { return times_; }
  const FieldCounts& fields() const { return fields_; }

 private:
  // An empty level is to be found in the first of the objects. Counting its fields has shown whether it can have one.
  Severity level_at(const ArrowArray& levels, const std::vector<ArrowArray>& events, int64_t row) {
    Text name = string_at(levels, row);
    if (name && !name->empty()) return severity_of_letter(name->front());  // the six differ in their first letters
    if (!name || events.empty() || !fields_.may_have_met_watched()) return Severity::kNone;
    return level_.of_fields(string_at(events[0], row).value_or(""), text_fields_);
  }

  int64_t events_ = 0;
  EventLevel level_;
  TextFields text_fields_;
  TimeCounts times_;
  FieldCounts fields_{[this](string_view name) { return level_.could_match(name); }};
};

// The level that each event's fields give.
inline Column levels(const ArrowArray& events) {
  EventLevel level;
  TextFields text_fields;
  return map_strings(events, [&](Buffer& out, string_view event) {
    string_view name = name_of(level.of_fields(event, text_fields));
    out.append(name);
    return !name.empty();
  });
}

// The numbers of the rows that would be first if sorted by these integers, with nulls last. They are in no order.
inline Column first_rows(const std::vector<ArrowArray>& keys, const std::vector<bool>& are_descending, size_t count) {
  auto rank = [&](size_t key, int64_t row) {
    std::optional<int64_t> number = integer_at(keys[key], row);
    return !number ? INT64_MAX : are_descending.at(key) ? ~*number : *number;
  };
  for (const ArrowArray& key : keys) require_same_length(keys[0], key);
  std::vector<std::pair<int64_t, int64_t>> ranked(keys.at(0).length);
  for (int64_t row = 0; row < keys[0].length; ++row) ranked[row] = {rank(0, row), row};
  auto end = ranked.begin() + std::min(count, ranked.size());
  std::nth_element(ranked.begin(), end, ranked.end(), [&](const auto& a, const auto& b) {
    if (a.first != b.first) return a.first < b.first;
    for (size_t key = 1; key < keys.size(); ++key) {
      if (int64_t own = rank(key, a.second), other = rank(key, b.second); own != other) return own < other;
    }
    return false;
  });
  Column rows = Column::integers();
  for (auto at = ranked.begin(); at != end; ++at) rows.add(at->second);
  return rows;
}

inline Column counted_values(const ArrowArray& events, const std::string& name) {
  Column lists = Column::string_lists();
  CountedValues values(name);
  for_each_string(events, [&](Text event) {
    for (const std::string& value : values.of(event.value_or("{}"))) {
      lists.children[0].data.append(value);
      lists.children[0].end_string();
    }
    lists.end_list(true);
  });
  return lists;
}

}  // namespace logscan
