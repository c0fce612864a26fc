// The readers' half of a group-by. A reader keeps its groups across batches, so the coordinator gets each about once.
//
// Decompression empties the CPU's cache between batches, so the cost is in misses. Each group is therefore one record,
// its key and then its folds, and a few rows' slots and records are asked for before any is needed.
#pragma once

#include "functions/folds.h"
#include "hash.h"

namespace logscan {

class Groups {
 public:
  // A key that is not text is a 64-bit integer.
  Groups(std::vector<bool> are_texts, const std::vector<Fold>& folds) : are_texts_(are_texts.begin(), are_texts.end()) {
    for (Fold fold : folds) record_bytes_ = cells_.emplace_back(fold, record_bytes_).end();
  }

  // Unless they `may_meet`, each row is a group of its own, which is quicker where keys hardly repeat.
  void add(int64_t rows, const std::vector<ArrowArray>& keys, const std::vector<std::vector<ArrowArray>>& operands,
           bool may_meet) {
    check(keys, are_texts_.size(), rows);
    for (size_t i = 0; i < cells_.size(); ++i) check(operands.at(i), cells_[i].array_count(), rows);
    for (int64_t first = 0; first < rows; first += kRowsAhead) {
      int64_t count = std::min(rows - first, kRowsAhead);
      char* records[kRowsAhead];
      make_room();
      spell(keys, first, count);
      if (may_meet) {
        look_up(records, count);
      } else {
        for (int64_t i = 0; i < count; ++i) records[i] = new_record(spelling(i));
      }
      for (size_t i = 0; i < cells_.size(); ++i) cells_[i].add(operands[i].data(), first, records, count, texts_);
    }
  }

  size_t size() const { return size_; }
  size_t bytes() const { return size_ * (record_bytes_ + 2 * sizeof(Slot)) + texts_.bytes(); }

  // The groups so far, as a struct of the keys and then the folds.
  Column take() {
    Column batch(Column::Layout::kStruct);
    std::vector<Column>& columns = batch.children;
    for (bool is_text : are_texts_) columns.push_back(is_text ? Column::strings() : Column::integers());
    for (const FoldCell& cell : cells_) columns.push_back(cell.empty_column());
    for (size_t group = 0; group < size_; ++group) {
      const char* record = record_of(group);
      append_keys(columns, texts_.get(record));
      for (size_t i = 0; i < cells_.size(); ++i) cells_[i].append_to(columns[are_texts_.size() + i], record, texts_);
    }
    batch.length = std::exchange(size_, 0);
    pages_.clear();
    slots_ = std::vector<Slot>(kLeastSlots);
    slots_used_ = 0;
    texts_ = {};
    return batch;
  }

 private:
  static constexpr int64_t kRowsAhead = 64;
  static constexpr size_t kLeastSlots = 512, kPageRecords = 1024;
  // Text is UTF-8, so it has neither.
  static constexpr char kNull = '\xFE', kEdge = '\xFF';

  struct Slot {
    uint32_t hash = 0, group = 0;  // the group's number plus one
  };

  static void check(const std::vector<ArrowArray>& arrays, size_t count, int64_t rows) {
    auto is_misfit = [&](const ArrowArray& array) { return array.length != rows; };
    if (arrays.size() != count || std::any_of(arrays.begin(), arrays.end(), is_misfit)) {
      throw std::invalid_argument("a group-by has the wrong columns");
    }
  }

  char* record_of(size_t group) const { return pages_[group / kPageRecords].get() + group % kPageRecords * record_bytes_; }
  string_view spelling(int64_t i) const { return between(spelt_.data() + ends_[i], spelt_.data() + ends_[i + 1]); }

  // Gives each row bytes that only rows with the same keys have.
  void spell(const std::vector<ArrowArray>& keys, int64_t first, int64_t count) {
    spelt_.truncate(0);
    for (int64_t row = first; row < first + count; ++row) {
      for (size_t i = 0; i < keys.size(); ++i) {
        if (!is_valid_at(keys[i], row)) {
          spelt_.push_back(kNull);
        } else if (are_texts_[i]) {
          spelt_.append(*string_at(keys[i], row)).push_back(kEdge);
        } else {
          spelt_.push_back(kEdge);
          spelt_.append_value(fixed_at<int64_t>(keys[i], row));
        }
      }
      ends_[row - first + 1] = spelt_.size();
    }
  }

  void append_keys(std::vector<Column>& columns, string_view spelt) const {
    for (size_t i = 0; i < are_texts_.size(); ++i) {
      bool is_valid = spelt[0] != kNull;
      size_t size = !is_valid ? 0 : are_texts_[i] ? spelt.find(kEdge) : sizeof(int64_t);
      if (are_texts_[i]) {
        columns[i].data.append(spelt.substr(0, size));
        columns[i].end_string(is_valid);
      } else {
        columns[i].add(is_valid ? load_at<int64_t>(spelt.data() + 1) : 0, is_valid);
      }
      spelt.remove_prefix(size + 1);
    }
  }

  void look_up(char** records, int64_t count) {
    size_t mask = slots_.size() - 1, places[kRowsAhead];
    uint32_t hashes[kRowsAhead];
    auto next_candidate = [&](size_t at, uint32_t hash) {
      while (slots_[at].group && slots_[at].hash != hash) at = (at + 1) & mask;
      return at;
    };
    for (int64_t i = 0; i < count; ++i) {
      hashes[i] = static_cast<uint32_t>(seeded_hash(spelling(i), seed_));
      __builtin_prefetch(&slots_[hashes[i] & mask]);
    }
    for (int64_t i = 0; i < count; ++i) {
      places[i] = next_candidate(hashes[i] & mask, hashes[i]);
      if (uint32_t group = slots_[places[i]].group) {
        __builtin_prefetch(record_of(group - 1));
        __builtin_prefetch(record_of(group - 1) + record_bytes_ - 1);
      }
    }
    for (int64_t i = 0; i < count; ++i) {
      for (size_t at = places[i];; at = next_candidate((at + 1) & mask, hashes[i])) {
        Slot& slot = slots_[at];
        if (!slot.group) {
          records[i] = new_record(spelling(i));
          slot = {hashes[i], static_cast<uint32_t>(size_)};
          ++slots_used_;
          break;
        }
        records[i] = record_of(slot.group - 1);
        if (equal_short(texts_.get(records[i]), spelling(i))) break;
      }
    }
  }

  char* new_record(string_view key) {
    if (size_ % kPageRecords == 0) pages_.push_back(std::make_unique<char[]>(kPageRecords * record_bytes_));
    char* record = record_of(size_++);
    texts_.put(record, key);
    return record;
  }

  void make_room() {
    if (2 * (slots_used_ + kRowsAhead) <= slots_.size()) return;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (!slot.group) continue;
      size_t at = slot.hash & (slots_.size() - 1);
      while (slots_[at].group) at = (at + 1) & (slots_.size() - 1);
      slots_[at] = slot;
    }
  }

  std::vector<char> are_texts_;
  std::vector<FoldCell> cells_;
  size_t record_bytes_ = TextCells::kBytes, size_ = 0, slots_used_ = 0;
  std::vector<std::unique_ptr<char[]>> pages_;
  std::vector<Slot> slots_ = std::vector<Slot>(kLeastSlots);
  TextCells texts_;
  uint64_t seed_ = seed_for(this);
  Buffer spelt_;
  size_t ends_[kRowsAhead + 1] = {};
};

}  // namespace logscan
