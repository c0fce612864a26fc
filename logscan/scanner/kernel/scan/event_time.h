// Finds an event's time, and tests it against a range.
#pragma once

#include "formats/format.h"
#include "scan/fields.h"
#include "scan/key_search.h"
#include "scan/stamp_reader.h"

namespace logscan {

// Where events have their time, how it is spelt, and the range that is wanted.
struct TimeSpec {
  std::vector<FieldName> names;  // in order of preference; none if no time is needed
  bool named_by_user = false;
  std::string pattern;
  Zone zone;
  std::optional<Instant> start, end;
  Abbreviations abbreviations = {};  // the zone's
  size_t sure_names = SIZE_MAX;      // how many of the first names hold a time even if it is a small number
  std::string suffix = {};           // failing the names, any other that ends so will do
  bool has_first_rules = false;      // see formats/first_time_rules.h
};

class EventTime {
 public:
  explicit EventTime(const TimeSpec& spec)
      : spec_(spec), stamps_(spec.pattern, spec.zone, spec.abbreviations, spec.has_first_rules), rivals_(1) {
    for (const FieldName& name : spec.names) {
      KeySearch search = rivals_.back();
      for (size_t last = 0; last < name.size(); ++last) search.add(FieldFinder::join(name, 0, last));
      rivals_.push_back(std::move(search));
      listed_.add_optional(name);
    }
  }

  // A finder for `read`, with the time's names. Others may be added.
  FieldFinder new_finder() {
    FieldFinder finder;
    fields_.clear();
    zone_fields_.clear();
    for (const FieldName& name : spec_.names) fields_.push_back(finder.add_optional(name));
    if (fields_.size() > 1) {
      for (const char* name : {"tz", "timezone"}) zone_fields_.push_back(finder.add_optional({{name, false}}));
    }
    return finder;
  }

  const TimeParser& parser() const { return stamps_.parser(); }
  DoubtfulZones take_doubtful_zones() { return stamps_.take_doubtful_zones(); }
  void set_latest(int64_t seconds) { stamps_.set_latest(seconds); }
  bool is_needed() const { return !fields_.empty(); }
  bool has_range() const { return spec_.start || spec_.end; }
  bool in_range(Instant time) const {
    return !(spec_.start && time < *spec_.start) && (!spec_.end || time < *spec_.end);
  }

  // Whether a field that no finder knows of may hold the time. An expiry is not when the event happened.
  bool has_suffix(string_view name) const {
    size_t size = spec_.suffix.size();
    return size && name.size() > size && equal_folded(name.substr(name.size() - size), spec_.suffix) &&
           name.find("xpir") == string_view::npos;
  }

  // Has the finder read an event's fields, which are `json` with its `pinned` members, and gives the event's time.
  LOGSCAN_INLINE std::optional<Instant> read(const Event& event, string_view json, size_t pinned, FieldFinder& finder) {
    unjoined_bytes_ = 0;
    std::optional<Instant> time;
    bool is_settled = false;
    if (!event.time.empty() && !spec_.named_by_user) {
      time = stamps_.value(event.time);
      is_settled = time || event.time == kNoTime;
    }
    if (!is_settled && was_by_suffix_) time = by_suffix_alone(json);
    if (time || is_settled) {
      finder.find(json, pinned);
      return time;
    }
    bool is_final = false;
    finder.find(json, pinned, [&](string_view unread) -> const char* {
      const KeySearch* rivals = choose(finder, time);
      if (!rivals) return end_of(unread);
      if (rivals->has_keys()) {
        if (const char* rival = rivals->find(unread)) return rival;
        unjoined_bytes_ = unread.size();
      }
      is_final = true;
      return nullptr;
    });
    if (!is_final && !choose(finder, time)) time = next_best(finder, json);
    if (time || spec_.named_by_user) return time;
    return event.line_start ? *event.line_start : parser().line_start(event.payload());
  }

  // How many bytes at the end of the last `json` are known to have no joint between two objects.
  size_t unjoined_bytes() const { return unjoined_bytes_; }

 private:
  // A field called `time` often holds a duration, which would read as a time before 1973.
  static constexpr int64_t kLeastPlausible = 100'000'000;
  // What a job stores of an event with no time, so that no field gives it one that its block's span leaves out.
  static constexpr string_view kNoTime = "(none)";

  static bool is_plausible(Instant time) { return std::abs(time.seconds) >= kLeastPlausible; }

  // Whether a text that was read as a plausible time is a date alone.
  LOGSCAN_INLINE bool is_date(string_view text) const {
    if (text.size() > 10 || text.size() < 8 || spec_.has_first_rules || !spec_.pattern.empty()) return false;
    return text[4] == '-' || text[4] == '/' || leading_digits(text) == 8;
  }

  LOGSCAN_INLINE string_view text_of(const Value& value) { return value.escaped ? value.text(scratch_) : value.raw; }

  // The value's time, if it is plausible and more than a date.
  LOGSCAN_INLINE std::optional<Instant> full_time(const Value& value) {
    string_view text = text_of(value);
    std::optional<Instant> time = stamps_.value(text);
    return time && is_plausible(*time) && !is_date(text) ? time : std::nullopt;
  }

  // Sets `best` to the best full time among the fields found so far, and gives the only keys that could better it.
  LOGSCAN_INLINE const KeySearch* choose(const FieldFinder& finder, std::optional<Instant>& best) {
    best.reset();
    if (!finder.has_found_optional()) return nullptr;
    // The names were the finder's first, so none has an index above its rank.
    for (size_t rank = finder.first_found(); rank < fields_.size(); ++rank) {
      const auto& field = finder.fields()[fields_[rank]];
      if (!field.present() || !(best = full_time(field.value))) continue;
      // A name in another letter case yields to its own exact spelling, too.
      return &rivals_[field.match == FieldFinder::Field::Match::kExact ? rank : rank + 1];
    }
    return nullptr;
  }

  // The time of an event in which no listed name has a full one.
  std::optional<Instant> next_best(const FieldFinder& finder, string_view json) {
    std::optional<string_view> clock;
    if (finder.has_found_optional() && !spec_.has_first_rules) clock = clock_in(finder);
    if (std::optional<Instant> time = clock ? with_date(finder, *clock) : std::nullopt) return time;
    if (!spec_.suffix.empty()) {
      Suffixed found = by_suffix(json);
      was_by_suffix_ = found.time && !found.is_after_listed;
      if (found.time) return found.time;
    }
    std::optional<Instant> small;
    for (size_t rank = 0; rank < fields_.size() && finder.has_found_optional(); ++rank) {
      const auto& field = finder.fields()[fields_[rank]];
      std::optional<Instant> time = field.present() ? stamps_.value(text_of(field.value)) : std::nullopt;
      if (!time) continue;
      if (is_plausible(*time)) {
        // A date whose clock cannot be read is only the start of a time.
        if (!clock || clock->find(':') == string_view::npos) return time;
      } else if (is_serial_date(field, *time)) {
        // Under another name it may as well be a duration.
        bool is_dated = field.name.find("date") != std::string::npos || field.name.find("Date") != std::string::npos;
        if ((is_dated || spec_.named_by_user) && !clock) return parser().from_serial_date(*time);
      } else if (!small && rank < spec_.sure_names) {
        small = time;
      }
    }
    return small;
  }

  bool is_serial_date(const FieldFinder::Field& field, Instant number) {
    return !spec_.has_first_rules && field.name != "__time__" && TimeParser::is_serial_date(number) &&
           parse_number(text_of(field.value));
  }

  // The first value that is a time of day alone: 10:00:05, or 100005 beside a date of eight digits.
  std::optional<string_view> clock_in(const FieldFinder& finder) {
    std::optional<string_view> six_digits;
    bool has_eight_digits = false;
    for (size_t index : fields_) {
      const auto& field = finder.fields()[index];
      if (!field.present()) continue;
      string_view text = trimmed(field.value.escaped ? field.value.text(clock_) : field.value.raw);
      size_t size = leading_digits(text);
      if (size >= 1 && size <= 2 && text.substr(size, 1) == ":") return text;
      if (size != text.size() || field.value.escaped) continue;
      if (size == 6 && !six_digits) six_digits = text;
      if (size == 8) has_eight_digits = true;
    }
    return has_eight_digits ? six_digits : std::nullopt;
  }

  // Joins the clock to the first field that is its date, and to any field with their zone.
  std::optional<Instant> with_date(const FieldFinder& finder, string_view clock) {
    for (size_t index : fields_) {
      const auto& date = finder.fields()[index];
      if (!date.present() || date.value.raw.find(':') != string_view::npos) continue;
      joined_.assign(trimmed(text_of(date.value))).append(" ").append(clock);
      for (size_t zone_index : zone_fields_) {
        const auto& zone = finder.fields()[zone_index];
        if (!zone.present() || zone.value.raw.empty()) continue;
        joined_.append(" ").append(text_of(zone.value));
        break;
      }
      if (std::optional<Instant> time = stamps_.value(joined_)) return time;
    }
    return {};
  }

  struct Suffixed {
    std::optional<Instant> time;
    bool is_after_listed = false;
    string_view unread;
  };

  // The first full time among the members whose names have the suffix.
  LOGSCAN_INLINE Suffixed by_suffix(string_view json) {
    Suffixed found;
    string_view object = without_leading_space(json);
    if (object.empty() || object[0] != '{') return found;
    auto role_of = [&](string_view name) {
      return has_suffix(name) || listed_.could_match(name) ? KeyOrder::kAny : KeyOrder::kUnwanted;
    };
    Cursor members(object);
    KeyOrder::Step step;
    for (Value value; order_.next(members, step, role_of) && members.read(value);) {
      if (step.role == KeyOrder::kUnwanted) continue;
      string_view name = text_of(step.key);
      bool is_suffixed = !last_suffixed_.empty() && name == last_suffixed_;
      if (!is_suffixed && listed_.could_match(name)) {
        found.is_after_listed = true;
      } else if (!is_suffixed && has_suffix(name)) {
        last_suffixed_ = name;
        is_suffixed = true;
      }
      if (is_suffixed && (found.time = full_time(value))) {
        found.unread = members.rest();
        break;
      }
    }
    return found;
  }

  // A shortcut for a run of such events: their time, if a search shows that they have no listed name.
  std::optional<Instant> by_suffix_alone(string_view json) {
    Suffixed found = by_suffix(json);
    was_by_suffix_ = found.time && !found.is_after_listed && !rivals_.back().find(found.unread);
    if (!was_by_suffix_) return {};
    unjoined_bytes_ = found.unread.size();
    return found.time;
  }

  TimeSpec spec_;
  StampReader stamps_;
  std::vector<size_t> fields_, zone_fields_;
  std::vector<KeySearch> rivals_;  // at n, the top-level keys that lead to the first n names
  FieldFinder listed_;             // only says which keys lead to a name
  KeyOrder order_;
  bool was_by_suffix_ = false;
  size_t unjoined_bytes_ = 0;
  Buffer scratch_, clock_;
  std::string joined_, last_suffixed_;
};

}  // namespace logscan
