// Bloom filters of the tokens that search terms match. Indexes store them, so the hash and the layout are a format.
//
// Texts that a term could find equal must hash alike. So the hash ignores letter case, final full stops, a number's
// `.0`, and every character outside ASCII but the two that change case into an ASCII letter.
#pragma once

#include <array>
#include <vector>

#include "text.h"

namespace logscan {

inline uint64_t hash_of_token(string_view token) {
  while (!token.empty() && token.back() == '.') token.remove_suffix(1);
  if (token.size() > 2 && token.back() == '0') {
    size_t point = token.find_last_not_of('0');
    if (point != string_view::npos && token[point] == '.') token = token.substr(0, point);
  }
  uint64_t hash = 0;
  for (size_t at = 0; at < token.size(); ++at) {
    unsigned c = byte(token[at]);
    if (c >= 0x80) {
      c = token.compare(at, 3, "\xE2\x84\xAA") == 0 ? 'k' : token.compare(at, 2, "\xC5\xBF") == 0 ? 's' : 0;
      if (!c) continue;
    }
    hash = (hash << 7 | hash >> 57) + (c | 0x20);
  }
  hash = (hash ^ hash >> 32) * 0x9E3779B97F4A7C15;
  hash = (hash ^ hash >> 29) * 0xBF58476D1CE4E5B9;
  return hash ^ hash >> 32;
}

// The delimiters are those of language/search/terms.py.
template <class Visit>
void for_each_token_hash(string_view text, Visit visit) {
  static constexpr auto kDelimiters = [] {
    std::array<bool, 256> table{true};
    for (char c : string_view(" \n\t\r,'\";=()[]{}?@&<>/:")) table[static_cast<unsigned char>(c)] = true;
    return table;
  }();
  for (const char *p = text.data(), *end = end_of(text); p < end;) {
    const char* start = p;
    while (p < end && !kDelimiters[byte(*p)]) ++p;
    if (p != start) visit(hash_of_token(between(start, p)));
    p += p < end;
  }
}

// A token sets six bits in one 64-bit word. The number of words is a power of two.
inline uint64_t bits_of(uint64_t hash) {
  uint64_t bits = 0;
  for (int shift = 28; shift < 64; shift += 6) bits |= uint64_t{1} << (hash >> shift & 63);
  return bits;
}

class TokenFilter {
 public:
  explicit TokenFilter(size_t text_bytes) {
    size_t size = 1;
    while (size < text_bytes / 64 && size < kMaxWords) size *= 2;
    words_.resize(size);
  }

  void add(string_view text) {
    for_each_token_hash(text, [&](uint64_t hash) { words_[hash & (words_.size() - 1)] |= bits_of(hash); });
  }

  // Folds the filter in half for as long as a third of its bits or fewer are set.
  string_view finish() {
    for (size_t half; (half = words_.size() / 2); words_.resize(half)) {
      size_t set = 0;
      for (size_t i = 0; i < half; ++i) set += __builtin_popcountll(words_[i] | words_[half + i]);
      if (3 * set > 64 * half) break;
      for (size_t i = 0; i < half; ++i) words_[i] |= words_[half + i];
    }
    return {reinterpret_cast<const char*>(words_.data()), 8 * words_.size()};
  }

  static bool may_hold(string_view filter, string_view text) {
    bool all = true;
    if (filter.size() < 8) return all;
    for_each_token_hash(text, [&](uint64_t hash) {
      uint64_t word;
      std::memcpy(&word, filter.data() + 8 * (hash & (filter.size() / 8 - 1)), 8);
      all &= (word & bits_of(hash)) == bits_of(hash);
    });
    return all;
  }

 private:
  static constexpr size_t kMaxWords = 1 << 22;

  std::vector<uint64_t> words_;
};

}  // namespace logscan
