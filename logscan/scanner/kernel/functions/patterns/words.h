// What a word with no digit is, by its spelling alone.
#pragma once

#include <initializer_list>

#include "functions/patterns/skeleton.h"

namespace logscan::patterns {

inline bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
inline bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
inline bool is_letter(char c) { return is_lower(static_cast<char>(c | 0x20)); }
inline bool is_any_of(char c, string_view set) {
  return std::any_of(set.begin(), set.end(), [c](char each) { return each == c; });
}

// A set of short words, in any letter case.
class Words {
 public:
  explicit Words(string_view spaced) {
    for (size_t start = 0, end; start < spaced.size(); start = end + 1) {
      end = std::min(spaced.find(' ', start), spaced.size());
      string_view word = spaced.substr(start, end - start);
      buckets_[bucket_of(word)].push_back(word);
    }
  }

  bool has(string_view word) const {
    if (word.empty()) return false;
    const auto& bucket = buckets_[bucket_of(word)];
    return std::any_of(bucket.begin(), bucket.end(), [&](string_view each) { return equal_folded(each, word); });
  }

 private:
  static constexpr size_t kBuckets = 128;
  static size_t bucket_of(string_view word) { return ((word[0] & 31) * 5 + word.size()) % kBuckets; }

  std::vector<string_view> buckets_[kBuckets];
};

// What may follow a number or a time as a part of it.
inline const Words kUnits(
    "ns us ms s sec secs second seconds msec msecs millis millisecond milliseconds microsecond microseconds "
    "nanosecond nanoseconds min mins minute minutes h hr hrs hour hours day days week weeks "
    "b byte bytes kb mb gb tb pb kib mib gib tib pib b/s kb/s mb/s gb/s kib/s mib/s gib/s bps kbps mbps gbps "
    "am pm utc gmt est edt cst cdt mst mdt pst pdt cet cest eet eest bst jst kst hkt sgt aest aedt");

inline const Words kCalendar(
    "jan feb mar apr may jun jul aug sep sept oct nov dec january february march april june july august september "
    "october november december mon tue tues wed thu thur thurs fri sat sun monday tuesday wednesday thursday friday "
    "saturday sunday");

// The last words of the keys whose values say what happened, and not to what.
inline const Words kTellingKeys(
    "level lvl loglevel severity msg message error err exception cause reason status state result outcome event "
    "action op operation method type kind logger component");

// The values that say how something went, whatever their key.
inline const Words kOutcomes(
    "true false yes no ok success successful succeeded fail failed failure error timeout "
    "allow allowed accepted granted deny denied rejected refused blocked");

// SQL's keywords before a table's name.
inline const Words kBeforeTable("from join into update table");

// The words that follow `user` in a sentence, other than a name or a long participle.
inline const Words kAfterUser(
    "is was has had have does did can cannot could may must should will not no and or with without from for to in on "
    "of by at as if that who already still id name account agent data input request session login logout profile "
    "password token unknown found exists lookup sent left cache record settings preferences permissions");

// The ends of host names, and of the names of data files.
inline const Words kEndings(
    "com net org edu gov mil int info biz io co ai app dev cloud local localdomain internal lan corp svc "
    "uk de fr nl it es se ch ru cn hk tw jp kr au ca br eu us "
    "txt log csv tsv json jsonl xml yaml yml html pdf doc docx xls xlsx png jpg jpeg gif svg gz zip tar tmp parquet");

// The last word of a key such as `http.status`, `error_type` or `exitReason`.
inline string_view last_word_of(string_view key) {
  size_t start = key.size();
  while (start && is_letter(key[start - 1])) {
    --start;
    if (start && is_upper(key[start]) && is_lower(key[start - 1])) break;
  }
  return key.substr(start);
}

// As TIMED_OUT is. Shorter ones are mostly codes of countries and the like.
inline bool is_constant(string_view word) {
  return word.size() > 3 && std::all_of(word.begin(), word.end(), [](char c) { return is_upper(c) || c == '_'; });
}

inline bool is_hex(string_view word) {
  return std::all_of(word.begin(), word.end(), [](char c) { return hex_digit(c) >= 0; });
}

// Whether a word is an id that happens to have no digit: hexadecimal, or in both cases with too few vowels to be read.
inline bool is_random(string_view word) {
  if (word.size() < 7) return false;
  if (is_hex(word)) return true;
  if (word.size() < 12) return false;
  size_t capitals = 0, humps = 0;
  for (size_t i = 1; i < word.size(); ++i) {
    capitals += is_upper(word[i]);
    humps += is_upper(word[i]) && is_lower(word[i - 1]);
  }
  if (humps < 3 || 3 * capitals < word.size()) return false;
  size_t vowels = std::count_if(word.begin(), word.end(), [](char c) { return is_any_of(fold(c), "aeiou"); });
  return 4 * vowels <= word.size();
}

// Whether a word with a dot names a host, a package or a file, and not a class or a method.
inline bool is_dotted_name(string_view word) {
  size_t last = word.rfind('.');
  string_view ending = word.substr(last + 1);
  if (is_lower(ending[0]) && kEndings.has(ending)) return true;
  return word.find('.') < last && std::none_of(word.begin(), word.end(), is_upper);
}

// Whether a word with a slash is a path, and not such as `I/O` or `read/write`.
inline bool is_path(string_view word) {
  if (word.size() == 1) return false;
  size_t slash = word.find('/');
  return slash == 0 || slash != word.rfind('/') || word.find_first_of("._-") != string_view::npos;
}

}  // namespace logscan::patterns
