// Finds literal texts in bytes: one by two of its bytes, and many by one pass whose cost hardly grows with their number.
#pragma once

#include <algorithm>
#include <array>
#include <stdexcept>
#include <vector>

#include "scan/hash_sets.h"
#include "text.h"

namespace logscan {

// Search tests for the escapes that can hide a literal with no quote, backslash or control character. They read one byte
// ahead.
constexpr auto kUnicodeEscape = [](auto load, const char* at) { return (load(at) == '\\') & (load(at + 1) == 'u'); };
constexpr auto kUnicodeOrSlashEscape = [](auto load, const char* at) {
  return (load(at) == '\\') & ((load(at + 1) == 'u') | (load(at + 1) == '/'));
};

// As `is_ascii`, and several times quicker for a line or a window.
inline bool is_long_ascii(string_view text) {
  Vec seen{};
  for (; text.size() >= 4 * kLanes; text.remove_prefix(4 * kLanes)) {
    const char* p = text.data();
    seen = seen | ((Vec::load(p) | Vec::load(p + kLanes)) | (Vec::load(p + 2 * kLanes) | Vec::load(p + 3 * kLanes)));
  }
  return !seen.below('\0').bits() && is_ascii(text);
}

class Literal {
 public:
  // If it is `folded`, ASCII's letters match in either case.
  Literal(std::string text, bool folded) : text_(std::move(text)), folded_(folded), anchors_{0, text_.size() - 1} {
    if (text_.empty()) throw std::invalid_argument("a needle is empty");
  }

  const std::string& text() const { return text_; }
  size_t size() const { return text_.size(); }

  LOGSCAN_INLINE bool is_at(const char* p, const char* end) const {
    if (static_cast<size_t>(end - p) < size()) return false;
    return equal_short({p, size()}, text_) || (folded_ && equal_folded({p, size()}, text_));
  }

  // Where it first starts from p on, or `end`.
  const char* find(const char* p, const char* end) const {
    if (static_cast<size_t>(end - p) < size()) return end;
    auto find_by = [&, stop = end - size() + 1](auto test) {
      for (const char* at = p; (at = find_far(at, stop, test)) < stop; ++at) {
        if (is_at(at, end)) return at;
      }
      return end;
    };
    auto [a, b] = anchors_;
    return folded_ ? find_by(anchored<true>(a, b)) : find_by(anchored<false>(a, b));
  }

  // Calls use(mark, offset). The mark is as `count_lines` wants, and is on the literal's byte at that offset. It reads
  // less than `size()` bytes ahead.
  template <class Use>
  auto with_mark(Use use) const {
    size_t a = std::min(anchors_[0], anchors_[1]), gap = std::max(anchors_[0], anchors_[1]) - a;
    auto case_of = [&](char c) { return folded_ && fold(c) >= 'a' && fold(c) <= 'z' ? '\x20' : '\0'; };
    auto mark = [&](auto first_case, auto second_case) {
      char first = static_cast<char>(text_[a] | first_case), second = static_cast<char>(text_[a + gap] | second_case);
      return [=](const char* at, Vec others) {
        return ((Vec::load(at) | first_case) == first).choose((Vec::load(at + gap) | second_case) == second, others);
      };
    };
    std::integral_constant<char, 0> none;
    return folded_ ? use(mark(case_of(text_[a]), case_of(text_[a + gap])), a) : use(mark(none, none), a);
  }

  // Anchors on the pair of bytes that is rarest in this data. Rare bytes are not enough: in `section-4471`, the rarest
  // two may both lie in a prefix that every line has.
  void choose_anchors(string_view sample) {
    if (size() < 2 || sample.size() < size()) return;
    auto hits = [&, end = end_of(sample) - size() + 1](size_t a, size_t b) {
      size_t count = 0;
      auto test = anchored<true>(a, b);
      for (const char* p = sample.data(); (p = find_far(p, end, test)) < end; ++p) ++count;
      return count;
    };
    std::vector<std::pair<size_t, size_t>> by_rarity;
    for (size_t i = 0; i < size(); ++i) by_rarity.emplace_back(hits(i, i), i);
    std::sort(by_rarity.begin(), by_rarity.end());
    size_t fewest = sample.size();
    for (size_t rank = 0; rank < std::min<size_t>(size(), 3); ++rank) {
      for (size_t other = rank + 1; other < size() && fewest > 0; ++other) {
        size_t a = by_rarity[rank].second, b = by_rarity[other].second, count = hits(a, b);
        if (count < fewest) {
          fewest = count;
          anchors_ = {a, b};
        }
      }
    }
  }

 private:
  template <bool kFolded>
  struct Anchored {
    static constexpr char kCase = kFolded ? 0x20 : 0;
    size_t a, b;
    char first, second;

    template <class Load>
    LOGSCAN_INLINE auto operator()(Load load, const char* at) const {
      return ((load(at + a) | kCase) == static_cast<char>(first | kCase)) &
             ((load(at + b) | kCase) == static_cast<char>(second | kCase));
    }
  };

  // A search test for its bytes at positions `a` and `b`.
  template <bool kFolded>
  Anchored<kFolded> anchored(size_t a, size_t b) const {
    return {a, b, text_[a], text_[b]};
  }

  std::string text_;
  bool folded_;
  std::array<size_t, 2> anchors_;  // the two bytes that are tested first
};

// Each literal is known by a key: up to eight of its bytes, which few of the others have. Keys of one length share one
// of eight buckets. The search is a shift-or over pairs of bytes: the state has a byte for each distance to a key's end,
// and in it a bit for each bucket that has been ruled out. Where a bucket is left, a hash of the key names the literals.
//
// It never changes once it is made, so threads can share it.
class LiteralSet {
 public:
  explicit LiteralSet(std::vector<Literal> literals) : literals_(std::move(literals)) {
    keys_ = keys_of(literals_);
    fill_buckets();
    mask_ = power_of_two(4 * keys_.size()) - 1;
    std::stable_sort(keys_.begin(), keys_.end(), [&](Key a, Key b) { return slot_of(a.bytes) < slot_of(b.bytes); });
    slots_.resize(mask_ + 2);
    for (Key key : keys_) ++slots_[slot_of(key.bytes) + 1];
    for (size_t slot = 1; slot < slots_.size(); ++slot) slots_[slot] += slots_[slot - 1];
  }

  // Calls visit(number, start) for each literal in the text, until that is true. Then it gives a position inside that
  // literal, and otherwise the text's end. Every literal that ends by that position has been visited.
  template <class Visit>
  const char* find(string_view text, Visit visit) const {
    return is_crowded_ ? find<1>(text, visit) : find<2>(text, visit);
  }

 private:
  static constexpr size_t kKeyBytes = 8, kBuckets = 8, kCodes = 64;
  // With more keys in a bucket, every other pair of bytes rules out too little.
  static constexpr size_t kFewInBucket = 32;
  static constexpr uint64_t kEachByte = 0x0101010101010101, kEachPair = 0x0001000100010001;

  struct Key {
    uint64_t bytes;  // in the high end, and in one case
    uint32_t literal, end;
    size_t size() const { return std::min<size_t>(end, kKeyBytes); }
  };

  // The `size` bytes before `end`.
  static LOGSCAN_INLINE uint64_t key_bytes(const char* start, const char* end, size_t size) {
    uint64_t bytes = 0;
    if (end - start >= 8) {
      std::memcpy(&bytes, end - 8, 8);
    } else {
      for (const char* p = start; p < end; ++p) bytes = bytes >> 8 | uint64_t{byte(*p)} << 56;
    }
    return (bytes | 0x20 * kEachByte) & ~uint64_t{0} << (64 - 8 * size);
  }

  // What many literals share, such as a domain or a path's start, is likely to be in every line as well.
  static std::vector<Key> keys_of(const std::vector<Literal>& literals) {
    auto for_each_key = [&](uint32_t number, auto visit) {
      const std::string& text = literals[number].text();
      size_t size = std::min(text.size(), kKeyBytes);
      for (size_t end = size; end <= text.size(); ++end) {
        visit(Key{key_bytes(text.data(), text.data() + end, size), number, static_cast<uint32_t>(end)});
      }
    };
    // Of each key and each of its halves. Counts that collide only make a choice a little worse.
    std::vector<uint32_t> counts(power_of_two(64 * literals.size()));
    auto uses = [&](uint64_t part) -> uint32_t& { return counts[mixed(part, 0) & (counts.size() - 1)]; };
    auto halves = [](Key key) { return std::array<uint64_t, 2>{key.bytes >> 32, key.bytes & 0xFFFFFFFF}; };
    std::vector<Key> keys(literals.size());
    for (uint32_t number = 0; number < keys.size(); ++number) {
      for_each_key(number, [&](Key key) {
        for (uint64_t part : {key.bytes, halves(key)[0], halves(key)[1]}) ++uses(part);
      });
    }
    for (uint32_t number = 0; number < keys.size(); ++number) {
      std::pair<size_t, size_t> fewest{SIZE_MAX, 0};
      for_each_key(number, [&](Key key) {
        std::pair<size_t, size_t> shared{uses(key.bytes), uses(halves(key)[0]) + uses(halves(key)[1])};
        if (shared > fewest) return;
        fewest = shared;
        keys[number] = key;
      });
    }
    return keys;
  }

  void fill_buckets() {
    std::sort(keys_.begin(), keys_.end(), [](Key a, Key b) { return a.bytes < b.bytes; });
    std::array<std::vector<Key>, kKeyBytes + 1> by_size;
    for (Key key : keys_) by_size[key.size()].push_back(key);
    std::array<size_t, kKeyBytes + 1> shares{};
    // Each length has a bucket. The others go where they are fullest, and short keys need more room.
    auto need = [&](size_t size) {
      size_t count = by_size[size].size();
      return count && !shares[size] ? SIZE_MAX : count * 1024 / (shares[size] * size * size + 1);
    };
    for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
      size_t neediest = 1;
      for (size_t size = 2; size <= kKeyBytes; ++size) neediest = need(size) > need(neediest) ? size : neediest;
      ++shares[neediest];
      sizes_[bucket] = neediest;
    }
    std::array<size_t, kKeyBytes + 1> filled{};
    for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
      size_t size = sizes_[bucket], count = by_size[size].size(), part = filled[size]++;
      size_t first = count * part / shares[size], last = count * (part + 1) / shares[size];
      for (size_t i = first; i < last; ++i) add(by_size[size][i], bucket);
      is_crowded_ |= last - first > kFewInBucket;
      for (size_t place = 0; place + size + 1 < kKeyBytes; ++place) {
        for (uint64_t& entry : table_) entry &= ~bit(place, bucket);
      }
      for (size_t place = kKeyBytes - size; place < kKeyBytes; ++place) at_start_ |= bit(place, bucket) << 8;
    }
  }

  static uint64_t bit(size_t place, size_t bucket) { return uint64_t{1} << (8 * place + bucket); }

  // Six bits of each byte, without the one for case.
  static LOGSCAN_INLINE uint64_t codes_of(uint64_t bytes) {
    return (bytes & 0x1F * kEachByte) | (bytes >> 1 & 0x20 * kEachByte);
  }
  // The table's index for each pair of bytes, in 16 bits each.
  static LOGSCAN_INLINE uint64_t pairs_of(uint64_t bytes) {
    uint64_t codes = codes_of(bytes);
    return (codes & 0x3F * kEachPair) | (codes >> 2 & 0xFC0 * kEachPair);
  }

  // Any byte may come before a key, and after it.
  void add(Key key, size_t bucket) {
    size_t first = kKeyBytes - key.size();
    auto code = [codes = codes_of(key.bytes)](size_t place) { return codes >> 8 * place & 0x3F; };
    for (size_t place = first; place < 7; ++place) table_[code(place) | code(place + 1) << 6] &= ~bit(place, bucket);
    for (size_t any = 0; any < kCodes; ++any) {
      table_[code(7) | any << 6] &= ~bit(7, bucket);
      if (first > 0) table_[any | code(first) << 6] &= ~bit(first - 1, bucket);
    }
  }

  size_t slot_of(uint64_t bytes) const { return mixed(bytes, 0) & mask_; }

  template <int kStride, class Visit>
  const char* find(string_view text, Visit visit) const {
    constexpr int kShift = 8 * kStride;
    const char *p = text.data(), *end = end_of(text);
    const uint64_t* table = table_.data();
    auto pairs_at = [](const char* at) {
      uint64_t bytes;
      std::memcpy(&bytes, at, 8);
      return pairs_of(bytes);
    };
    for (uint64_t state = at_start_; p < end;) {
      for (; end - p > 16; p += 16) {
        uint64_t next = state, ruled_out = ~uint64_t{0};
        for (int half = 0; half < 16; half += 8) {
          uint64_t pairs[2] = {pairs_at(p + half), pairs_at(p + half + 1)};
#pragma GCC unroll 8
          for (int i = 0; i < 8; i += kStride) {
            next |= table[pairs[i % 2] >> 16 * (i / 2) & 0xFFFF];
            ruled_out &= next;
            next <<= kShift;
          }
        }
        if (~ruled_out >> (64 - kShift)) break;
        state = next;
      }
      for (size_t left = end - p, step = 0; step < 16 && left; step += kStride, state <<= kShift) {
        state |= table[pairs_of(byte(p[0]) | (left > 1 ? byte(p[1]) << 8 : 0))];
        for (int i = 0; i < kStride && left; ++i, ++p, --left) {
          uint8_t buckets = ~state >> (56 - 8 * i);
          if (buckets && confirm(text, p + 1, buckets, visit)) return p;
        }
      }
    }
    return end;
  }

  template <class Visit>
  __attribute__((noinline)) bool confirm(string_view text, const char* key_end, unsigned buckets, Visit& visit) const {
    size_t before = key_end - text.data();
    for (unsigned tried = 0; buckets; buckets &= buckets - 1) {
      size_t size = sizes_[__builtin_ctz(buckets)];
      if (std::exchange(tried, tried | 1 << size) >> size & 1) continue;
      uint64_t bytes = key_bytes(text.data(), key_end, size);
      for (size_t slot = slot_of(bytes), i = slots_[slot]; i < slots_[slot + 1]; ++i) {
        Key key = keys_[i];
        if (key.bytes != bytes || key.end > before) continue;
        const char* start = key_end - key.end;
        if (literals_[key.literal].is_at(start, end_of(text)) && visit(key.literal, start)) return true;
      }
    }
    return false;
  }

  std::vector<Literal> literals_;
  std::vector<Key> keys_;        // in the order of their slots
  std::vector<uint32_t> slots_;  // where each starts among the keys
  size_t mask_ = 0;
  std::vector<uint64_t> table_ = std::vector<uint64_t>(kCodes * kCodes, ~uint64_t{0});
  uint64_t at_start_ = 0;  // rules out the keys that would start before the text
  std::array<size_t, kBuckets> sizes_{};
  bool is_crowded_ = false;
};

}  // namespace logscan
