// Reads the parts of a time from the start of some text: by a pattern, or as a clock with all that may follow one.
#pragma once

#include <optional>
#include <tuple>

#include "formats/zones.h"
#include "number.h"

namespace logscan {

struct Instant {
  int64_t seconds = 0, nanos = 0;
  bool operator==(const Instant& o) const { return seconds == o.seconds && nanos == o.nanos; }
  bool operator<(const Instant& o) const { return std::tie(seconds, nanos) < std::tie(o.seconds, o.nanos); }
};

constexpr int64_t kDay = 86400;

inline int64_t days_since_epoch(int year, int month, int day) {
  // Counting from March puts the leap day last.
  int64_t y = year + 400, m = (month + 9) % 12;
  if (month <= 2) --y;
  return y * 365 + y / 4 - y / 100 + y / 400 + (153 * m + 2) / 5 + day - 1 - 719468 - 146097;
}

// The size of the space that the text starts with, or 0. No-break, thin and narrow spaces are spaces.
LOGSCAN_INLINE size_t space_size(string_view text) {
  if (text.empty()) return 0;
  if (byte(text[0]) < 0x80) return text[0] == ' ' ? 1 : 0;
  if (text.substr(0, 2) == "\xC2\xA0") return 2;
  string_view start = text.substr(0, 3);
  return start == "\xE2\x80\xAF" || start == "\xE2\x80\x89" || start == "\xE2\x80\x87" ? 3 : 0;
}

// One attempt to read a time from the start of some text. A match that fails may leave it anywhere.
class TimeText {
 public:
  // For `has_first_rules`, see first_time_rules.h.
  explicit TimeText(string_view text, bool has_first_rules = false)
      : p_(text.data()), end_(end_of(text)), has_first_rules_(has_first_rules) {}

  // Reads on by a pattern in strptime's notation.
  bool match(string_view pattern) {
    for (size_t i = 0; i < pattern.size(); ++i) {
      if (pattern[i] == ' ') {
        if (!take_spaces()) return false;
      } else if (pattern[i] != '%' || i + 1 == pattern.size()) {
        if (!take(pattern[i])) return false;
      } else {
        ++i;
        if (!match_directive(pattern[i], pattern.substr(i + 1))) return false;
      }
    }
    return true;
  }

  // As `match`, but takes nothing unless it all matches.
  bool attempt(string_view pattern) {
    TimeText rest = *this;
    if (!rest.match(pattern)) return false;
    *this = rest;
    return true;
  }

  // Reads ISO 8601, the common case, without a pattern to interpret. Slashes may stand for the dashes.
  LOGSCAN_INLINE bool match_iso() {
    if (!digits(year, 4, 4) || p_ == end_ || (*p_ != '-' && *p_ != '/')) return false;
    char dash = *p_++;
    if (!digits(month, 1, 2) || !take(dash) || !digits(day, 1, 2)) return false;
    if (end_ - p_ < 3 || (fold(*p_) != 't' && *p_ != '_' && !is_space(*p_)) || !is_digit(p_[1])) return true;
    const char* date_end = p_++;
    if (!digits(hour, 1, 2) || !take(':') || !digits(minute, 2, 2)) {
      p_ = date_end;
      hour = 0;
      return true;
    }
    has_clock = true;
    if (take(':') && !match_directive('S', {})) return false;
    if (has_first_rules_) {
      match_first_zone();
    } else {
      match_ending();
    }
    return true;
  }

  // Reads what may follow a clock: milliseconds after a colon, AM or PM, then a zone and a year in either order.
  LOGSCAN_INLINE void match_ending() {
    if (p_ == end_) return;
    if (TimeText rest = *this; *p_ == ':' && !nanos && rest.take(':') && rest.digits(rest.nanos, 1, 3)) {
      rest.nanos *= 1000000;
      if (!rest.is_at_digit()) *this = rest;
    }
    match_half_day();
    bool has_zone = match_zone();
    if (year < 0 && match_trailing_year() && !has_zone) match_zone();
    if (!zone_name.empty()) is_zone_in_prose = end_of(zone_name) == p_ && is_at_prose();
  }

  // An offset or a zone's name, perhaps after a space. Takes nothing if there is none.
  bool match_zone() {
    const char* start = p_;
    bool is_spaced = take_gap();
    if (p_ != end_ && (*p_ == '+' || *p_ == '-') ? match_offset(is_spaced) : match_zone_name(is_spaced)) return true;
    p_ = start;
    return false;
  }

  // The zones of the first rules. first_time_rules.h defines it.
  bool match_first_zone();

  string_view rest() const { return between(p_, end_); }
  bool is_at_digit() const { return p_ != end_ && is_digit(*p_); }
  void skip(size_t size) { p_ += size; }

  // The seconds on the wall clock since 1970, if the date exists in that year.
  std::optional<int64_t> local_seconds(int in_year) const {
    if (month < 1 || month > 12 || day < 1 || hour > 23 || minute > 59 || second > 60 || in_year < 1) return {};
    int64_t days = days_since_epoch(in_year, month, day);
    if (days >= days_since_epoch(in_year + month / 12, month % 12 + 1, 1)) return {};
    return (days + day_of_year - 1) * kDay + (hour + (afternoon ? 12 : 0)) * 3600 + minute * 60 + second;
  }

  int year = -1, month = 1, day = 1, day_of_year = 1, hour = 0, minute = 0, second = 0, nanos = 0;
  bool afternoon = false, has_clock = false, has_weekday = false;
  bool is_broken = false;  // it goes on in a way that cannot be read, so what was read is only its start
  bool is_zone_in_prose = false;  // a word in small letters follows the zone's name, as it would in a sentence
  std::optional<int> offset;
  string_view zone_name;  // an abbreviation or a region, known or not
  string_view unix_time;  // in place of all the rest

 private:
  LOGSCAN_INLINE bool take(char c) {
    if (p_ >= end_ || *p_ != c) return false;
    ++p_;
    return true;
  }

  LOGSCAN_INLINE bool digits(int& out, int least, int most) {
    int value = 0, count = 0;
    for (; count < most && p_ + count < end_ && is_digit(p_[count]); ++count) value = value * 10 + (p_[count] - '0');
    if (count < least) return false;
    out = value;
    p_ += count;
    return true;
  }

  LOGSCAN_INLINE bool take_gap() {
    const char* start = p_;
    p_ = after_gap();
    return p_ != start;
  }

  // A tab is no part of a gap, since it ends a column.
  LOGSCAN_INLINE const char* after_gap() const {
    const char* p = p_;
    while (size_t size = space_size(between(p, end_))) p += size;
    return p;
  }

  bool take_spaces() {
    const char* start = p_;
    do {
      p_ = skip_space(p_, end_);
    } while (!has_first_rules_ && take_gap());
    return p_ != start;
  }

  // Whether a word that stops here is whole, and not the start of a name such as `IST-web1` or `pm.log`.
  bool ends_word(const char* p) const {
    if (p != end_ && (*p == '.' || *p == '-')) return p + 1 == end_ || is_space(p[1]);
    return p == end_ || is_space(*p) || space_size(between(p, end_)) ||
           string_view("[]):,;|\"'>\x1B").find(*p) != string_view::npos;
  }

  void match_half_day() {
    const char* letter = after_gap();
    if (end_ - letter < 2 || (fold(*letter) != 'a' && fold(*letter) != 'p')) return;
    bool is_pm = fold(*letter) == 'p';
    for (string_view tail : {"m", ".m.", ". m."}) {
      if (!equal_folded(between(letter + 1, end_).substr(0, tail.size()), tail)) continue;
      const char* after = letter + 1 + tail.size();
      bool has_offset = end_ - after > 1 && (*after == '+' || *after == '-') && is_digit(after[1]);
      if (!(ends_word(after) || has_offset) || (is_pm ? hour == 0 : hour > 12)) return;
      hour = hour % 12 + (is_pm ? 12 : 0);
      p_ = after;
      return;
    }
  }

  // After a bare month and day, a number far from the present more likely starts the message.
  bool match_trailing_year() {
    if (end_ - p_ < 5 || is_letter(p_[1])) return false;
    TimeText rest = *this;
    if (!rest.match(" %Y") || !ends_word(rest.p_)) return false;
    if (!has_weekday && (rest.year < 1970 || rest.year > 2037)) return false;
    *this = rest;
    return true;
  }

  // From a sign on. After a space, what is no likely offset is the start of a message.
  bool match_offset(bool is_spaced) {
    int sign = *p_++ == '-' ? -1 : 1, hours = 0, minutes = 0;
    const char* start = p_;
    if (!digits(hours, 1, 2)) return false;
    bool is_short = p_ - start == 1;
    if (end_ - p_ > 1 && *p_ == ':' && is_digit(p_[1])) ++p_;
    bool has_minutes = digits(minutes, 2, 2), is_valid = hours <= 18 && minutes < 60 && !is_at_digit();
    if (is_spaced && has_minutes) {
      if (!is_valid && start[2] == ':') is_broken = true;
      if (!is_valid || minutes % 15) return false;
    } else if (is_spaced) {
      if (is_short || !is_valid || hours > 14 || !ends_word(p_) || (hours >= 10 && is_at_lower_word())) return false;
    } else if (!is_valid) {
      is_broken = true;
      return false;
    }
    offset = sign * (hours * 3600 + minutes * 60);
    return true;
  }

  // As in `-12 degrees`.
  bool is_at_lower_word() const {
    if (!is_at_prose()) return false;
    const char* after = skip_letters(p_ + 1, end_);
    return after == end_ || is_space(*after);
  }

  // Whether a space and a word in small letters come next, and that is no level or `key=`.
  bool is_at_prose() const {
    if (end_ - p_ < 2 || *p_ != ' ' || !is_letter(p_[1]) || is_upper(p_[1])) return false;
    const char* after = skip_letters(p_ + 1, end_);
    return (after == end_ || *after != '=') && !is_level_word(between(p_ + 1, after));
  }

  bool match_zone_name(bool is_spaced) {
    char closer = take('(') ? ')' : take('[') ? ']' : 0;
    const char* start = p_;
    p_ = skip_letters(p_, end_);
    string_view word = between(start, p_);
    if (word.empty()) return false;
    bool is_utc = equal_folded(word, "utc") || equal_folded(word, "gmt") || word == "UT";
    if (!closer && (word == "Z" || (word == "z" && !is_spaced))) {
      if (is_spaced && !ends_word(p_)) return false;
      offset = 0;
      return true;
    }
    if (is_utc) {
      const char* after = p_;
      take_gap();
      if (p_ == end_ || (*p_ != '+' && *p_ != '-') || !match_offset(p_ != after)) {
        p_ = after;
        if (!ends_word(p_)) return false;
        offset = 0;
      }
    } else if (p_ != end_ && *p_ == '/' && is_area(word)) {
      auto is_in_name = [](char c) {
        return is_letter(c) || is_digit(c) || c == '/' || c == '_' || c == '-' || c == '+';
      };
      p_ = std::find_if_not(p_, end_, is_in_name);
      zone_name = between(start, p_);
    } else if (string_view name = between(start, end_).substr(0, 7);
               name == "EST5EDT" || name == "CST6CDT" || name == "MST7MDT" || name == "PST8PDT") {
      zone_name = name;
      p_ = end_of(name);
    } else if (is_upper(word[0]) && ends_word(p_) && (find_abbreviation(word) || (!closer && is_unknown_zone(word)))) {
      zone_name = between(start, p_);
    } else if (closer == ')' && !region_called(word).empty()) {  // `[MT]` is more likely a thread
      zone_name = word;
    } else {
      return false;
    }
    if (!closer || take(closer)) return true;
    offset.reset();
    zone_name = {};
    return false;
  }

  // Whether the word just read is a zone, by its looks or its place. It reads on through a name of several words.
  bool is_unknown_zone(string_view word) {
    if (word.size() > 1 && !is_upper(word[1])) return take_zone_in_words(word);
    if (word.size() < 2 || word.size() > 5) return false;
    // After syslog's time comes a host, which may be called anything.
    if (year < 0)
      return has_weekday ? !is_level_word(word) && TimeText(*this).match_trailing_year() : is_before_colon(word);
    return looks_like_abbreviation(word) || (is_before_postgres_tag() && !is_common_word(word));
  }

  bool is_before_colon(string_view word) const { return p_ != end_ && *p_ == ':' && looks_like_abbreviation(word); }

  bool is_before_postgres_tag() const {
    if (rest().substr(0, 2) != " [") return false;
    string_view after = between(skip_digits(p_ + 2, end_), end_);
    if (after.substr(0, 2) != "] ") return false;
    string_view tag = between(skip_letters(after.data() + 2, end_), end_);
    return tag.substr(0, 3) == ":  ";
  }

  // As in `Central European Standard Time` or `Pacific Time`.
  bool take_zone_in_words(string_view first) {
    constexpr string_view kTime = " Time";
    if (rest().substr(0, kTime.size()) == kTime && ends_word(p_ + kTime.size()) &&
        !region_called(between(first.data(), p_ + kTime.size())).empty()) {
      p_ += kTime.size();
      return true;
    }
    const char* p = p_;
    for (int words = 0; words < 3 && end_ - p > 1 && *p == ' ' && is_upper(p[1]); ++words) {
      for (string_view last : {" Standard Time", " Daylight Time", " Summer Time"}) {
        if (between(p, end_).substr(0, last.size()) != last) continue;
        p_ = p + last.size();
        return true;
      }
      p = skip_letters(p + 1, end_);
    }
    return false;
  }

  bool match_fraction() {
    const char* start = p_;
    if (!digits(nanos, 1, 9)) return false;
    for (ptrdiff_t size = p_ - start; size < 9; ++size) nanos *= 10;
    p_ = skip_digits(p_, end_);
    return true;
  }

  // The position in `names` of the one that comes next, in full or as its first three letters; or -1.
  template <size_t N>
  int match_name(const string_view (&names)[N]) {
    for (size_t i = 0; i < N && end_ - p_ >= 3; ++i) {
      if (fold(*p_) != names[i][0] || !equal_folded({p_, 3}, names[i].substr(0, 3))) continue;
      p_ += equal_folded(rest().substr(0, names[i].size()), names[i]) ? names[i].size() : 3;
      return static_cast<int>(i);
    }
    return -1;
  }

  bool match_directive(char directive, string_view following) {
    static constexpr string_view kMonths[] = {"january", "february", "march",     "april",   "may",      "june",
                                              "july",    "august",   "september", "october", "november", "december"};
    static constexpr string_view kDays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                            "friday", "saturday", "sunday"};
    switch (directive) {
      case 'Y':
        return digits(year, 4, 4);
      case 'y':
        if (!digits(year, 2, 2)) return false;
        year += year < 69 ? 2000 : 1900;
        return true;
      case 'm':
        return digits(month, 1, 2);
      case 'b':
      case 'B':
        month = match_name(kMonths) + 1;
        return month > 0;
      case 'd':
      case 'e':
        take(' ');
        return digits(day, 1, 2);
      case 'j':
        return digits(day_of_year, 1, 3) && day_of_year >= 1 && day_of_year <= 366;
      case 'a':
      case 'A':
        has_weekday = match_name(kDays) >= 0;
        return has_weekday;
      case 'H':
        has_clock = digits(hour, 1, 2);
        return has_clock;
      case 'I':
        has_clock = digits(hour, 1, 2);
        if (!has_clock || hour > 12) return false;
        hour %= 12;
        return true;
      case 'M':
        return digits(minute, 1, 2);
      case 'S':
        if (!digits(second, 1, 2)) return false;
        if (end_ - p_ > 1 && (*p_ == '.' || *p_ == ',') && is_digit(p_[1]) &&
            (following.empty() || following[0] != *p_)) {
          ++p_;
          match_fraction();
        }
        return true;
      case 'f':
        return match_fraction();
      case 'p':
        afternoon = equal_folded(rest().substr(0, 2), "pm") && hour < 12;
        if (end_ - p_ < 2 || fold(p_[1]) != 'm' || (fold(*p_) != 'a' && fold(*p_) != 'p')) return false;
        p_ += 2;
        return true;
      case 'z':
      case 'Z':
        return has_first_rules_ ? match_first_zone() : match_zone();
      case 'F':
        return match("%Y-%m-%d");
      case 'T':
        return match("%H:%M:%S");
      default:
        return directive == '%' && take('%');
    }
  }

  const char *p_, *end_;
  bool has_first_rules_;
};

}  // namespace logscan
