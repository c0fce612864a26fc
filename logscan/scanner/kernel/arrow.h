// Columns in Arrow's memory layout, and their passage through Arrow's C data interface.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "number.h"

// The layout is fixed by Arrow's specification.
struct ArrowArray {
  int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

namespace logscan {

// One array. `values` holds fixed-width values or 64-bit offsets; `data` holds a string's bytes.
struct Column {
  enum class Layout { kFixed, kString, kList, kStruct };

  explicit Column(Layout layout) : layout(layout) {
    if (layout == Layout::kString || layout == Layout::kList) values.append_value(int64_t{0});
  }
  static Column integers() { return Column(Layout::kFixed); }
  static Column strings() { return Column(Layout::kString); }
  static Column string_lists() {
    Column column(Layout::kList);
    column.children.push_back(strings());
    return column;
  }
  // struct<d: double, i: decimal128(38, 0)>
  static Column numbers() {
    Column column(Layout::kStruct);
    column.children.emplace_back(Layout::kFixed);
    column.children.emplace_back(Layout::kFixed);
    return column;
  }

  LOGSCAN_INLINE void end_row(bool valid) {
    if (length % 8 == 0) validity.push_back(0);
    // No branch: this runs for every value, and the CPU cannot predict which are null.
    validity.back() = static_cast<char>(validity.back() | valid << (length % 8));
    nulls += !valid;
    ++length;
  }
  template <class T>
  LOGSCAN_INLINE void add(T value, bool valid = true) {
    values.append_value(value);
    end_row(valid);
  }
  // Ends the string whose bytes have been appended to `data`.
  LOGSCAN_INLINE void end_string(bool valid = true) { add(static_cast<int64_t>(data.size()), valid); }
  // Ends the list whose elements have been added to the child.
  void end_list(bool valid) { add(children[0].length, valid); }
  LOGSCAN_INLINE void add_number(const std::optional<Number>& number) {
    bool exact = number && number->integer;
    children[0].add(number ? number->real : 0.0, number.has_value());
    children[1].add(exact ? *number->integer : __int128{0}, exact);
    end_row(number.has_value());
  }

  size_t bytes() const {
    size_t total = values.size() + data.size();
    for (const Column& child : children) total += child.bytes();
    return total;
  }

  Layout layout;
  int64_t length = 0, nulls = 0;
  Buffer validity, values, data;
  std::vector<Column> children;
};

// Hands a column's memory to `out`, whose release callback frees it without needing Python.
inline void export_column(Column column, ArrowArray& out) {
  struct Owner {
    Column column;
    const void* buffers[3] = {};
    std::vector<ArrowArray> children = {};
    std::vector<ArrowArray*> child_pointers = {};
  };
  auto* owner = new Owner{std::move(column)};
  Column& owned = owner->column;
  owner->children.resize(owned.children.size());
  for (size_t i = 0; i < owned.children.size(); ++i) {
    export_column(std::move(owned.children[i]), owner->children[i]);
    owner->child_pointers.push_back(&owner->children[i]);
  }
  owner->buffers[0] = owned.nulls ? owned.validity.data() : nullptr;
  owner->buffers[1] = owned.values.data();
  owner->buffers[2] = owned.data.data();
  out = ArrowArray{};
  out.length = owned.length;
  out.null_count = owned.nulls;
  out.n_buffers = owned.layout == Column::Layout::kStruct ? 1 : owned.layout == Column::Layout::kString ? 3 : 2;
  out.buffers = owner->buffers;
  out.n_children = static_cast<int64_t>(owner->children.size());
  out.children = owner->child_pointers.data();
  out.private_data = owner;
  out.release = [](ArrowArray* array) {
    std::unique_ptr<Owner> released(static_cast<Owner*>(array->private_data));
    for (ArrowArray& child : released->children) {
      if (child.release) child.release(&child);
    }
    array->release = nullptr;
  };
}

LOGSCAN_INLINE bool is_valid_at(const ArrowArray& array, int64_t row) {
  const auto* validity = static_cast<const uint8_t*>(array.buffers[0]);
  row += array.offset;
  return !validity || (validity[row / 8] >> (row % 8) & 1);
}

template <class T>
LOGSCAN_INLINE T fixed_at(const ArrowArray& array, int64_t row) {
  return load_at<T>(static_cast<const char*>(array.buffers[1]) + sizeof(T) * (array.offset + row));
}

// A row of a large_string array, with no value for a null. The caller checks that the array has that row.
LOGSCAN_INLINE std::optional<string_view> string_at(const ArrowArray& array, int64_t row) {
  if (!is_valid_at(array, row)) return std::nullopt;
  const char* data = array.buffers[2] ? static_cast<const char*>(array.buffers[2]) : "";
  return between(data + fixed_at<int64_t>(array, row), data + fixed_at<int64_t>(array, row + 1));
}

// The same for an array of 64-bit integers.
inline std::optional<int64_t> integer_at(const ArrowArray& array, int64_t row) {
  if (!is_valid_at(array, row)) return std::nullopt;
  return fixed_at<int64_t>(array, row);
}

template <class Visit>
void for_each_string(const ArrowArray& array, Visit visit) {
  for (int64_t row = 0; row < array.length; ++row) visit(string_at(array, row));
}

}  // namespace logscan
