// Searching bytes sixteen at a time. Only `Vec` and `Prefixes` know the CPU; the searches are written once on top.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#if !defined(LOGSCAN_PORTABLE) && defined(__aarch64__)
#define LOGSCAN_NEON
#include <arm_neon.h>
#elif !defined(LOGSCAN_PORTABLE) && defined(__SSE2__)
#define LOGSCAN_SSE2
#include <emmintrin.h>
#endif

#define LOGSCAN_INLINE inline __attribute__((always_inline))

namespace logscan {

constexpr int kLanes = 16;

// Comparisons give 0xFF or 0 in each lane, and `bits` packs such lanes into kBitsPerLane bits each.
// `below` takes bytes as signed, so all outside ASCII are. `choose` goes by a comparison's lanes, and `sum` adds them up.
// `bits_of` gives one bit for each lane of four vectors. `within` takes printable ASCII, and includes both ends.
#if defined(LOGSCAN_NEON)
constexpr const char* kSimdName = "neon";
constexpr int kBitsPerLane = 4;
struct Vec {
  uint8x16_t v;
  static Vec load(const char* p) { return {vld1q_u8(reinterpret_cast<const uint8_t*>(p))}; }
  Vec operator==(char c) const { return {vceqq_u8(v, vdupq_n_u8(c))}; }
  Vec within(char low, char high) const { return {vcleq_u8(vsubq_u8(v, vdupq_n_u8(low)), vdupq_n_u8(high - low))}; }
  Vec operator|(char c) const { return {vorrq_u8(v, vdupq_n_u8(c))}; }
  Vec operator|(Vec o) const { return {vorrq_u8(v, o.v)}; }
  Vec operator&(Vec o) const { return {vandq_u8(v, o.v)}; }
  Vec choose(Vec yes, Vec no) const { return {vbslq_u8(v, yes.v, no.v)}; }
  Vec operator-(Vec o) const { return {vsubq_u8(v, o.v)}; }
  Vec below(char c) const { return {vcltq_s8(vreinterpretq_s8_u8(v), vdupq_n_s8(c))}; }
  unsigned sum() const { return vaddlvq_u8(v); }
  uint64_t bits() const { return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(v), 4)), 0); }
  static uint64_t bits_of(Vec a, Vec b, Vec c, Vec d) {
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(a.v & weights, b.v & weights), vpaddq_u8(c.v & weights, d.v & weights));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
  }
};
#elif defined(LOGSCAN_SSE2)
constexpr const char* kSimdName = "sse2";
constexpr int kBitsPerLane = 1;
struct Vec {
  __m128i v;
  static Vec load(const char* p) { return {_mm_loadu_si128(reinterpret_cast<const __m128i*>(p))}; }
  Vec operator==(char c) const { return {_mm_cmpeq_epi8(v, _mm_set1_epi8(c))}; }
  Vec within(char low, char high) const {
    __m128i above = _mm_sub_epi8(v, _mm_set1_epi8(low));
    return {_mm_cmpeq_epi8(above, _mm_min_epu8(above, _mm_set1_epi8(static_cast<char>(high - low))))};
  }
  Vec operator|(char c) const { return {_mm_or_si128(v, _mm_set1_epi8(c))}; }
  Vec operator|(Vec o) const { return {_mm_or_si128(v, o.v)}; }
  Vec operator&(Vec o) const { return {_mm_and_si128(v, o.v)}; }
  Vec choose(Vec yes, Vec no) const { return {_mm_or_si128(_mm_and_si128(v, yes.v), _mm_andnot_si128(v, no.v))}; }
  Vec operator-(Vec o) const { return {_mm_sub_epi8(v, o.v)}; }
  Vec below(char c) const { return {_mm_cmplt_epi8(v, _mm_set1_epi8(c))}; }
  unsigned sum() const {
    __m128i halves = _mm_sad_epu8(v, _mm_setzero_si128());
    return static_cast<unsigned>(_mm_cvtsi128_si32(halves) + _mm_extract_epi16(halves, 4));
  }
  uint64_t bits() const { return static_cast<uint64_t>(_mm_movemask_epi8(v)); }
  static uint64_t bits_of(Vec a, Vec b, Vec c, Vec d) {
    return a.bits() | b.bits() << 16 | c.bits() << 32 | d.bits() << 48;
  }
};
#else
constexpr const char* kSimdName = "portable";
constexpr int kBitsPerLane = 1;
struct Vec {
  char v[kLanes];
  template <class F>
  static Vec each(F lane) {
    Vec out;
    for (int i = 0; i < kLanes; ++i) out.v[i] = static_cast<char>(lane(i));
    return out;
  }
  static Vec load(const char* p) {
    return each([&](int i) { return p[i]; });
  }
  Vec operator==(char c) const {
    return each([&](int i) { return v[i] == c ? 0xFF : 0; });
  }
  Vec within(char low, char high) const {
    return each([&](int i) { return static_cast<uint8_t>(v[i] - low) <= static_cast<uint8_t>(high - low) ? 0xFF : 0; });
  }
  Vec operator|(char c) const {
    return each([&](int i) { return v[i] | c; });
  }
  Vec operator|(Vec o) const {
    return each([&](int i) { return v[i] | o.v[i]; });
  }
  Vec operator&(Vec o) const {
    return each([&](int i) { return v[i] & o.v[i]; });
  }
  Vec choose(Vec yes, Vec no) const {
    return each([&](int i) { return v[i] ? yes.v[i] : no.v[i]; });
  }
  Vec operator-(Vec o) const {
    return each([&](int i) { return v[i] - o.v[i]; });
  }
  Vec below(char c) const {
    return each([&](int i) { return static_cast<int8_t>(v[i]) < static_cast<int8_t>(c) ? 0xFF : 0; });
  }
  unsigned sum() const {
    unsigned total = 0;
    for (char lane : v) total += static_cast<uint8_t>(lane);
    return total;
  }
  uint64_t bits() const {
    uint64_t out = 0;
    for (int i = 0; i < kLanes; ++i) out |= uint64_t{v[i] != 0} << i;
    return out;
  }
  static uint64_t bits_of(Vec a, Vec b, Vec c, Vec d) {
    return a.bits() | b.bits() << 16 | c.bits() << 32 | d.bits() << 48;
  }
};
#endif

// Sorts texts into eight groups by their first four bytes, so that one pass can look for them all. Only a byte's low
// five bits count, which ignores letter case. So a match is a reason to compare, and no more.
class Prefixes {
 public:
  static constexpr size_t kBytes = 4, kGroups = 8;

  // Any bytes may follow a shorter text.
  void add(std::string_view text, size_t group) {
    for (size_t i = 0; i < kBytes; ++i) {
      for (int low = 0; low < 32; ++low) {
        if (i >= text.size() || (text[i] & 31) == low) groups_[i][low] |= 1 << group;
      }
    }
  }

  // A bit for each group of which a text may start at p.
  unsigned groups_at(const char* p) const {
    return groups_[0][p[0] & 31] & groups_[1][p[1] & 31] & groups_[2][p[2] & 31] & groups_[3][p[3] & 31];
  }

  // The lanes from p on where a text may start. A CPU that cannot look up a table takes the caller's rough test.
  template <class RoughTest>
  LOGSCAN_INLINE Vec lanes_at(const char* p, [[maybe_unused]] RoughTest rough_test) const {
#if defined(LOGSCAN_NEON)
    auto groups = [&](size_t i) { return vqtbl2q_u8(vld1q_u8_x2(groups_[i]), Vec::load(p + i).v & vdupq_n_u8(31)); };
    return {vtstq_u8(groups(0) & groups(1), groups(2) & groups(3))};
#else
    return rough_test();
#endif
  }

 private:
  uint8_t groups_[kBytes][32] = {};
};

// A search's test is a generic lambda `(load, p)`, so that the same expression serves whole vectors and the last
// few bytes. Nothing is read past `end` plus whatever offset the test itself adds.
struct LoadVec {
  Vec operator()(const char* p) const { return Vec::load(p); }
};
struct LoadByte {
  struct Byte {
    char v;
    int operator==(char c) const { return v == c ? 1 : 0; }
    Byte operator|(char c) const { return {static_cast<char>(v | c)}; }
  };
  Byte operator()(const char* p) const { return {*p}; }
};

// The first position in [p, end) that passes `test`, or `end`. For hits that are expected within a few bytes.
template <class Test>
LOGSCAN_INLINE const char* find_near(const char* p, const char* end, Test test) {
  for (; end - p >= kLanes; p += kLanes) {
    if (uint64_t bits = test(LoadVec{}, p).bits()) return p + __builtin_ctzll(bits) / kBitsPerLane;
  }
  while (p < end && !test(LoadByte{}, p)) ++p;
  return p;
}

// As find_near, for hits that are far apart, or at a distance that varies: one branch for 64 bytes.
template <class Test>
LOGSCAN_INLINE const char* find_far(const char* p, const char* end, Test test) {
  for (LoadVec load; end - p >= 4 * kLanes; p += 4 * kLanes) {
    Vec a = test(load, p), b = test(load, p + kLanes), c = test(load, p + 2 * kLanes), d = test(load, p + 3 * kLanes);
    if (((a | b) | (c | d)).bits()) return p + __builtin_ctzll(Vec::bits_of(a, b, c, d));
  }
  return find_near(p, end, test);
}

LOGSCAN_INLINE const char* find_newline(const char* p, const char* end) {
  return find_far(p, end, [](auto load, const char* at) { return load(at) == '\n'; });
}

}  // namespace logscan
