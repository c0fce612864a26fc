// Cuts a stream of windows into lines. Only a line that spans windows is copied.
#pragma once

#include <utility>
#include <vector>

#include "formats/colours.h"

namespace logscan {

// The sink has begin_window(text), then line(text, position) or blank_line() for each line in that text. A line with
// an ESC or a NUL goes to coded_line(text, position), if it has codes. Those that JSON has escaped are the sink's to
// find.
class LineFramer {
 public:
  explicit LineFramer(size_t max_line) : max_line_(max_line) {}

  template <class Sink>
  void feed(string_view window, Sink& sink) {
    const char *p = window.data(), *end = end_of(window);
    auto position = [&](const char* at) { return fed_ + (at - window.data()); };
    if (carrying_) {
      const char* newline = find_newline(p, end);
      carry(between(p, newline));
      if (newline != end) emit_carried(sink);
      p = newline == end ? end : newline + 1;
    }
    sink.begin_window(window);
    // The search for a line's end stops at whatever could start a code, so most lines need no second look.
    auto is_notable = [](auto load, const char* at) { return (load(at) | '\x1B') == '\x1B'; };
    while (true) {
      const char *notable = find_far(p, end, is_notable), *newline = notable;
      if (notable != end && *notable != '\n') newline = find_newline(notable, end);
      if (newline == end) break;
      emit(between(p, newline), position(p), notable != newline, sink);
      p = newline + 1;
    }
    if (p != end) {
      carrying_ = true;
      carried_from_ = position(p);
      carry(between(p, end));
    }
    fed_ += static_cast<int64_t>(window.size());
  }

  // The start of a line whose end has not come, and its position.
  string_view partial_line() const { return carried_; }
  int64_t line_position() const { return carrying_ ? carried_from_ : fed_; }

  // Passes over whole lines that the caller has dealt with. No line may be partly fed.
  bool is_between_lines() const { return !carrying_; }
  void skip(size_t bytes) { fed_ += static_cast<int64_t>(bytes); }

  // Acts as if a line break came here.
  template <class Sink>
  void end_line(Sink& sink) {
    if (carrying_) emit_carried(sink);
  }

  // Ends the stream, and returns the positions of the lines that were too long. A cut stream's last line is dropped.
  template <class Sink>
  std::vector<int64_t> finish(bool cut, Sink& sink) {
    if (!cut) end_line(sink);
    drop_carried();
    fed_ = 0;
    return std::exchange(oversized_, {});
  }

 private:
  static constexpr size_t kKeptCapacity = 1 << 20;
  // A hole can be longer than any line, so only this much of one stays at a line's start.
  static constexpr size_t kKeptNuls = 4096;
  static constexpr size_t kLeastHole = 8;

  static size_t leading_nuls(string_view text) { return skip_nuls(text.data(), end_of(text)) - text.data(); }

  void carry(string_view piece) {
    if (skipping_) return;
    if (carried_.size() <= kKeptNuls && leading_nuls(carried_) == carried_.size()) {
      size_t nuls = carried_.size() + leading_nuls(piece), dropped = nuls - std::min(nuls, kKeptNuls);
      piece.remove_prefix(dropped);
      dropped_nuls_ += dropped;
    }
    if (carried_.size() + piece.size() <= max_line_) {
      carried_.append(piece);
    } else {
      oversized_.push_back(carried_from_);
      drop_carried();
      carrying_ = skipping_ = true;
    }
  }

  template <class Sink>
  void emit_carried(Sink& sink) {
    sink.begin_window(carried_);
    emit(carried_, carried_from_, true, sink);
    drop_carried();
  }

  void drop_carried() {
    if (carried_.size() > kKeptCapacity) carried_ = Buffer();
    carried_.truncate(0);
    dropped_nuls_ = 0;
    carrying_ = skipping_ = false;
  }

  template <class Sink>
  LOGSCAN_INLINE void emit(string_view line, int64_t position, bool may_have_codes, Sink& sink) {
    const char* start = line.data();
    if (may_have_codes && leading_nuls(line) > kKeptNuls) line.remove_prefix(leading_nuls(line) - kKeptNuls);
    if (line.size() > max_line_) return oversized_.push_back(position);
    // Files joined end to end have a byte order mark in the middle, so any line may start with one.
    if (line.size() >= 3 && std::memcmp(line.data(), "\xEF\xBB\xBF", 3) == 0) line.remove_prefix(3);
    while (!line.empty() && line.back() == '\r') line.remove_suffix(1);
    if (skip_space(line.data(), end_of(line)) == end_of(line)) {
      sink.blank_line();
    } else if (may_have_codes && has_codes(line)) {
      emit_coded(line, position, position + static_cast<int64_t>(dropped_nuls_) + (line.data() - start), sink);
    } else {
      sink.line(line, position);
    }
  }

  // A crash leaves half a line, a hole and then a new line, which is known by starting as the first did.
  template <class Sink>
  void emit_coded(string_view line, int64_t position, int64_t text_position, Sink& sink) {
    const char *first = line.data(), *piece = first, *end = end_of(line), *p = skip_nuls(first, end);
    string_view opening = between(p, end).substr(0, 2);
    while ((p = std::find(p, end, '\0')) < end) {
      const char* hole = p;
      p = skip_nuls(p, end);
      if (static_cast<size_t>(p - hole) < kLeastHole || between(p, end).substr(0, 2) != opening) continue;
      sink.coded_line(between(piece, p), position);
      piece = p;
      position = text_position + (p - first);
    }
    if (string_view rest = between(piece, end); piece == first || has_codes(rest)) {
      sink.coded_line(rest, position);
    } else {
      sink.line(rest, position);
    }
  }

  size_t max_line_, dropped_nuls_ = 0;
  int64_t fed_ = 0, carried_from_ = 0;
  Buffer carried_;  // which can grow with no second copy in memory
  bool carrying_ = false, skipping_ = false;
  std::vector<int64_t> oversized_;
};

}  // namespace logscan
