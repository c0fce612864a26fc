// Reads the times that logs write, in a field or in a line, as instants. It reads the whole stamp or none of it.
#pragma once

#include <map>

#include "formats/first_time_rules.h"
#include "formats/line_stamps.h"

namespace logscan {

// The abbreviations that a zone uses, each with its offset.
using Abbreviations = std::map<std::string, int, std::less<>>;

// The zones' names that were not sure: an ambiguous one with the offset that it was given, an unknown one with none.
using DoubtfulZones = std::map<std::string, std::optional<int>, std::less<>>;

// One thread may use a parser at a time.
class TimeParser {
 public:
  // With a pattern, only times of that spelling are read. The zone is that of times that state none.
  TimeParser(std::string pattern, Zone zone, Abbreviations abbreviations = {}, bool has_first_rules = false)
      : pattern_(std::move(pattern)),
        zone_(std::move(zone)),
        abbreviations_(std::move(abbreviations)),
        has_first_rules_(has_first_rules) {}

  // A time with no year is taken to be the latest such time that is not after this one. Until then it is no time.
  void set_latest(int64_t seconds) { latest_ = seconds; }

  DoubtfulZones take_doubtful_zones() { return std::exchange(doubtful_, {}); }

  // A field's value: a time, perhaps with remarks after its zone, as in `… +0000 UTC`.
  std::optional<Instant> value(string_view text) const {
    text = between(skip_space(text.data(), end_of(text)), end_of(text));
    if (has_first_rules_ || !pattern_.empty()) {
      if (std::optional<Instant> time = pattern_.empty() ? from_unix_time(text) : std::nullopt) return time;
      std::optional<TimeText> time = match_fixed(text);
      return time && is_remark(time->rest()) ? instant(*time) : std::nullopt;
    }
    text = without_padding(text);
    if (std::optional<TimeText> time = stamp_at(text)) return is_whole_value(*time) ? instant(*time) : std::nullopt;
    return from_number(text);
  }

  // The time that a line of text starts with, perhaps in a bracket or after a short prefix.
  std::optional<Instant> line_start(string_view line) const {
    std::optional<TimeText> time = match_line(line);
    return time ? instant(*time) : std::nullopt;
  }

  // Whether the line starts so, even if its zone is not known and it has no time.
  bool is_stamped(string_view line) const {
    constexpr int kLeapYear = 2000;
    std::optional<TimeText> time = match_line(line);
    return time && time->local_seconds(time->year >= 0 ? time->year : kLeapYear);
  }

  // Whether a number is among the days since 1900 by which spreadsheets write the dates from 1970 to 2099.
  static bool is_serial_date(Instant number) { return number.seconds >= kSerialEpoch && number.seconds <= 73050; }

  // Such a number is a local time, and is rounded to the second since its fraction is cut short.
  Instant from_serial_date(Instant number) const {
    int64_t local = (number.seconds - kSerialEpoch) * kDay + (number.nanos * kDay + 500'000'000) / 1'000'000'000;
    return {local - offset_in(zone_, local), 0};
  }

  // Reads Unix time. The unit is told from the size: seconds up to the year 5138, then ms, µs and ns.
  static std::optional<Instant> from_unix_time(string_view text) {
    const char* point = skip_digits(text.data(), end_of(text));
    std::optional<Number> number = parse_number(text);
    if (!number || number->real < 0 || number->real >= 1e20) return {};
    int64_t unit = number->real < 1e11 ? 1000000000 : number->real < 1e14 ? 1000000 : number->real < 1e17 ? 1000 : 1;
    unsigned __int128 nanos = 0;
    if (point == end_of(text) || (*point == '.' && skip_digits(point + 1, end_of(text)) == end_of(text))) {
      for (char c : between(text.data(), point)) nanos = nanos * 10 + static_cast<unsigned>(c - '0');
      nanos *= static_cast<uint64_t>(unit);
      for (const char* p = next_or_end(point, end_of(text)); p < end_of(text) && unit >= 10; ++p) {
        unit /= 10;
        nanos += static_cast<uint64_t>((*p - '0') * unit);
      }
    } else {
      nanos = static_cast<unsigned __int128>(std::round(number->real * static_cast<double>(unit) / 1000)) * 1000;
    }
    return Instant{static_cast<int64_t>(nanos / 1000000000), static_cast<int64_t>(nanos % 1000000000)};
  }

 private:
  static constexpr int64_t kSerialEpoch = 25569;
  static constexpr size_t kMaxRegions = 1024, kMaxDoubtful = 8, kMaxNameBytes = 48;

  static bool is_remark(string_view rest) { return rest.empty() || is_space(rest[0]) || rest[0] == '['; }

  static string_view without_padding(string_view text) {
    while (size_t size = space_size(text)) text.remove_prefix(size);
    while (!text.empty()) {
      size_t size = is_space(text.back()) ? 1 : 0;
      for (size_t wide = 2; byte(text.back()) >= 0x80 && wide <= std::min<size_t>(3, text.size()); ++wide) {
        if (space_size(text.substr(text.size() - wide)) == wide) size = wide;
      }
      if (!size) break;
      text.remove_suffix(size);
    }
    return text;
  }

  // Unix time, and .NET's and Windows' own counts.
  static std::optional<Instant> from_number(string_view text) {
    size_t size = skip_digits(text.data(), end_of(text)) - text.data();
    if (size == 0 && text.size() > 7 && text.substr(0, 7).find("/Date(") != string_view::npos) {
      // Any offset after the milliseconds only says where they were taken.
      const char* start = text.data() + text.find('(') + 1;
      string_view millis = between(start, skip_digits(start, end_of(text)));
      if (millis.empty() || millis.size() > 14 || text.find(')') == string_view::npos) return {};
      int64_t count = std::stoll(std::string(millis));
      return Instant{count / 1000, count % 1000 * 1000000};
    }
    // It is spelt as 20260304100005 is, but is no date.
    if ((size == 14 || size == 17) && starts_with_century(text)) return {};
    if (size == 18 && size == text.size()) {
      // Ticks of 100 ns from the year 1 or 1601. As nanoseconds, those of this century would be in 1990 or 1974.
      int64_t ticks = std::stoll(std::string(text));
      for (int64_t epoch : {62'135'596'800, 11'644'473'600}) {
        int64_t seconds = ticks / 10'000'000 - epoch;
        if (seconds >= 946'684'800 && seconds < 4'102'444'800) return Instant{seconds, ticks % 10'000'000 * 100};
      }
    }
    return from_unix_time(text);
  }

  // What follows a time with no zone could be one, or a way to say PM.
  bool is_whole_value(const TimeText& time) const {
    string_view rest = time.rest();
    if (rest.empty()) return true;
    if (time.offset || !time.zone_name.empty()) return is_remark(rest) || space_size(rest);
    if (!time.has_clock || !space_size(rest)) return false;
    rest.remove_prefix(space_size(rest));
    string_view word = between(rest.data(), skip_letters(rest.data(), end_of(rest)));
    if (word.size() > 1 && is_common_word(word)) return true;
    if (word.size() == rest.size()) doubt(word, std::nullopt);
    return false;
  }

  // By the pattern, or else by the first rules.
  std::optional<TimeText> match_fixed(string_view text) const {
    if (pattern_.empty()) return stamp_by_first_rules(text);
    if (TimeText time(text, has_first_rules_); !text.empty() && time.match(pattern_)) return time;
    return {};
  }

  std::optional<TimeText> match_line(string_view line) const {
    line = without_colour(line);
    if (line.substr(0, 8) == "# Time: ") line.remove_prefix(8);  // MySQL's slow query log
    if (!has_first_rules_) {
      if (pattern_.empty()) return stamp_in_line(line);
      return after_prefix(line, [&](string_view text, Place) { return match_fixed(text); });
    }
    std::optional<TimeText> time = match_fixed(line);
    if (!time && !line.empty() && (line[0] == '[' || line[0] == '<' || line[0] == '"'))
      time = match_fixed(line.substr(1));
    return time && (time->has_clock || !pattern_.empty()) ? time : std::nullopt;
  }

  std::optional<Instant> instant(const TimeText& time) const {
    if (!time.unix_time.empty()) return from_unix_time(time.unix_time);
    if (time.is_broken || (time.year < 0 && !latest_)) return {};
    std::optional<int> offset = time.offset;
    const Zone* zone = &zone_;
    if (!time.zone_name.empty() && !resolve(time.zone_name, offset, zone)) return {};
    // 1970 + latest / 365 days is never below the latest year, and eight years back always has a 29 February.
    int first = time.year >= 0 ? time.year : static_cast<int>(1970 + *latest_ / (365 * kDay));
    for (int year = first; year >= (time.year >= 0 ? first : first - 9); --year) {
      std::optional<int64_t> local = time.local_seconds(year);
      if (!local) continue;
      int64_t seconds = *local - (offset ? *offset : offset_in(*zone, *local));
      if (time.year < 0 && seconds > *latest_) continue;
      bool may_mislead = time.is_zone_in_prose && *local - seconds != offset_in(zone_, *local);
      if (may_mislead && !is_taken_as_zone(time.zone_name, *local - seconds)) return {};
      return Instant{seconds, time.nanos};
    }
    return {};
  }

  // For a name that could start the message. If it is a word too, it is noted with a space after it.
  bool is_taken_as_zone(string_view name, int64_t offset) const {
    bool is_rare = is_rare_zone_and_word(name);
    if (is_rare || is_printed_zone_and_word(name)) {
      doubt(std::string(name) + ' ', is_rare ? std::nullopt : std::optional<int>(offset));
    }
    return !is_rare;
  }

  // Sets the offset or the zone that a name stands for, if it is known.
  bool resolve(string_view name, std::optional<int>& offset, const Zone*& zone) const {
    // Moscow's standard time was an hour later from 2011 to 2014, under the same name.
    string_view place = name == "MSK" ? "Europe/Moscow" : region_called(name);
    if (name.find_first_of("/5678") != string_view::npos) place = name.substr(0, kMaxNameBytes);
    if (!place.empty()) {
      zone = &region(place);
      if (!zone->empty()) return true;
    }
    if (auto own = abbreviations_.find(name); own != abbreviations_.end()) {
      offset = own->second;
    } else if (const Abbreviation* known = find_abbreviation(name)) {
      offset = known->offset;
      if (known->is_ambiguous) doubt(name, offset);
    } else {
      doubt(name, std::nullopt);
    }
    return offset.has_value();
  }

  const Zone& region(string_view name) const {
    if (auto found = regions_.find(name); found != regions_.end()) return found->second;
    if (regions_.size() == kMaxRegions) regions_.clear();
    return regions_.emplace(name, load_region(std::string(name))).first->second;
  }

  void doubt(string_view name, std::optional<int> offset) const {
    name = name.substr(0, kMaxNameBytes);
    if (doubtful_.size() < kMaxDoubtful && !doubtful_.count(name)) doubtful_.emplace(name, offset);
  }

  std::string pattern_;
  Zone zone_;
  Abbreviations abbreviations_;
  bool has_first_rules_;
  std::optional<int64_t> latest_;
  mutable std::map<std::string, Zone, std::less<>> regions_;
  mutable DoubtfulZones doubtful_;
};

// Whether the line starts with a time, as the pattern spells it or, with no pattern, in a known spelling.
inline bool starts_with_time(string_view line, std::string pattern) {
  return TimeParser(std::move(pattern), {}).is_stamped(line);
}

}  // namespace logscan
