// What a group-by keeps of one column for each group. planner/folds.py has each fold's meaning in SQL.
#pragma once

#include <stdexcept>

#include "arrow.h"

namespace logscan {

enum class Fold { kRows, kCount, kSumOfIntegers, kSumOfFractions, kSum, kLeast, kGreatest, kLeastText, kGreatestText };

// Texts in cells of 16 bytes. A short one is in its cell, which spares a cache miss, and a long one is kept here.
class TextCells {
 public:
  static constexpr size_t kBytes = 16;

  LOGSCAN_INLINE void put(char* cell, string_view text) {
    cell[kBytes - 1] = static_cast<char>(std::min(text.size(), kBytes));
    if (text.size() < kBytes) {
      std::copy(text.begin(), text.end(), cell);
    } else {
      store_at(cell, long_texts_.size());
      long_texts_.append_value(text.size());
      long_texts_.append(text);
    }
  }

  LOGSCAN_INLINE string_view get(const char* cell) const {
    if (size_t size = byte(cell[kBytes - 1]); size < kBytes) return {cell, size};
    const char* kept = long_texts_.data() + load_at<size_t>(cell);
    return {kept + sizeof(size_t), load_at<size_t>(kept)};
  }

  size_t bytes() const { return long_texts_.size(); }

 private:
  Buffer long_texts_;
};

// One fold's place in each group's record, which starts as zeros. It has a value, and a byte to say that it is set.
class FoldCell {
 public:
  FoldCell(Fold fold, size_t start) : fold_(fold), start_(start), flag_(start + value_bytes()) {}

  size_t end() const { return is_count() ? flag_ : flag_ + 1; }
  // A number comes as two arrays, of its doubles and of its integers.
  size_t array_count() const { return fold_ == Fold::kRows ? 0 : is_sum() ? 2 : 1; }

  // Adds the rows from `first` on, each to its record.
  void add(const ArrowArray* arrays, int64_t first, char* const* records, int64_t count, TextCells& texts) const {
    auto each = [&](const ArrowArray& array, auto add_row) {
      for (int64_t i = 0; i < count; ++i) {
        if (is_valid_at(array, first + i)) add_row(records[i], first + i);
      }
    };
    switch (fold_) {
      case Fold::kRows:
        for (int64_t i = 0; i < count; ++i) add_one(records[i]);
        return;
      case Fold::kCount:
        return each(arrays[0], [&](char* record, int64_t) { add_one(record); });
      case Fold::kSumOfIntegers:
        return each(arrays[1], [&](char* record, int64_t row) { add_up(record, fixed_at<__int128>(arrays[1], row)); });
      case Fold::kSumOfFractions:
      case Fold::kSum:
        return each(arrays[0], [&](char* record, int64_t row) {
          if (fold_ == Fold::kSum || !is_valid_at(arrays[1], row)) add_up(record, fixed_at<double>(arrays[0], row));
        });
      case Fold::kLeast:
      case Fold::kGreatest:
        return each(arrays[0], [&](char* record, int64_t row) { offer(record, fixed_at<int64_t>(arrays[0], row)); });
      case Fold::kLeastText:
      case Fold::kGreatestText:
        return each(arrays[0], [&](char* record, int64_t row) { offer(record, *string_at(arrays[0], row), texts); });
    }
  }

  Column empty_column() const { return is_text() ? Column::strings() : Column(Column::Layout::kFixed); }

  LOGSCAN_INLINE void append_to(Column& column, const char* record, const TextCells& texts) const {
    bool is_set = is_count() || record[flag_];
    if (is_text()) {
      column.data.append(texts.get(record + start_ + sizeof(double)));
      column.end_string(is_set);
    } else if (fold_ == Fold::kSumOfIntegers) {
      column.add(load_at<__int128>(record + start_), is_set);
    } else {
      column.add(load_at<int64_t>(record + start_), is_set);
    }
  }

 private:
  static constexpr double kNoNumber = HUGE_VAL;

  bool is_count() const { return fold_ == Fold::kRows || fold_ == Fold::kCount; }
  bool is_sum() const { return fold_ == Fold::kSumOfIntegers || fold_ == Fold::kSumOfFractions || fold_ == Fold::kSum; }
  bool is_text() const { return fold_ == Fold::kLeastText || fold_ == Fold::kGreatestText; }
  bool descends() const { return fold_ == Fold::kGreatest || fold_ == Fold::kGreatestText; }
  size_t value_bytes() const {
    if (is_text()) return sizeof(double) + TextCells::kBytes;
    return fold_ == Fold::kSumOfIntegers ? sizeof(__int128) : sizeof(int64_t);
  }

  LOGSCAN_INLINE void add_one(char* record) const { store_at(record + start_, load_at<int64_t>(record + start_) + 1); }

  template <class T>
  LOGSCAN_INLINE void add_up(char* record, T value) const {
    store_at<T>(record + start_, load_at<T>(record + start_) + value);
    record[flag_] = 1;
  }

  LOGSCAN_INLINE void offer(char* record, int64_t value) const {
    int64_t kept = record[flag_] ? load_at<int64_t>(record + start_) : value;
    store_at(record + start_, descends() ? std::max(kept, value) : std::min(kept, value));
    record[flag_] = 1;
  }

  // Keeps the first text by `spelling_order` in schema_infer/ordering.py: numbers by value, and then the rest.
  LOGSCAN_INLINE void offer(char* record, string_view text, TextCells& texts) const {
    std::optional<Number> number = parse_number(text);
    double rank = !number ? kNoNumber : descends() ? -number->real : number->real;
    char* cell = record + start_ + sizeof rank;
    if (record[flag_]) {
      double kept = load_at<double>(record + start_);
      if (rank > kept || (rank == kept && !wins_tie(text, number, texts.get(cell)))) return;
    }
    store_at(record + start_, rank);
    texts.put(cell, text);
    record[flag_] = 1;
  }

  // An integer comes before a fraction that has the same double.
  LOGSCAN_INLINE bool wins_tie(string_view text, const std::optional<Number>& number, string_view other) const {
    if (equal_short(text, other)) return false;
    if (number) {
      std::optional<__int128> own = number->integer, others = parse_any_number(other)->integer;
      if (own != others) return own && others ? (*own > *others) == descends() : own.has_value();
    }
    return (text > other) == descends();
  }

  Fold fold_;
  size_t start_, flag_;
};

}  // namespace logscan
