// Lines that a regular expression describes, with a field for each of its groups. scanner/layouts/ makes the layout.
#pragma once

#include <functional>

#include "formats/access.h"
#include "formats/multiline.h"
#include "formats/regex.h"

namespace logscan {

struct Layout {
  RegexProgram program;
  // Each group's name, and whether it goes on through the event's further lines if it reaches the end of the first.
  std::vector<std::pair<std::string, bool>> fields;
  int time_field;           // its number, or -1
  std::string time_format;  // empty for the usual spellings
  std::string extends;      // the format that cuts the events and gives them its own fields too, if any
  bool is_access_log;       // a lone dash is NULL, and no line should fail to match
  std::string escapes;      // "json" or "backslash" if values have them
  bool spans_lines;         // it is matched against whole events, not just their first lines
};

// Matches lines, and writes the groups of the last that matched as an event's fields.
class LayoutFields {
 public:
  LayoutFields(std::shared_ptr<const Layout> layout, const Sink& sink)
      : LayoutFields(std::move(layout), std::function([&](string_view name) { return sink.wants(name); })) {}

  LayoutFields(std::shared_ptr<const Layout> layout, const std::function<bool(string_view)>& wants)
      : layout_(std::move(layout)) {
    std::vector<bool> is_wanted(layout_->program.slots() / 2);
    size_t groups = std::min(layout_->fields.size(), is_wanted.size());
    for (size_t group = 0; group < groups; ++group) {
      const std::string& name = layout_->fields[group].first;
      is_wanted[group] = wants(name);
      if (is_wanted[group] && name != "level" && static_cast<int>(group) != layout_->time_field) has_others_ = true;
      if (is_wanted[group] && name == "level") level_field_ = static_cast<int>(group);
      if (is_wanted[group]) wanted_.push_back({group, std::string(string_view(ObjectBuilder().key(name)))});
    }
    has_time_ = static_cast<size_t>(layout_->time_field) < groups && wants("__time__");
    if (has_time_) is_wanted[layout_->time_field] = true;
    matcher_.emplace(layout_->program, is_wanted);
  }

  const Layout& layout() const { return *layout_; }
  // Whether a field is wanted besides the time and the level.
  bool has_others() const { return has_others_; }
  bool is_needed() const { return has_time_ || !wanted_.empty(); }

  LOGSCAN_INLINE bool match(string_view line) { return matcher_->match(line, tried_); }

  // Makes the line that has just matched the first of the event.
  void keep(string_view line) {
    slots_.swap(tried_);
    first_line_size_ = static_cast<int64_t>(line.size());
  }

  void add_to(ObjectBuilder& out, string_view event) const {
    for (const Wanted& field : wanted_) {
      if (Value value; read(field.group, event, value)) out.add_after(field.key, value);
    }
  }

  // The same fields, which last until the next call.
  const Members& members_of(string_view event) {
    members_.resize(wanted_.size());
    auto member = members_.begin();
    for (const Wanted& field : wanted_) {
      member->first = layout_->fields[field.group].first;
      if (read(field.group, event, member->second)) ++member;
    }
    members_.erase(member, members_.end());
    return members_;
  }

  // The text of its field `level`, if that is wanted.
  LOGSCAN_INLINE string_view level_of(string_view event) const {
    Value value;
    return level_field_ >= 0 && read(level_field_, event, value) && !value.escaped ? value.raw : string_view();
  }

  // The event's time in a usual spelling, which is how row blocks keep it. It lasts until the next call.
  LOGSCAN_INLINE string_view time_of(string_view event) {
    Value value;
    if (!has_time_ || !read(layout_->time_field, event, value)) return {};
    if (layout_->time_format.empty()) return value.raw;
    TimeText time(trimmed(value.raw));
    string_view usual = time.match(layout_->time_format) ? respelt(time) : "";
    return usual.empty() ? value.raw : usual;
  }

 private:
  struct Wanted {
    size_t group;
    std::string key;
  };

  // Sets the group's value, and returns whether it has one.
  LOGSCAN_INLINE bool read(size_t group, string_view event, Value& value) const {
    int64_t start = slots_[2 * group], end = slots_[2 * group + 1];
    if (start < 0 || end < start) return false;
    if (end == first_line_size_ && layout_->fields[group].second) end = static_cast<int64_t>(event.size());
    string_view text(event.data() + start, static_cast<size_t>(end - start));
    value.raw = text;
    if (!layout_->is_access_log) return true;
    if (!layout_->escapes.empty()) value.escaped = text.find('\\') != string_view::npos;
    // For a variable with no value, nginx's escape=json writes nothing.
    return text.empty() ? layout_->escapes != "json" : text.size() > 1 || text[0] != '-';
  }

  // What the format left unread, such as a zone, stays for the usual reader to judge.
  string_view respelt(const TimeText& time) {
    static constexpr string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
    constexpr int kLeapYear = 2000;
    int year = time.year < 0 ? kLeapYear : time.year;
    std::optional<int64_t> local = time.local_seconds(year);
    if (!local || time.is_broken) return {};
    int64_t seconds = *local - days_since_epoch(year, 1, 1) * kDay, days = seconds / kDay;
    int month = 12;
    while (days_since_epoch(year, month, 1) - days_since_epoch(year, 1, 1) > days) --month;
    time_.truncate(0);
    if (time.year < 0) {
      time_.append(kMonths.substr(3 * static_cast<size_t>(month - 1), 3)).push_back(' ');
    } else {
      append_digits(year, 4).push_back('-');
      append_digits(month, 2).push_back('-');
    }
    append_digits(1 + days + days_since_epoch(year, 1, 1) - days_since_epoch(year, month, 1), 2).push_back(' ');
    append_digits(seconds % kDay / 3600, 2).push_back(':');
    append_digits(seconds % 3600 / 60, 2).push_back(':');
    append_digits(seconds % 60, 2).push_back('.');
    append_digits(time.nanos, 9);
    if (time.offset) {
      time_.append(*time.offset < 0 ? " -" : " +");
      append_digits(std::abs(*time.offset) / 3600 * 100 + std::abs(*time.offset) % 3600 / 60, 4);
    } else if (!time.zone_name.empty()) {
      time_.append(" ").append(time.zone_name);
    }
    if (string_view rest = trimmed(time.rest()); !rest.empty()) time_.append(" ").append(rest);
    return time_;
  }

  Buffer& append_digits(int64_t number, size_t width) {
    time_.append(string_view("000000000", width));
    for (char* digit = &time_.back(); width-- > 0; number /= 10) *digit-- = static_cast<char>('0' + number % 10);
    return time_;
  }

  std::shared_ptr<const Layout> layout_;
  std::vector<Wanted> wanted_;
  bool has_time_, has_others_ = false;
  int level_field_ = -1;
  std::optional<Matcher> matcher_;
  Slots tried_, slots_;
  int64_t first_line_size_ = 0;
  Buffer time_;
  Members members_;
};

// A line that matches starts an event, and any other continues the event above it.
class LayoutLog : public LineFormat {
 public:
  LayoutLog(const FormatSpec& spec, const TimeParser& times, Sink& sink, size_t max_event)
      : LineFormat(sink, max_event),
        fields_(spec.layout, sink),
        times_(times),
        gives_members_(sink.takes_members()) {}

  void line(string_view text, int64_t position) final {
    bool matches = fields_.match(text);
    if (!matches && event_.size() && event_.size() + text.size() < std::min(kMaxJoinedBytes, max_event_)) {
      copy_event();
      for (int i = 0; i <= blank_lines_; ++i) copy_.push_back('\n');
      blank_lines_ = 0;
      event_ = copy_.append(text);
      // This is no stack trace, so the user should hear of it.
      if (fields_.layout().is_access_log || times_.is_stamped(text)) ++misfits_;
      return;
    }
    flush(false);
    sink_.may_start_at(position);
    if (matches) {
      fields_.keep(text);
      event_ = text;
      if (!is_in_window(text)) copy_event();
      position_ = position;
    } else if (sink_.admits(text, position)) {
      sink_.accept_misfit(text, position);
    }
  }

  void blank_line() final {
    if (blank_lines_ < kMaxBlankLines) ++blank_lines_;
  }

 private:
  void copy_event() {
    if (copy_.size() == 0) event_ = copy_.append(event_);
  }
  void end_window() final { copy_event(); }

  void flush(bool cut) final {
    if (event_.size() && !cut && sink_.admits(event_, position_)) {
      for (; misfits_ > 0; --misfits_) sink_.count_misfit();
      Event event{event_, "{}", position_, fields_.time_of(event_), false};
      if (gives_members_) {
        event.members = &fields_.members_of(event_);
      } else {
        fields_.add_to(out_.begin(), event_);
        event.json = out_.end();
      }
      sink_.accept(event);
    }
    event_ = {};
    copy_.truncate(0);
    blank_lines_ = misfits_ = 0;
  }

  Unended held(string_view, int64_t position) const final {
    return event_.size() ? Unended{position_, Ending::kMayGoOn} : Unended{position, Ending::kWhole};
  }

  // Only a whole line can be matched. But JSON that is open is waited for without end, and the event above must not be.
  bool starts_anew(string_view partial) const final { return ending_of_line(partial) == Ending::kOpenJson; }

  LayoutFields fields_;
  const TimeParser& times_;
  bool gives_members_;
  string_view event_;  // in the window, or else in `copy_`
  Buffer copy_;
  int64_t position_ = 0;
  int blank_lines_ = 0, misfits_ = 0;
  ObjectBuilder out_;
};

// Stands between a format and its sink, and adds the layout's fields to each event whose first line matches.
class FieldAdder : public Sink {
 protected:
  FieldAdder(const FormatSpec& spec, Sink& sink)
      : fields_(spec.layout, sink), next_(sink), wants_message_(sink.wants_text()) {}
  ~FieldAdder() = default;

  Sink& adder() { return *this; }

  mutable LayoutFields fields_;

 private:
  bool admits(string_view raw, int64_t position) final { return next_.admits(raw, position); }
  void count(string_view raw, int64_t position) final { next_.count(raw, position); }
  void may_start_at(int64_t position) final { next_.may_start_at(position); }
  void count_misfit() final { next_.count_misfit(); }
  bool wants(string_view name) const final { return next_.wants(name); }
  void note_codes(int64_t position, string_view plain, string_view coded) final {
    next_.note_codes(position, plain, coded);
  }

  void accept(const Event& event) final {
    if (!fields_.is_needed()) return next_.accept(event);
    string_view first = event.line;
    if (!fields_.layout().spans_lines) first = between(first.data(), find_newline(first.data(), end_of(first)));
    if (!fields_.match(first)) return next_.accept(event);
    fields_.keep(first);
    bool is_text = !opens_object(without_leading_space(event.json));
    out_.begin();
    if (!is_text) out_.add_payload(event.json);
    fields_.add_to(out_, first);
    if (is_text && wants_message_) out_.add_text("message", event.json);
    Event extended = event;
    extended.json = out_.end();
    extended.names_are_in_line = false;
    extended.is_extended_text = is_text;
    extended.has_only_header = !fields_.has_others();
    if (is_text && extended.has_only_header) extended.header_level = fields_.level_of(first);
    if (event.time.empty()) extended.time = fields_.time_of(first);
    next_.accept(extended);
  }

  Sink& next_;
  bool wants_message_;
  ObjectBuilder out_;
};

class ExtendedText : private FieldAdder, public LineFormat {
 public:
  ExtendedText(const FormatSpec& spec, Sink& sink, size_t max_event)
      : FieldAdder(spec, sink), LineFormat(adder(), max_event) {}

  void line(string_view text, int64_t position) final {
    sink_.may_start_at(position);
    if (sink_.admits(text, position)) sink_.accept({text, text, position});
  }
};

// A line that matches starts an event too, wherever its time is.
class ExtendedTimedText : private FieldAdder, public TimedText {
 public:
  ExtendedTimedText(const FormatSpec& spec, const TimeParser& times, Sink& sink, size_t max_event)
      : FieldAdder(spec, sink), TimedText(times, adder(), max_event) {}

 private:
  bool is_marked(string_view line) const final { return fields_.match(line); }
};

class ExtendedAccessLog : private FieldAdder, public AccessLog {
 public:
  ExtendedAccessLog(const FormatSpec& spec, Sink& sink, size_t max_event)
      : FieldAdder(spec, sink), AccessLog(spec, adder(), max_event) {}
};

inline std::unique_ptr<LineFormat> new_layout_reader(const FormatSpec& spec, const TimeParser& times, Sink& sink,
                                                     Strays strays, size_t max_event) {
  const std::string& extends = spec.layout->extends;
  if (extends == "text") return std::make_unique<ExtendedText>(spec, sink, max_event);
  if (extends == "multiline") {
    auto timed = std::make_unique<ExtendedTimedText>(spec, times, sink, max_event);
    timed->read_strays_by(std::move(strays));
    return timed;
  }
  if (extends == "combined") return std::make_unique<ExtendedAccessLog>(spec, sink, max_event);
  return std::make_unique<LayoutLog>(spec, times, sink, max_event);
}

// Tries a layout on single lines, for detection and for checking a definition.
class LayoutTrial {
 public:
  // With a `time_format`, only times of that spelling are read, as for TimeParser.
  LayoutTrial(std::shared_ptr<const Layout> layout, std::string time_format)
      : fields_(std::move(layout), [](string_view) { return true; }), times_(std::move(time_format), {}) {
    times_.set_latest(4'000'000'000);
  }

  // The line's fields as a JSON object, and whether any time in it can be read. Nothing if it does not match.
  std::optional<std::pair<std::string, bool>> read(string_view line) {
    if (!fields_.match(line)) return {};
    fields_.keep(line);
    fields_.add_to(out_.begin(), line);
    string_view time = fields_.time_of(line);
    return std::pair(std::string(out_.end()), time.empty() || times_.value(time));
  }

 private:
  LayoutFields fields_;
  TimeParser times_;
  ObjectBuilder out_;
};

}  // namespace logscan
