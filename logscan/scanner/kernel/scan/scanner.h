// Raw bytes in, columns out: frames events, applies the byte filter and extracts fields while the bytes are in cache.
#pragma once

#include <stdexcept>

#include "formats/readers.h"
#include "scan/byte_filter.h"
#include "scan/event_sample.h"
#include "scan/extractor.h"
#include "scan/misfits.h"
#include "scan/neighbours.h"

namespace logscan {

// One object's part in a scan.
struct BlockSpec {
  int64_t number = 0;
  std::string source;
  int64_t latest = 0;  // no event is later, which gives a year to times that have none
  FormatSpec format;
  std::vector<std::pair<std::string, std::string>> folder_fields;
  bool is_filtered = true;
  int64_t offset = 0;  // of a range or a part of a row block, among the raw bytes of its object
};

// Reads blocks one after another: `begin`, `feed` for each window, then `finish`. It keeps no pointer into a window.
class Scanner final : public Extractor, private Sink {
 public:
  Scanner(const std::vector<ColumnSpec>& specs, const Clauses& clauses, size_t max_event, const TimeSpec& time)
      : Extractor(specs, time),
        filter_(clauses),
        copy_filter_(clauses),
        has_filter_(!clauses.empty()),
        max_event_(max_event),
        lines_(max_event) {}

  // Gives the terms form its terms. If `is_required`, events that have none of them may be left out.
  void set_terms(const std::shared_ptr<const AnchoredTerms>& terms, bool is_required) {
    terms_ = terms;
    if (!is_required) return;
    filter_.require_terms(terms);
    copy_filter_.require_terms(terms);
    has_filter_ = true;
  }

  void begin(const BlockSpec& block) {
    set_block(block.number, block.source, block.latest, block.folder_fields);
    is_filtered_ = has_filter_ && block.is_filtered;
    coded_.clear();
    spec_ = block.format;
    format_ = new_format(spec_, time_parser(), *this, max_event_);
    has_records_ = block.format.reader == "records";
    offset_ = block.offset;
    const std::string& reader = block.format.reader;
    misfits_.begin_block(offset_, reader == "access" || reader == "headed" || reader == "csv");
    is_part_ = has_records_ || reader == "rows";
    neighbours_.begin_block(is_part_);
    rereader_.reset();
    defers_fields_ = neighbours_.is_on() && Rereader::can_read(spec_);
  }

  // From now on, so many events before and after each candidate become rows too. A candidate is an event that passes
  // the byte filter, the time range and the selection. No times can be learnt meanwhile.
  void keep_neighbours(size_t before, int64_t after, bool has_words) {
    neighbours_.set_reach(before, after);
    has_neighbours_words_ = has_words;
  }

  // The next row's. Two rows' serials differ by one only if no event lies between them.
  int64_t serial() const { return serial_; }
  void set_serial(int64_t serial) { serial_ = serial; }

  bool has_passed_selection() const { return Extractor::has_passed_selection() && !neighbours_.is_owed(); }

  // The filter makes several passes, so the bytes go through it in pieces that stay in the first-level cache.
  void feed(string_view window) {
    if (format_) misfits_.begin_window(window);
    for (const char *p = window.data(), *end = end_of(window); p < end;) {
      if (may_skip_lines()) p = skip_lines(p, end);
      const char* newline = end - p > kPieceBytes ? find_newline(p + kPieceBytes, end) : end;
      string_view piece = between(p, newline == end ? end : newline + 1);
      if (format_) {
        feed_format(piece);
      } else {
        lines_.feed(piece, *this);
      }
      p = end_of(piece);
    }
    if (format_) misfits_.end_window();
  }

  Damage finish(bool cut) {
    std::unique_ptr<Format> finished = std::move(format_);
    Damage damage = finished ? finished->finish(cut) : Damage{lines_.finish(cut, *this)};
    if (is_part_) release_neighbours();  // The next part may start with a candidate.
    return damage;
  }

  // The calls for following a log, as Format describes them. Positions are among the object's raw bytes.
  Unended unended() const {
    Unended found =
        format_ ? format_->unended() : Unended{lines_.line_position(), ending_of_line(lines_.partial_line())};
    return {found.position + offset_, found.ending};
  }
  void pause() {
    if (format_) return format_->pause();
    if (ending_of_line(lines_.partial_line()) == Ending::kWhole) lines_.end_line(*this);
  }
  void end_event() {
    if (format_) {
      format_->end_event();
    } else {
      lines_.end_line(*this);
    }
  }
  void forget_unended() {
    if (format_) format_->forget_unended();
  }

  // From now on, the events from position `start` on are counted and sampled, whatever the byte filter says.
  void begin_sample(int64_t start, std::vector<uint32_t> sought) {
    sample_start_ = start;
    sample_.emplace(std::move(sought));
  }
  auto take_sample() { return sample_.value().take(); }

  int64_t take_event_count() { return std::exchange(events_, 0); }
  int64_t take_misfit_count() { return misfits_.take_count(); }
  std::optional<Misfits::Place> first_misfit() const { return misfits_.first(); }

 private:
  friend class LineFramer;
  using Stage = Neighbours::Stage;
  static constexpr ptrdiff_t kPieceBytes = 16 * 1024;
  static constexpr int kPiecesAfterCommonHits = 8;

  // Whether a line that the filter turns away needs only to be counted.
  bool may_skip_lines() const {
    return !format_ && is_filtered_ && !spans_.is_on() && !neighbours_.is_on() && !sample_ && lines_.is_between_lines();
  }

  // Passes over such lines without framing them, and gives the start of the next. Where that gains little, it rests.
  const char* skip_lines(const char* p, const char* end) {
    if (pieces_to_rest_ > 0) {
      --pieces_to_rest_;
      return p;
    }
    const char* first = p;
    for (ptrdiff_t skipped = kPieceBytes; skipped > kPieceBytes / 2; p += skipped) {
      filter_.begin_window(between(p, p + std::min(end - p, kPieceBytes)));
      CountedLines lines = filter_.skip_lines(p, max_event_);
      events_ += lines.count;
      skipped = lines.end - p;
    }
    lines_.skip(p - first);
    if (p - first < kPieceBytes / 8) pieces_to_rest_ = kPiecesAfterCommonHits;
    return p;
  }

  void feed_format(string_view piece) {
    if (is_filtered_) filter_.begin_window(piece);
    unfiltered_ = piece;
    format_->feed(piece);
    unfiltered_ = {};
  }

  // Text that is still in the window shares one search of it. A format's copy needs its own.
  LOGSCAN_INLINE bool passes(string_view raw) {
    std::less_equal<const char*> is_by;
    if (is_by(unfiltered_.data(), raw.data()) && is_by(end_of(raw), end_of(unfiltered_))) {
      unfiltered_ = between(end_of(raw), end_of(unfiltered_));
      return filter_.passes(raw.data(), end_of(raw));
    }
    copy_filter_.begin_window(raw);
    return copy_filter_.passes(raw.data(), end_of(raw));
  }

  void begin_window(string_view window) {
    filter_.begin_window(window);
    window_end_ = end_of(window);
    next_joint_ = next_escaped_esc_ = nullptr;
  }

  // Where every line's codes matter, one search of the window is quicker than the extractor's of each line.
  LOGSCAN_INLINE bool may_have_escaped_codes(string_view text) {
    if (has_records_) return false;
    if (is_filtered_ || !reads_whole_lines()) return true;
    const char* last = end_of(text) - 1;
    if (!next_escaped_esc_ || next_escaped_esc_ < text.data()) {
      next_escaped_esc_ = find_far(text.data(), window_end_ - 1, may_end_escaped_esc);
    }
    return next_escaped_esc_ < last;
  }

  // A shipper that forgets a newline leaves objects back to back, in any line of a file. Unless most lines are turned
  // away, the search for that runs on through the window, which spares it a ragged end for each line.
  LOGSCAN_INLINE bool may_have_joint(string_view text) {
    auto joint = [](auto load, const char* at) {
      return (load(at) == '}') & ((load(at + 1) == '{') | (load(at + 1) == ' '));
    };
    const char* last = end_of(text) - 1;
    if (!next_joint_ || next_joint_ < text.data())
      next_joint_ = find_far(text.data(), is_filtered_ ? last : window_end_ - 1, joint);
    return next_joint_ < last;
  }

  void blank_line() {}

  LOGSCAN_INLINE void line(string_view text, int64_t position) {
    position += offset_;
    spans_.may_start_at(position);
    if (is_filtered_ && !filter_.passes(text.data(), end_of(text))) {
      ++events_;
      sample(text, position);
      if (spans_.is_on()) add_times(text, position);
      if (neighbours_.is_on()) pass_by(Stage::kLine, text, position);
      return;
    }
    add_events(text, position);
  }

  LOGSCAN_INLINE void add_events(string_view text, int64_t position) {
    bool may_have_codes = may_have_escaped_codes(text);
    for_each_event(text, position, [&](string_view raw, const Event& event) {
      ++events_;
      sample(raw, event.position);
      offer(event, may_have_codes);
    });
  }

  // The filter is not used, since a match may be in the line with its codes or without.
  void coded_line(string_view text, int64_t position) {
    if (has_records_) {
      spans_.may_start_at(position + offset_);
      return add_events(text, position + offset_);
    }
    string_view plain = without_codes(text, plain_);
    if (without_leading_space(plain).empty()) return;
    spans_.may_start_at(position + offset_);
    for_each_joined(plain, position + offset_, [&](string_view raw, Event event) {
      ++events_;
      sample(raw, event.position);
      if (raw.size() == plain.size()) event.shown = text;
      offer(event);
    });
  }

  LOGSCAN_INLINE void offer(const Event& event, bool may_have_codes = false) {
    if (!neighbours_.is_on()) return add(event, may_have_codes);
    if (!takes(event)) return pass_by(event, may_have_codes);
    release_neighbours();
    add_selected(event, may_have_codes);
    neighbours_.follow_candidate();
  }

  // An event that is no candidate is context of the last one, or is held in case it is of the next.
  void pass_by(const Event& event, bool may_have_codes) {
    if (!neighbours_.is_owed()) return neighbours_.hold_event(event, may_have_codes);
    neighbours_.pay();
    add_neighbour(event, may_have_codes);
  }
  LOGSCAN_INLINE void pass_by(Stage stage, string_view text, int64_t position) {
    if (!neighbours_.is_owed()) return neighbours_.hold_text(stage, text, position);
    neighbours_.pay();
    add_neighbours(stage, text, position);
  }

  void release_neighbours() {
    if (neighbours_.take_gap()) ++serial_;
    neighbours_.release([&](const Neighbours::Held& held) {
      if (held.stage == Stage::kEvent) return add_neighbour(held.event, held.may_have_codes);
      add_neighbours(held.stage, held.event.line, held.event.position);
    });
  }

  // A candidate may be half read, so this shares no reader with those.
  void add_neighbours(Stage stage, string_view text, int64_t position) {
    if (stage == Stage::kFramed) {
      auto new_reader = [&](Sink& sink) { return new_format(spec_, time_parser(), sink, max_event_); };
      if (!rereader_) rereader_.emplace(new_reader, static_cast<const Sink&>(*this));
      rereader_->read(text, position, [&](const Event& event) { add_neighbour(event, false); });
    } else if (has_records_) {
      add_neighbour(held_records_.read(text, position), false);
    } else {
      for_each_joined(text, position, [&](string_view, const Event& event) { add_neighbour(event, true); });
    }
  }

  // Adds to the spans a line that the filter has turned away. Reading its time mostly shows that it is one event, too.
  void add_times(string_view text, int64_t position) {
    if (!has_records_) {
      std::optional<Instant> time = time_of({text, text, position});
      const char* known = end_of(text) - unjoined_bytes();
      bool has_brace = find_far(text.data(), known, [](auto load, const char* at) { return load(at) == '}'; }) < known;
      if (!has_brace || !may_have_joint(text)) return spans_.add(position, time);
    }
    for_each_event(text, position, [&](string_view, const Event& event) { add_time(event); });
  }

  void add_time(const Event& event) { spans_.add(event.position, time_of(event)); }

  // Calls visit(raw, event) for each event of a line.
  template <class Visit>
  LOGSCAN_INLINE void for_each_event(string_view text, int64_t position, Visit visit) {
    if (has_records_) return visit(text, records_.read(text, position));
    if (may_have_joint(text)) return for_each_joined(text, position, visit);
    visit(text, {text, text, position});
  }

  template <class Visit>
  void for_each_joined(string_view text, int64_t position, Visit visit) {
    for (string_view rest = without_leading_space(text); opens_object(rest);) {
      const char* after = skip_nested(rest.data(), end_of(rest));
      if (!after) break;
      rest = without_leading_space(between(after, end_of(rest)));
      if (!opens_object(rest)) break;
      string_view first = between(text.data(), after);
      visit(first, {first, first, position});
      position += rest.data() - text.data();
      text = rest;
    }
    visit(text, {text, text, position});
  }

  LOGSCAN_INLINE void sample(string_view raw, int64_t position) {
    if (position >= sample_start_) sample_->add(raw);
  }

  bool admits(string_view raw, int64_t position) override {
    count(raw, position);
    if (coded_.may_be_in(position) || !is_filtered_) return true;
    is_turned_away_ = !passes(raw);
    if (is_turned_away_ && defers_fields_) {
      pass_by(Stage::kFramed, raw, position + offset_);
      return false;
    }
    return !is_turned_away_ || spans_.is_on() || neighbours_.is_on();
  }
  void count(string_view raw, int64_t position) override {
    ++events_;
    is_turned_away_ = false;
    counted_at_ = position + offset_;
    sample(raw, position + offset_);
  }
  void may_start_at(int64_t position) override { spans_.may_start_at(position + offset_); }
  bool takes_members() const override { return needs_only_values(); }
  void count_misfit() override {
    if (!is_turned_away_) misfits_.add(counted_at_);
  }
  bool wants(string_view name) const override { return needs(name); }
  bool wants_text() const override { return needs_as_field("message"); }
  void accept(const Event& event) override {
    Event placed = event;
    if (coded_.may_be_in(event.position)) placed.shown = coded_.restore(event.line, event.position);
    placed.position += offset_;
    if (!is_turned_away_) {
      offer(placed);
    } else if (neighbours_.is_on()) {
      pass_by(placed, false);
    } else {
      add_time(placed);
    }
  }
  void note_codes(int64_t position, string_view plain, string_view coded) override {
    coded_.add(position, plain, coded);
  }

  ByteFilter filter_, copy_filter_;
  string_view unfiltered_;  // the rest of the piece that a format is being fed
  int pieces_to_rest_ = 0;
  CodedLines coded_;
  Buffer plain_;
  bool has_filter_, is_filtered_ = false, has_records_ = false;
  bool is_turned_away_ = false;  // the format's current event failed the filter, and is read only for its time or as context
  const char *window_end_ = nullptr, *next_joint_ = nullptr, *next_escaped_esc_ = nullptr;
  int64_t offset_ = 0;
  RecordReader records_, held_records_;
  size_t max_event_;
  LineFramer lines_;
  FormatSpec spec_;
  std::unique_ptr<Format> format_;  // null for lines of JSON or plain text: the hot path has no Format in between
  int64_t events_ = 0, counted_at_ = 0;
  Misfits misfits_;
  Neighbours neighbours_;
  std::optional<Rereader> rereader_;
  bool is_part_ = false;  // the block is a row block's segment or a row group, so its object's events may go on
  bool defers_fields_ = false;
  std::optional<EventSample> sample_;
  int64_t sample_start_ = INT64_MAX;
};

}  // namespace logscan
