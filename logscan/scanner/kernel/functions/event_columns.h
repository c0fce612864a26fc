// Whole events as the columns of a table, one for each top-level name. The events must be valid UTF-8.
#pragma once

#include <stdexcept>
#include <tuple>

#include "arrow.h"
#include "formats/format.h"
#include "formats/json.h"
#include "interner.h"

namespace logscan {

// Numbers the names of events' fields in the order in which they are met.
class FieldNumbers {
 public:
  size_t size() const { return names_.size(); }
  string_view name(size_t number) const { return names_[number]; }

  size_t number_of(string_view name) {
    size_t number = names_.number_of(name);
    if (number == known_.size()) known_.push_back({});
    return number;
  }

  // Calls visit(number, value) for each field that has a value. Of a repeated name the first wins, even if it is null.
  template <class Visit>
  void read(string_view event, Visit visit) {
    ++event_;
    auto take = [&](size_t number, const Value& value) {
      if (std::exchange(known_[number].last_event, event_) != event_ && !value.is_null()) visit(number, value);
    };
    Cursor members(without_leading_space(event));
    Value key, value;
    if (!starts_with(members.rest(), "{") || !members.next_key(key)) {
      return for_each_field(event, [&](const Value& name, const Value& line) { take(number_of(name.raw), line); });
    }
    if (first_ == kNone || key.escaped || !equal_short(names_[first_], key.raw)) first_ = number_of(key.text(scratch_));
    for (size_t number = first_; number != kNone && members.read(value); number = next_after(number, members)) {
      take(number, value);
    }
  }

 private:
  static constexpr size_t kNone = SIZE_MAX;

  struct Known {
    size_t follower = kNone;
    std::string lead = {};  // the bytes that last led from its value to its follower's, such as `, "status": `
    uint64_t last_event = 0;
  };

  // Steps to the next value. Events mostly repeat their keys, and comparing spares the searching and hashing.
  // A KeyOrder forgets all past a few hundred keys, and a table may have thousands.
  LOGSCAN_INLINE size_t next_after(size_t previous, Cursor& members) {
    const Known& known = known_[previous];
    string_view rest = members.rest();
    if (size_t size = known.lead.size();
        size && size < rest.size() && equal_short(known.lead, {rest.data(), size}) && !is_space(rest[size])) {
      members.skip_to(rest.data() + size);
      return known.follower;
    }
    Value key;
    if (!members.next_key(key)) return kNone;
    size_t number = number_of(key.escaped ? key.text(scratch_) : key.raw);
    known_[previous].lead = between(rest.data(), members.rest().data());
    return known_[previous].follower = number;
  }

  Interner names_;
  std::vector<Known> known_;
  size_t first_ = kNone;
  uint64_t event_ = 0;
  Buffer scratch_;
};

// A column of Arrow's ordinary strings, with 32-bit offsets. It does no work for a row until a later one has a value.
class SparseStrings {
 public:
  SparseStrings() { column_.values.truncate(sizeof(int32_t)); }

  LOGSCAN_INLINE void set(int64_t row, const Value& value) {
    if (column_.length < row) add_nulls_until(row);
    if (value.escaped) {
      append_unescaped(column_.data, value.raw);
    } else {
      column_.data.append(value.raw);
    }
    column_.add(static_cast<int32_t>(column_.data.size()));
  }

  void reserve_times(double factor) {
    column_.data.reserve(static_cast<size_t>(factor * column_.data.size()));
    column_.values.reserve(static_cast<size_t>(factor * sizeof(int32_t) * (column_.length - column_.nulls)));
  }

  Column finish(int64_t rows) {
    if (column_.data.size() > INT32_MAX) throw std::length_error("a column has over 2 GiB of text in one batch");
    add_nulls_until(rows);
    return std::move(column_);
  }

 private:
  void add_nulls_until(int64_t row) {
    column_.values.append_copies(static_cast<int32_t>(column_.data.size()), row - column_.length);
    column_.validity.append_copies('\0', (row + 7) / 8 - column_.validity.size());
    column_.nulls += row - column_.length;
    column_.length = row;
  }

  Column column_ = Column::strings();
};

// The names in the events, in order of appearance, each with its number of values.
inline std::vector<std::pair<std::string, int64_t>> field_counts(const ArrowArray& events) {
  FieldNumbers numbers;
  std::vector<std::pair<std::string, int64_t>> counts;
  for_each_string(events, [&](std::optional<string_view> event) {
    numbers.read(event.value_or("{}"), [&](size_t number, const Value&) {
      if (number >= counts.size()) counts.resize(number + 1);
      ++counts[number].second;
    });
  });
  counts.resize(numbers.size());
  for (size_t number = 0; number < counts.size(); ++number) counts[number].first = numbers.name(number);
  return counts;
}

// The names in the events, and a struct with a column for each. It ends with the row that brings it to `most_cells`.
inline std::pair<std::vector<std::string>, Column> event_columns(const ArrowArray& events, size_t most_cells) {
  constexpr int64_t kSampleRows = 128;
  FieldNumbers numbers;
  std::vector<SparseStrings> columns;
  Column table(Column::Layout::kStruct);
  while (table.length < events.length) {
    numbers.read(string_at(events, table.length).value_or("{}"), [&](size_t number, const Value& value) {
      if (number >= columns.size()) columns.resize(number + 1);
      columns[number].set(table.length, value);
    });
    table.end_row(true);
    if (table.length == kSampleRows) {
      // Growing by doubling would copy every value again.
      const auto* offsets = static_cast<const int64_t*>(events.buffers[1]) + events.offset;
      double factor = 1.1 * (offsets[events.length] - offsets[0]) / (offsets[kSampleRows] - offsets[0] + 1);
      for (SparseStrings& column : columns) column.reserve_times(factor);
    }
    if (table.length * numbers.size() >= most_cells) break;
  }
  columns.resize(numbers.size());
  std::vector<std::string> names;
  for (SparseStrings& column : columns) {
    names.emplace_back(numbers.name(names.size()));
    table.children.push_back(column.finish(table.length));
  }
  return {std::move(names), std::move(table)};
}

}  // namespace logscan
