// Whole events as the columns of a table, one for each top-level name. The events must be valid UTF-8.
#pragma once

#include <stdexcept>
#include <tuple>

#include "arrow.h"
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
    size_t previous = kNone;
    ++event_;
    for_each_field(event, [&](const Value& key, const Value& value) {
      // Events mostly repeat their keys, so the one that followed last time spares the hashing.
      size_t number = follower(previous);
      if (number == kNone || key.escaped || !equal_short(names_[number], key.raw)) {
        number = number_of(key.escaped ? key.text(scratch_) : key.raw);
        follower(previous) = number;
      }
      previous = number;
      if (std::exchange(known_[number].last_event, event_) != event_ && !value.is_null()) visit(number, value);
    });
  }

 private:
  static constexpr size_t kNone = SIZE_MAX;

  struct Known {
    size_t follower = kNone;
    uint64_t last_event = 0;
  };

  size_t& follower(size_t number) { return number == kNone ? first_ : known_[number].follower; }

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
  FieldNumbers numbers;
  std::vector<SparseStrings> columns;
  Column table(Column::Layout::kStruct);
  while (table.length < events.length) {
    numbers.read(string_at(events, table.length).value_or("{}"), [&](size_t number, const Value& value) {
      if (number >= columns.size()) columns.resize(number + 1);
      columns[number].set(table.length, value);
    });
    table.end_row(true);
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
