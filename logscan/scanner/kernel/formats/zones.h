// Time zones: what their abbreviations and regions mean, and which capital words after a time are none.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "text.h"

namespace logscan {

// A time zone: from each local time onwards, in ascending order, the seconds by which it is ahead of UTC.
using Zone = std::vector<std::pair<int64_t, int64_t>>;

inline int64_t offset_in(const Zone& zone, int64_t local) {
  auto after = std::upper_bound(zone.begin(), zone.end(), local, [](int64_t t, auto& span) { return t < span.first; });
  return zone.empty() ? 0 : (after == zone.begin() ? after : after - 1)->second;
}

// The zone of a name such as Europe/Paris, or an empty one. The kernel has no zone data, so its host sets this.
inline Zone (*load_region)(const std::string& name) = [](const std::string&) { return Zone(); };

inline bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
inline bool is_letter(char c) { return fold(c) >= 'a' && fold(c) <= 'z'; }

inline const char* skip_letters(const char* p, const char* end) {
  while (p < end && is_letter(*p)) ++p;
  return p;
}

// A set of words of up to eight ASCII letters, in any case. Most lines of a text log ask one, so words are numbers.
class Words {
 public:
  // Each word has a space after it.
  explicit Words(string_view words) {
    for (size_t space; (space = words.find(' ')) != string_view::npos; words.remove_prefix(space + 1)) {
      codes_.push_back(code(words.substr(0, space)));
    }
    std::sort(codes_.begin(), codes_.end());
  }

  bool has(string_view word) const { return std::binary_search(codes_.begin(), codes_.end(), code(word)); }

  static constexpr uint64_t code(string_view word) {
    uint64_t number = 0;
    if (word.size() > sizeof number) return 0;
    for (char c : word) number = number << 8 | static_cast<uint8_t>(c | 0x20);
    return number;
  }

 private:
  std::vector<uint64_t> codes_;
};

inline bool is_level_word(string_view word) {
  static const Words kLevels(
      "trace debug info notice warn warning error fatal critical crit severe alert emerg panic verbose config fine "
      "finer finest log note trc dbg inf wrn err ftl crt vrb trac debu erro fata d i w e f ");
  return kLevels.has(word);
}

struct Abbreviation {
  constexpr Abbreviation(string_view name, double hours, bool is_ambiguous = false)
      : code(Words::code(name)), offset(static_cast<int>(hours * 3600)), is_ambiguous(is_ambiguous) {}
  uint64_t code;
  int offset;  // of its commonest meaning
  bool is_ambiguous;
};

inline const Abbreviation* find_abbreviation(string_view word) {
  static constexpr Abbreviation kKnown[] = {
      {"PST", -8},      {"PDT", -7},        {"MST", -7},       {"MDT", -6},        {"CST", -6, true}, {"CDT", -5},
      {"EST", -5},      {"EDT", -4},        {"CET", 1},        {"CEST", 2},        {"EET", 2},        {"EEST", 3},
      {"WET", 0},       {"WEST", 1},        {"MET", 1},        {"MEST", 2},        {"MEZ", 1},        {"MESZ", 2},
      {"BST", 1, true}, {"IST", 5.5, true}, {"IDT", 3},        {"MSK", 3},         {"MSD", 4},        {"TRT", 3},
      {"JST", 9},       {"KST", 9},         {"HKT", 8},        {"SGT", 8},         {"MYT", 8},        {"PHT", 8},
      {"ICT", 7},       {"WIB", 7},         {"WITA", 8},       {"WIT", 9},         {"PKT", 5},        {"NPT", 5.75},
      {"AFT", 4.5},     {"IRST", 3.5},      {"IRDT", 4.5},     {"GST", 4, true},   {"UZT", 5},        {"YEKT", 5},
      {"AEST", 10},     {"AEDT", 11},       {"ACST", 9.5},     {"ACDT", 10.5},     {"AWST", 8},       {"ChST", 10},
      {"NZST", 12},     {"NZDT", 13},       {"FJT", 12},       {"SST", -11, true}, {"HST", -10},      {"HDT", -9},
      {"AKST", -9},     {"AKDT", -8},       {"AST", -4, true}, {"ADT", -3},        {"NST", -3.5},     {"NDT", -2.5},
      {"BRT", -3},      {"BRST", -2},       {"ART", -3},       {"UYT", -3},        {"CLT", -4},       {"CLST", -3},
      {"COT", -5},      {"PET", -5},        {"VET", -4},       {"SAST", 2},        {"CAT", 2},        {"EAT", 3},
      {"WAT", 1}};
  if (word.size() < 3 || word.size() > 4 || !is_upper(word[0]) || !is_upper(word.back())) return nullptr;
  uint64_t code = Words::code(word);
  auto found = std::find_if(std::begin(kKnown), std::end(kKnown), [&](auto& known) { return known.code == code; });
  return found == std::end(kKnown) ? nullptr : found;
}

// The region of a name that leaves summer time to the date, or empty text.
inline string_view region_called(string_view name) {
  static constexpr std::pair<string_view, string_view> kRegions[] = {
      {"ET", "America/New_York"},    {"Eastern Time", "America/New_York"},
      {"CT", "America/Chicago"},     {"Central Time", "America/Chicago"},
      {"MT", "America/Denver"},      {"Mountain Time", "America/Denver"},
      {"PT", "America/Los_Angeles"}, {"Pacific Time", "America/Los_Angeles"}};
  for (auto [called, region] : kRegions) {
    if (called == name) return region;
  }
  return {};
}

// Whether a word starts a message, though like nearly all zones it is a few capitals that end in T.
inline bool is_common_word(string_view word) {
  static const Words kWords(
      "get put post set net not out let bit hit hot cut dot bot but act alt apt att crt cnt dst ent evt ext fit fmt "
      "git got int iot jit jwt kit lot mgt mnt nat nft opt pat pot prt rpt rst rtt sat txt unt yet "
      "acct addt beat best boot cart cast cert chat cost dart dict dist dnat edit exit fact fast font halt hint host "
      "init inst just last left lint list lost mgmt most mqtt must next part past plot port quit rest root rust salt "
      "sect sent shut slot smrt snat soft sort spot stat stmt test text that unit virt wait want what "
      "boost burst first ghost guest mcast bcast trust ");
  return kWords.has(word) || is_level_word(word);
}

// Zones that may as well start a message, as in `CT scan`. Clocks print those of the first kind, and not the second.
inline bool is_printed_zone_and_word(string_view name) {
  static const Words kNames("cat eat met west wet wit ");
  return kNames.has(name);
}
inline bool is_rare_zone_and_word(string_view name) {
  static const Words kNames("et ct mt pt aft art cot pet vet ");
  return kNames.has(name);
}

inline bool looks_like_abbreviation(string_view word) {
  if (word.size() == 2) return !region_called(word).empty();
  if (word.size() < 3 || word.size() > 5 || word.back() != 'T') return false;
  if (word.size() == 5 && word[3] != 'S' && word[3] != 'D') return false;
  return std::all_of(word.begin(), word.end(), is_upper) && !is_common_word(word);
}

// Whether the word comes before the slash in regions' names.
inline bool is_area(string_view word) {
  static const Words kAreas(
      "africa america arctic asia atlantic europe indian pacific etc us canada brazil chile mexico ");
  return is_upper(word[0]) && (kAreas.has(word) || word == "Australia" || word == "Antarctica");
}

}  // namespace logscan
