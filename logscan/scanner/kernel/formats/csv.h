// CSV and TSV. The header is the first record after any title lines, unless the spec names the columns. A row that is
// not as wide as the header has no fields, since they could be shifted.
#pragma once

#include "formats/cells.h"
#include "formats/columns.h"
#include "formats/delimited.h"

namespace logscan {

class Csv : public LineFormat {
 public:
  // The spec's delimiter is followed by a space if the cells are padded, and by a backslash if the file escapes so.
  // A quote there says that it is known not to.
  Csv(const FormatSpec& spec, Sink& sink, size_t max_event)
      : LineFormat(sink, max_event),
        delimiter_(spec.delimiter[0]),
        to_skip_(spec.skipped_lines),
        width_(spec.columns.size()),
        cells_(delimiter_),
        columns_(sink) {
    if (spec.delimiter.find(' ', 1) != std::string::npos) cells_.set_padded();
    if (spec.delimiter.find('\\', 1) != std::string::npos) std::swap(usual_, other_);
    if (spec.delimiter.find('"', 1) != std::string::npos) other_ = usual_;
    columns_.set_names(spec.columns, "");
  }

  void line(string_view text, int64_t position) override {
    if (to_skip_ > 0) {
      --to_skip_;
      return;
    }
    if (is_in_quotes()) {
      QuoteState state = cells_.state_after(text, true, usual_);
      if (state != QuoteState::kBroken) {
        pending_.push_back('\n');
        hold(text, position);
        if (state == QuoteState::kInside && pending_.size() <= std::min(kMaxQuotedBytes, max_event_)) return;
        if (state == QuoteState::kOutside && is_one_record()) {
          record(pending_, lines_[0].position);
          return forget_pending();
        }
        lines_.pop_back();
      }
      give_up_quote();
    } else {
      sink_.may_start_at(position);
    }
    if (opens_quote(text)) return hold(text, position);
    record(text, position);
  }

  void blank_line() override {
    if (is_in_quotes()) pending_.push_back('\n');
  }

 private:
  static constexpr size_t kMaxQuotedBytes = 16 << 20;

  // One of the lines in `pending_`.
  struct Line {
    size_t start, size;
    int64_t position;
  };

  bool is_in_quotes() const { return !lines_.empty(); }
  string_view text_of(const Line& line) const { return string_view(pending_).substr(line.start, line.size); }

  void hold(string_view text, int64_t position) {
    lines_.push_back({pending_.size(), text.size(), position});
    pending_.append(text);
  }

  void forget_pending() {
    pending_.truncate(0);
    lines_.clear();
  }

  void flush(bool cut) override {
    if (!cut) give_up_quote();
  }

  Unended held(string_view partial, int64_t position) const override {
    int64_t start = is_in_quotes() ? lines_[0].position : position;
    if (cells_.state_after(partial, is_in_quotes(), usual_) == QuoteState::kInside) return {start, Ending::kOpen};
    return {start, is_in_quotes() ? Ending::kNoLineEnd : Ending::kWhole};
  }

  bool opens_quote(string_view text) {
    if (cells_.state_after(text, false, usual_) != QuoteState::kInside) return false;
    return other_ == usual_ || text.find('\\') == string_view::npos || !(cells_.split(text, other_) && has_width());
  }

  // Two stray quotes can pair up. Then each line between them is a whole row, which is rare of a real cell's lines.
  bool is_one_record() {
    if (!columns_.size()) return true;
    if (!split(pending_)) return false;
    auto is_row = [&](const Line& line) {
      cells_.split(text_of(line), usual_);
      return has_width();
    };
    auto is_numbered = [&](const Line& line) { return is_digit(text_of(line)[0]); };
    if (width_ < 2 || !std::all_of(lines_.begin(), lines_.end(), is_row)) return true;
    return delimiter_ != '\t' && !std::all_of(lines_.begin(), lines_.end(), is_numbered);
  }

  // The quote was an ordinary character, and must not swallow the records after it.
  void give_up_quote() {
    for (const Line& line : lines_) record(text_of(line), line.position);
    forget_pending();
  }

  bool has_width() const {
    size_t size = cells_.size();
    return size >= columns_.size() && (size <= width_ || (size <= padded_width_ && cells_.filled() <= width_));
  }

  // Splits a row in the first way that makes it as wide as the header, if any does.
  bool split(string_view text) {
    if (cells_.split(text, usual_) && has_width()) return true;
    if (text.find('\\') != string_view::npos && cells_.split(text, other_) && has_width()) return true;
    cells_.split(text, usual_);
    if (has_width() || delimiter_ != '\t') return has_width();
    // Most writers of tabs quote nothing.
    cells_.split(text, Quoting::kNone);
    return has_width();
  }

  void record(string_view text, int64_t position) {
    // Spreadsheets write an empty row as its delimiters, and files joined end to end repeat their header.
    auto is_filler = [&](char c) { return c == delimiter_ || c == ' '; };
    if (std::all_of(text.begin(), text.end(), is_filler) || text == header_) return;
    if (!columns_.size()) return read_header(text);
    if (!padded_width_) {
      cells_.split(text, usual_);
      padded_width_ = cells_.filled() <= width_ ? cells_.size() : width_;
    }
    if (text.find('\\') != string_view::npos) {
      sink_.count(text, position);  // without its escapes, a value is no piece of the text
    } else if (!sink_.admits(text, position)) {
      return;
    }
    bool is_json = opens_object(text) && text.back() == '}' && columns_.size() > 1;
    bool fits = !is_json && split(text);
    out_.begin();
    if (!fits) {
      // One column cannot be shifted, and a comma before a space is a name's or a sentence's.
      if (width_ > 1 || text.find(", ") == string_view::npos) return sink_.accept_misfit(text, position);
      columns_.add(out_, 0, {Kind::kString, false, text});
    }
    for (size_t index = 0; fits && index < std::min(cells_.size(), columns_.needed()); ++index) {
      string_view value = cells_.text(index);
      if (index < columns_.size() || !value.empty()) columns_.add(out_, index, {Kind::kString, false, value});
    }
    sink_.accept({text, out_.end(), position, {}, false});
  }

  void read_header(string_view text) {
    header_ = text;
    bool has_space = text.find(std::string{delimiter_, ' '}) != string_view::npos ||
                     text.find(std::string{' ', delimiter_}) != string_view::npos;
    if (has_space && text.find('"') == string_view::npos) cells_.set_padded();
    cells_.split(text, usual_);
    width_ = cells_.size();
    std::vector<std::string> names;
    for (size_t index = 0; index < width_; ++index) names.emplace_back(trimmed(cells_.text(index)));
    while (names.size() > 1 && names.back().empty()) names.pop_back();
    columns_.set_names(names, "");
  }

  char delimiter_;
  Quoting usual_ = Quoting::kDoubled, other_ = Quoting::kBackslash;
  std::string header_;
  int64_t to_skip_;
  size_t width_;             // the header's, with any empty cells at its end
  size_t padded_width_ = 0;  // the first row's, if it is wider only by empty cells: some writers end every row so
  Cells cells_;
  Columns columns_;
  Buffer pending_;  // the lines since a quote opened
  std::vector<Line> lines_;
  ObjectBuilder out_;
};

}  // namespace logscan
