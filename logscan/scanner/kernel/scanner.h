// Raw bytes in, columns out: frames lines, applies the byte filter and extracts fields while the bytes are in cache.
#pragma once

#include "arrow.h"
#include "byte_filter.h"
#include "documents.h"
#include "event_time.h"
#include "framer.h"

namespace logscan {

enum class Form { kText, kNumber, kMember, kLine, kWords, kTime, kNanos, kSource, kBlock, kPosition };

// The name matters only to the text, number and member forms.
using ColumnSpec = std::pair<Form, FieldName>;

// Builds the requested columns, a row for each event.
class Extractor {
 public:
  explicit Extractor(const std::vector<ColumnSpec>& specs, const std::optional<TimeSpec>& time = {}) {
    for (const auto& [form, name] : specs) {
      outputs_.push_back({form, is_named(form) ? finder_.add(name) : 0, empty_column(form)});
    }
    if (time) time_.emplace(*time, finder_);
  }

  // No event of the block is later than `latest`, which gives a year to times that have none.
  void set_block(int64_t number, std::string source, int64_t latest) {
    block_ = number, source_ = std::move(source);
    if (time_) time_->parser().set_latest(latest);
  }

  void add(string_view event, int64_t position) {
    finder_.find(event);
    std::optional<Instant> time;
    if (time_) {
      untimed_ += !(time = time_->of(event, finder_));
      if (time_->has_range() && !(time && time_->in_range(*time))) return;
    }
    for (Output& output : outputs_) {
      Column& column = output.column;
      switch (output.form) {
        case Form::kText: {
          const auto& field = finder_.fields()[output.field];
          if (field.present()) field.value.append_to(column.data);
          column.end_string(field.present());
          break;
        }
        case Form::kNumber: {
          const auto& field = finder_.fields()[output.field];
          std::optional<Number> number;
          if (field.present()) {
            number = parse_number(field.value.escaped ? field.value.text(scratch_) : field.value.raw);
            output.not_numbers += !number;
          }
          column.add_number(number);
          break;
        }
        case Form::kMember: {
          const auto& field = finder_.fields()[output.field];
          if (field.present())
            field.value.append_json_to(column.data.append("{\"\":"), scratch_), column.data.append("}");
          column.end_string(field.present());
          break;
        }
        case Form::kWords:
          append_words(column.data, event, scratch_), column.end_string();
          break;
        case Form::kTime:
          column.add(time ? time->seconds : 0, time.has_value());
          break;
        case Form::kNanos:
          column.add(time ? time->nanos : 0, time.has_value());
          break;
        case Form::kLine:
          append_repaired(column.data, event), column.end_string();
          break;
        case Form::kSource:
          column.data.append(source_), column.end_string();
          break;
        case Form::kBlock:
          column.add(block_);
          break;
        case Form::kPosition:
          column.add(position);
          break;
      }
    }
    ++rows_;
  }

  int64_t rows() const { return rows_; }

  int64_t take_untimed_count() { return std::exchange(untimed_, 0); }

  size_t bytes() const {
    size_t total = 0;
    for (const Output& output : outputs_) total += output.column.bytes();
    return total;
  }

  // The rows so far, as a struct with a child for each column.
  Column take() {
    Column batch(Column::Layout::kStruct);
    for (Output& output : outputs_) batch.children.push_back(std::exchange(output.column, empty_column(output.form)));
    batch.length = std::exchange(rows_, 0);
    return batch;
  }

  // For each column: the spellings of its name that were met, and its values that were not numbers since last asked.
  std::vector<std::pair<std::set<std::string>, int64_t>> take_observations() {
    std::vector<std::pair<std::set<std::string>, int64_t>> observations;
    for (Output& output : outputs_) {
      auto& spellings = observations.emplace_back(std::set<std::string>(), std::exchange(output.not_numbers, 0)).first;
      if (!is_named(output.form)) continue;
      const auto& field = finder_.fields()[output.field];
      spellings = field.other_spellings;
      if (field.seen_exact) spellings.insert(field.name);
    }
    return observations;
  }

 private:
  struct Output {
    Form form;
    size_t field;
    Column column;
    int64_t not_numbers = 0;
  };

  static bool is_named(Form form) { return form == Form::kText || form == Form::kNumber || form == Form::kMember; }

  static Column empty_column(Form form) {
    if (form == Form::kNumber) return Column::numbers();
    bool is_integer = form == Form::kTime || form == Form::kNanos || form == Form::kBlock || form == Form::kPosition;
    return is_integer ? Column::integers() : Column::strings();
  }

  FieldFinder finder_;
  std::optional<EventTime> time_;
  std::vector<Output> outputs_;
  int64_t rows_ = 0, untimed_ = 0, block_ = 0;
  std::string source_;
  Buffer scratch_;
};

class Scanner : public Extractor {
 public:
  Scanner(const std::vector<ColumnSpec>& specs, const Clauses& clauses, size_t max_event,
          const std::optional<TimeSpec>& time = {})
      : Extractor(specs, time), filter_(clauses), framer_(max_event) {}

  // The filter makes several passes, so the bytes go through it in pieces that stay in the first-level cache.
  void feed(string_view window) {
    for (const char *p = window.data(), *end = end_of(window); p < end;) {
      const char* newline = end - p > kPieceBytes ? find_newline(p + kPieceBytes, end) : end;
      string_view piece = between(p, newline == end ? end : newline + 1);
      framer_.feed(piece, *this);
      p = end_of(piece);
    }
  }
  std::vector<int64_t> finish(bool cut) { return framer_.finish(cut, *this); }
  int64_t take_event_count() { return std::exchange(events_, 0); }

 private:
  friend class LineFramer;
  static constexpr ptrdiff_t kPieceBytes = 16 * 1024;

  void begin_window(string_view window) { filter_.begin_window(window); }

  LOGSCAN_INLINE void line(string_view event, int64_t position) {
    ++events_;
    if (filter_.passes(event.data(), end_of(event))) add(event, position);
  }

  ByteFilter filter_;
  LineFramer framer_;
  int64_t events_ = 0;
};

}  // namespace logscan
