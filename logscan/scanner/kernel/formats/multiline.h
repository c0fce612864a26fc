// Text whose events start with a time. Stack traces and other lines with no time stay with their event.
#pragma once

#include "formats/strays.h"

namespace logscan {

class TimedText : public LineFormat {
 public:
  TimedText(const TimeParser& times, Sink& sink, size_t max_event) : LineFormat(sink, max_event), times_(times) {}

  void read_strays_by(Strays strays) { strays_.emplace(std::move(strays)); }

  void line(string_view text, int64_t position) final {
    std::optional<Instant> time = times_.line_start(text);
    bool starts = time || is_marked(text) || times_.is_stamped(text);
    // An access line or pairs may have a time near their start, too.
    bool may_stray = !starts || (strays_ && text[0] != '[' && !(text.size() > 4 && (text[4] == '-' || text[4] == '/')));
    Strays::Kind kind = may_stray ? Strays::kind_of(text) : Strays::kNone;
    if (kind < Strays::kOther) starts = false;
    bool continues = event_.size() && !starts && event_.size() + text.size() < std::min(kMaxJoinedBytes, max_event_);
    if (continues && kind == Strays::kNone && (!is_json_line(text) || is_body_of(event_, text))) {
      copy_event();
      for (int i = 0; i <= blank_lines_; ++i) copy_.push_back('\n');
      blank_lines_ = 0;
      event_ = copy_.append(text);
      time_.reset();
      return;
    }
    flush(false);
    sink_.may_start_at(position);
    if (starts) {
      event_ = text;
      if (!is_in_window(text)) copy_event();
      position_ = position;
      time_ = time;
      return;
    }
    if (strays_ && kind != Strays::kNone) return strays_->read(kind, text, position);
    give(text, position, false);
  }

  void blank_line() final {
    if (blank_lines_ < kMaxBlankLines) ++blank_lines_;
  }

 protected:
  // Whether a line starts an event even with no time in front.
  virtual bool is_marked(string_view /*line*/) const { return false; }
  // `is_started` if the text starts as an event does.
  virtual void give(string_view text, int64_t position, bool is_started) {
    if (!sink_.admits(text, position)) return;
    if (!is_started) return sink_.accept({text, text, position});
    Event event{text, text, position};
    if (time_) event.line_start = &*time_;
    sink_.accept(event);
  }

  const TimeParser& times_;

 private:
  // An event of one line stays in the window while it can, and so shares the byte filter's search of that.
  void copy_event() {
    if (event_.empty() || event_.data() == copy_.data()) return;
    copy_.truncate(0);
    event_ = copy_.append(event_);
  }
  void end_window() final { copy_event(); }

  void flush(bool cut) final {
    if (event_.size() && !cut) give(event_, position_, true);
    event_ = {};
    blank_lines_ = 0;
  }

  Unended held(string_view, int64_t position) const final {
    return event_.size() ? Unended{position_, Ending::kMayGoOn} : Unended{position, Ending::kWhole};
  }

  // JSON that is open is waited for without end, so the event above it is ended unless it announces more.
  bool starts_anew(string_view partial) const final {
    if (ending_of_line(partial) == Ending::kOpenJson) return !announces_more(event_);
    return times_.is_stamped(partial) || is_marked(partial);
  }

  std::optional<Strays> strays_;
  string_view event_;
  Buffer copy_;
  int64_t position_ = 0;
  std::optional<Instant> time_;  // of an event that is one line; a time may run on into a second
  int blank_lines_ = 0;
};

}  // namespace logscan
