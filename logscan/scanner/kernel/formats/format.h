// What every format has in common. A format turns its records into JSON objects, with just the fields that are
// wanted, so that one piece of code gives names, paths and numbers their meaning in all of them.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "formats/framer.h"
#include "formats/json.h"
#include "formats/time_parser.h"

namespace logscan {

struct Layout;

// How to read one object. scanner/formats/ chooses it from the object's first bytes.
struct FormatSpec {
  std::string reader;
  std::vector<std::string> columns;
  std::string time_column;
  std::string delimiter;
  int64_t skipped_lines = 0;
  bool is_array = false;
  std::vector<std::string> envelopes = {};  // outermost first; the rest is then about their payload
  std::vector<FormatSpec> strays = {};      // how to read the lines of other formats: see strays.h
  std::shared_ptr<const Layout> layout = {};
};

struct Event {
  string_view line;  // as the log had it, but for colour codes and runs of NULs
  string_view json;  // its fields: a JSON object, or text that is its `message`
  int64_t position;
  string_view time = {};                // if the format knows where that is
  bool names_are_in_line = true;        // if not, search terms are looked for in the line and not in the fields
  size_t folder_fields = 0;             // how many of its first members came from its key
  const Instant* line_start = nullptr;  // the time that `line` starts with, if the format has read that already
  const Members* members = nullptr;     // its fields in place of `json`, for a sink that takes them so
  string_view shown = {};               // `line` with its codes, if it had any
  size_t payload_start = 0;             // in `line`, after envelopes' prefixes
  bool is_wrapped = false, has_json_payload = false;
  bool has_text_payload = false;  // whether its envelopes hold text in which no format found fields
  bool is_extended_text = false;  // whether it is text to which a layout has added fields
  bool has_only_header = false;   // whether those are no more than its time and level
  string_view header_level = {};  // that level, if they are

  bool is_own_text() const { return json.data() == line.data() && json.size() == line.size(); }
  string_view payload() const { return line.substr(payload_start); }
  string_view as_logged() const { return shown.empty() ? line : shown; }
};

// What a format gives its events to. An event's text is the format's, and lasts only for the call.
class Sink {
 public:
  // Counts an event, and says whether it is worth reading. Every value of the event must be a piece of `raw`; a
  // format that cannot promise that calls `count` instead.
  virtual bool admits(string_view raw, int64_t position) = 0;
  virtual void count(string_view raw, int64_t position) = 0;
  // Says, before the event at this position is given, that it starts a line and owes nothing to the events before it.
  virtual void may_start_at(int64_t position) = 0;
  virtual void count_misfit() = 0;
  // Whether an event's `members` will do, which spares writing JSON only to read it again.
  virtual bool takes_members() const { return false; }
  virtual bool wants(string_view name) const = 0;
  // Whether an event's whole text is wanted as its `message`, beside the fields that a layout adds.
  virtual bool wants_text() const { return wants("message"); }
  virtual void accept(const Event& event) = 0;
  // Says that a line which is about to be read as `plain` had codes. Only the outermost sink is told.
  virtual void note_codes(int64_t /*position*/, string_view /*plain*/, string_view /*coded*/) {}
  // A line that its format cannot read is still an event, as JSON or as text.
  void accept_misfit(string_view line, int64_t position) {
    count_misfit();
    accept({line, line, position});
  }

 protected:
  ~Sink() = default;
};

// What could not be read of an object.
struct Damage {
  std::vector<int64_t> oversized;  // the positions of events that were too long
  bool is_unfinished = false;      // the object ends in the middle of its structure
};

// How the bytes so far end. Where two hold, the later one counts.
enum class Ending {
  kWhole,
  kMayGoOn,       // with a whole line, but more lines of its event may follow
  kInterleaved,   // the same, and that event began among the lines of another stream's
  kNoLineEnd,     // in the middle of a line, or at its end with no line break
  kOpenJson,      // inside a JSON record
  kOpen,          // inside a quoted cell, or between the parts of a container's line
  kOpenDocument,  // inside the array or wrapper around the records
};

// How far a growing log has been read, and what comes after that.
struct Unended {
  int64_t position;  // every event before this has been given, and none from it on
  Ending ending;
};

// Whether a line with no line break is whole JSON objects, or the start of one, or else text that may go on.
inline Ending ending_of_line(string_view line) {
  string_view rest = without_leading_space(line);
  if (rest.empty() && !line.empty()) return Ending::kNoLineEnd;
  while (!rest.empty()) {
    string_view inside = without_leading_space(rest.substr(1));
    if (rest[0] != '{' || !(inside.empty() || inside[0] == '"' || inside[0] == '}')) return Ending::kNoLineEnd;
    const char* after = skip_nested(rest.data(), end_of(rest));
    if (!after) return Ending::kOpenJson;
    rest = without_leading_space(between(after, end_of(rest)));
  }
  return Ending::kWhole;
}

// Cuts one object's bytes into events for a Sink, which must outlive it.
class Format {
 public:
  virtual ~Format() = default;
  virtual void feed(string_view window) = 0;
  // If the object was `cut`, whatever had not ended is dropped.
  virtual Damage finish(bool cut) = 0;

  // The rest is for following a log that grows.
  virtual Unended unended() const = 0;
  // The bytes have run out for now: gives the last event if they show that it has ended.
  virtual void pause() {}
  // The log was taken to end here, so what follows is no part of the last event.
  virtual void end_event() = 0;
  // Keeps `finish` from giving anything from the unended position on.
  virtual void forget_unended() {}
};

// A format whose records are lines, or runs of them.
class LineFormat : public Format {
 public:
  LineFormat(Sink& sink, size_t max_event) : sink_(sink), max_event_(max_event), framer_(max_event) {}

  void feed(string_view window) final {
    window_ = window;
    framer_.feed(window, lines_);
    window_ = {};
    end_window();
  }
  Damage finish(bool cut) final {
    std::vector<int64_t> long_lines = framer_.finish(cut, lines_);
    flush(cut);
    damage_.oversized.insert(damage_.oversized.end(), long_lines.begin(), long_lines.end());
    return damage_;
  }

  Unended unended() const final {
    string_view partial = framer_.partial_line();
    Unended line{framer_.line_position(), ending_of_line(partial)}, event = held(partial, line.position);
    // JSON that is open is waited for without end, and an event that it may belong to must not be.
    if (line.ending == Ending::kOpenJson && event.ending == Ending::kMayGoOn) line.ending = Ending::kNoLineEnd;
    if (line.ending != Ending::kWhole && event.ending == Ending::kInterleaved) line.ending = Ending::kOpen;
    return {event.position, std::max(line.ending, event.ending)};
  }
  void pause() final {
    string_view partial = framer_.partial_line();
    if (without_leading_space(partial).empty()) return;
    if (ending_of_line(partial) == Ending::kWhole) return framer_.end_line(lines_);
    if (starts_anew(partial)) flush(false);
  }
  void end_event() final {
    framer_.end_line(lines_);
    flush(false);
  }

  virtual void line(string_view text, int64_t position) = 0;
  virtual void blank_line() {}
  virtual void coded_line(string_view text, int64_t position) {
    string_view plain = without_codes(text, uncoded_);
    if (without_leading_space(plain).empty()) return blank_line();
    sink_.note_codes(position, plain, text);
    line(plain, position);
  }

  // These are for an envelope, which gives lines with no framer in between.
  void end_held(bool cut) { flush(cut); }
  Unended held_before(int64_t position) const { return held({}, position); }
  bool holds_event() const { return held_before(0).ending != Ending::kWhole; }
  // Whether `line` can be given all the lines of an event at once.
  virtual bool takes_whole_events() const { return false; }

 protected:
  // Past this size, an event's lines are more likely to be events in a spelling that is not known.
  static constexpr size_t kMaxJoinedBytes = 16 << 20;
  static constexpr int kMaxBlankLines = 1000;

  // Whether a line lasts until `end_window`, and not just for the call that gives it.
  bool is_in_window(string_view text) const {
    std::less_equal<const char*> is_by;
    return is_by(window_.data(), text.data()) && is_by(end_of(text), end_of(window_));
  }
  virtual void end_window() {}

  virtual void flush(bool /*cut*/) {}
  // The event that whole lines have begun, given the line after them so far and its position.
  virtual Unended held(string_view /*partial*/, int64_t position) const { return {position, Ending::kWhole}; }
  virtual bool starts_anew(string_view /*partial*/) const { return false; }

  Sink& sink_;
  size_t max_event_;
  Damage damage_;

 private:
  // Stands between the framer and the format, to find the lines whose codes JSON has escaped.
  struct Lines {
    LineFormat& format;
    const char *last = nullptr, *next_escape = nullptr;

    void begin_window(string_view window) {
      last = end_of(window) - (window.empty() ? 0 : 1);
      next_escape = nullptr;
    }
    LOGSCAN_INLINE void line(string_view text, int64_t position) {
      if (!next_escape || next_escape < text.data()) next_escape = find_escape(text.data());
      if (next_escape < end_of(text) && next_escape != last && has_codes(text)) return coded_line(text, position);
      format.line(text, position);
    }
    // Most logs have no backslash, which is the quicker to rule out.
    const char* find_escape(const char* p) const {
      size_t backslash = between(p, last).find('\\');
      return backslash == string_view::npos ? last : find_far(p + backslash, last, may_end_escaped_esc);
    }
    void coded_line(string_view text, int64_t position) { format.coded_line(text, position); }
    void blank_line() { format.blank_line(); }
  };

  Lines lines_{*this};
  string_view window_;
  LineFramer framer_;
  Buffer uncoded_;
};

using NewReader = std::function<std::unique_ptr<LineFormat>(const FormatSpec&, Sink&)>;

// Writes an event's fields as a JSON object. The text that `end` gives lasts until the next `begin`.
class ObjectBuilder {
 public:
  ObjectBuilder& begin() {
    json_.truncate(0);
    return *this;
  }

  void add(string_view name, const Value& value) {
    key(name);
    value.append_json_to(json_, scratch_);
  }
  // Adds a value after a key as `key` writes it, which saves quoting a name for every record.
  LOGSCAN_INLINE void add_after(string_view key, const Value& value) {
    value.append_json_to(json_.append(key), scratch_);
  }
  void add_text(string_view name, string_view text) { add(name, Value{Kind::kString, false, text}); }

  // Starts a member. The caller then appends the value.
  Buffer& key(string_view name) {
    json_.push_back(',');
    Value{Kind::kString, false, name}.append_json_to(json_, scratch_);
    json_.push_back(':');
    return json_;
  }

  // Adds text of the form `,"name":value`.
  void add_members(string_view members) { json_.append(members); }
  string_view members() const { return json_; }

  // Adds the members of an object that is whole.
  void add_members_of(string_view object) {
    string_view inside = object.substr(1, object.rfind('}') - 1);
    if (!without_leading_space(inside).empty()) json_.append(",").append(inside);
  }

  // Adds what a wrapper carried: the members of a JSON object, or else a `message`.
  void add_payload(string_view text) {
    string_view object = without_leading_space(text);
    if (opens_object(object)) {
      Cursor members(object);
      string_view unread = object.substr(1);
      for (Value name, value; members.next_key(name) && members.read(value);) unread = members.rest();
      string_view closer = without_leading_space(unread);
      if (!closer.empty() && closer[0] == '}' && without_leading_space(closer.substr(1)).empty()) {
        if (unread.data() != object.data() + 1) json_.append(",").append(between(object.data() + 1, unread.data()));
        return;
      }
    }
    add_text("message", text);
  }

  string_view end() {
    if (json_.size() == 0) json_.push_back(',');
    json_.data()[0] = '{';
    return json_.append("}");
  }
  // Ends with what there is of an object that is broken.
  string_view end_with(string_view object) {
    json_.append(",").append(object.substr(1));
    json_.data()[0] = '{';
    return json_;
  }

 private:
  Buffer json_, scratch_;
};

inline bool starts_with(string_view text, string_view start) { return text.substr(0, start.size()) == start; }
inline bool ends_with(string_view text, string_view end) {
  return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}
inline bool is_one_line(string_view text) { return find_newline(text.data(), end_of(text)) == end_of(text); }

inline bool is_key_character(char c) {
  return (fold(c) >= 'a' && fold(c) <= 'z') || is_digit(c) || c == '_' || c == '.' || c == '-' || c == '@';
}

// The key of the pair that the text starts with, or empty text.
inline string_view key_at(string_view text) {
  const char* after = std::find_if_not(text.data(), end_of(text), is_key_character);
  return after < end_of(text) && *after == '=' ? between(text.data(), after) : string_view();
}

inline string_view trimmed(string_view text) {
  text = without_leading_space(text);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

// Takes the text up to the next space, and the spaces after it, off the front of `rest`.
LOGSCAN_INLINE string_view take_word(string_view& rest) {
  const char* space = find_near(rest.data(), end_of(rest), [](auto load, const char* at) { return load(at) == ' '; });
  string_view word = between(rest.data(), space);
  while (space < end_of(rest) && *space == ' ') ++space;
  rest = between(space, end_of(rest));
  return word;
}

// The first member of that name, or an empty string.
inline Value member_of(string_view object, string_view name) {
  Cursor members(opens_object(object) ? object : "{}");
  for (Value key, value; members.next_key(key) && members.read(value);) {
    if (key.raw == name) return value;
  }
  return {Kind::kString, false, ""};
}

}  // namespace logscan
