// The digests that Trino has and DuckDB lacks: SHA-512 (FIPS 180-4) and XXH64. Each is written in hexadecimal.
#pragma once

#include <array>
#include <cstdint>

#include "text.h"

namespace logscan {
namespace digests {

// The fractions of the first primes' square roots, and of their cube roots.
constexpr std::array<uint64_t, 8> kShaStart = {
    0x6A09E667F3BCC908, 0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B, 0xA54FF53A5F1D36F1, 0x510E527FADE682D1,
    0x9B05688C2B3E6C1F, 0x1F83D9ABFB41BD6B, 0x5BE0CD19137E2179,
};
constexpr uint64_t kShaRounds[80] = {
    0x428A2F98D728AE22, 0x7137449123EF65CD, 0xB5C0FBCFEC4D3B2F, 0xE9B5DBA58189DBBC, 0x3956C25BF348B538,
    0x59F111F1B605D019, 0x923F82A4AF194F9B, 0xAB1C5ED5DA6D8118, 0xD807AA98A3030242, 0x12835B0145706FBE,
    0x243185BE4EE4B28C, 0x550C7DC3D5FFB4E2, 0x72BE5D74F27B896F, 0x80DEB1FE3B1696B1, 0x9BDC06A725C71235,
    0xC19BF174CF692694, 0xE49B69C19EF14AD2, 0xEFBE4786384F25E3, 0x0FC19DC68B8CD5B5, 0x240CA1CC77AC9C65,
    0x2DE92C6F592B0275, 0x4A7484AA6EA6E483, 0x5CB0A9DCBD41FBD4, 0x76F988DA831153B5, 0x983E5152EE66DFAB,
    0xA831C66D2DB43210, 0xB00327C898FB213F, 0xBF597FC7BEEF0EE4, 0xC6E00BF33DA88FC2, 0xD5A79147930AA725,
    0x06CA6351E003826F, 0x142929670A0E6E70, 0x27B70A8546D22FFC, 0x2E1B21385C26C926, 0x4D2C6DFC5AC42AED,
    0x53380D139D95B3DF, 0x650A73548BAF63DE, 0x766A0ABB3C77B2A8, 0x81C2C92E47EDAEE6, 0x92722C851482353B,
    0xA2BFE8A14CF10364, 0xA81A664BBC423001, 0xC24B8B70D0F89791, 0xC76C51A30654BE30, 0xD192E819D6EF5218,
    0xD69906245565A910, 0xF40E35855771202A, 0x106AA07032BBD1B8, 0x19A4C116B8D2D0C8, 0x1E376C085141AB53,
    0x2748774CDF8EEB99, 0x34B0BCB5E19B48A8, 0x391C0CB3C5C95A63, 0x4ED8AA4AE3418ACB, 0x5B9CCA4F7763E373,
    0x682E6FF3D6B2B8A3, 0x748F82EE5DEFB2FC, 0x78A5636F43172F60, 0x84C87814A1F0AB72, 0x8CC702081A6439EC,
    0x90BEFFFA23631E28, 0xA4506CEBDE82BDE9, 0xBEF9A3F7B2C67915, 0xC67178F2E372532B, 0xCA273ECEEA26619C,
    0xD186B8C721C0C207, 0xEADA7DD6CDE0EB1E, 0xF57D4F7FEE6ED178, 0x06F067AA72176FBA, 0x0A637DC5A2C898A6,
    0x113F9804BEF90DAE, 0x1B710B35131C471B, 0x28DB77F523047D84, 0x32CAAB7B40C72493, 0x3C9EBE0A15C9BEBC,
    0x431D67C49C100D4C, 0x4CC5D4BECB3E42B6, 0x597F299CFC657E2A, 0x5FCB6FAB3AD6FAEC, 0x6C44198C4A475817,
};
constexpr uint64_t kPrime1 = 0x9E3779B185EBCA87, kPrime2 = 0xC2B2AE3D27D4EB4F, kPrime3 = 0x165667B19E3779F9,
                   kPrime4 = 0x85EBCA77C2B2AE63, kPrime5 = 0x27D4EB2F165667C5;

inline uint64_t rotate_left(uint64_t word, int bits) { return word << bits | word >> (64 - bits); }
inline uint64_t rotate_right(uint64_t word, int bits) { return rotate_left(word, 64 - bits); }

// Removes so many bytes from the front, and gives them as a little-endian number.
inline uint64_t take(string_view& bytes, size_t size) {
  uint64_t word = 0;
  for (size_t i = 0; i < size; ++i) word |= uint64_t{static_cast<uint8_t>(bytes[i])} << 8 * i;
  bytes.remove_prefix(size);
  return word;
}

inline void append_word(Buffer& out, uint64_t word) {
  for (int shift = 60; shift >= 0; shift -= 4) out.push_back("0123456789abcdef"[word >> shift & 15]);
}

inline void add_sha_block(std::array<uint64_t, 8>& state, string_view block) {
  uint64_t words[80];
  for (int i = 0; i < 16; ++i) words[i] = __builtin_bswap64(take(block, 8));
  for (int i = 16; i < 80; ++i) {
    uint64_t far = words[i - 15], near = words[i - 2];
    words[i] = words[i - 16] + (rotate_right(far, 1) ^ rotate_right(far, 8) ^ far >> 7) + words[i - 7] +
               (rotate_right(near, 19) ^ rotate_right(near, 61) ^ near >> 6);
  }
  std::array<uint64_t, 8> mixed = state;
  for (int i = 0; i < 80; ++i) {
    auto [a, b, c, d, e, f, g, h] = mixed;
    uint64_t first = h + (rotate_right(e, 14) ^ rotate_right(e, 18) ^ rotate_right(e, 41)) + ((e & f) ^ (~e & g)) +
                     kShaRounds[i] + words[i];
    uint64_t second = (rotate_right(a, 28) ^ rotate_right(a, 34) ^ rotate_right(a, 39)) + ((a & b) ^ (a & c) ^ (b & c));
    mixed = {first + second, a, b, c, d + first, e, f, g};
  }
  for (size_t i = 0; i < state.size(); ++i) state[i] += mixed[i];
}

inline uint64_t xxh_round(uint64_t lane, uint64_t word) { return rotate_left(lane + word * kPrime2, 31) * kPrime1; }

}  // namespace digests

inline bool append_sha512(Buffer& out, string_view bytes) {
  using namespace digests;
  constexpr size_t kBlock = 128, kSizeBytes = 16;
  std::array<uint64_t, 8> state = kShaStart;
  uint64_t bits = uint64_t{bytes.size()} * 8;
  for (; bytes.size() >= kBlock; bytes.remove_prefix(kBlock)) add_sha_block(state, bytes);
  char last[2 * kBlock] = {};
  bytes.copy(last, bytes.size());
  last[bytes.size()] = '\x80';
  size_t end = bytes.size() < kBlock - kSizeBytes ? kBlock : 2 * kBlock;
  for (size_t i = 0; i < 8; ++i) last[end - 1 - i] = static_cast<char>(bits >> 8 * i);
  for (size_t at = 0; at < end; at += kBlock) add_sha_block(state, {last + at, kBlock});
  for (uint64_t word : state) append_word(out, word);
  return true;
}

// The seed is zero.
inline bool append_xxhash64(Buffer& out, string_view bytes) {
  using namespace digests;
  uint64_t size = bytes.size(), hash = kPrime5;
  if (size >= 32) {
    uint64_t lanes[] = {kPrime1 + kPrime2, kPrime2, 0, 0 - kPrime1};
    while (bytes.size() >= 32) {
      for (uint64_t& lane : lanes) lane = xxh_round(lane, take(bytes, 8));
    }
    hash = rotate_left(lanes[0], 1) + rotate_left(lanes[1], 7) + rotate_left(lanes[2], 12) + rotate_left(lanes[3], 18);
    for (uint64_t lane : lanes) hash = (hash ^ xxh_round(0, lane)) * kPrime1 + kPrime4;
  }
  hash += size;
  while (bytes.size() >= 8) hash = rotate_left(hash ^ xxh_round(0, take(bytes, 8)), 27) * kPrime1 + kPrime4;
  if (bytes.size() >= 4) hash = rotate_left(hash ^ take(bytes, 4) * kPrime1, 23) * kPrime2 + kPrime3;
  while (!bytes.empty()) hash = rotate_left(hash ^ take(bytes, 1) * kPrime5, 11) * kPrime1;
  hash = (hash ^ hash >> 33) * kPrime2;
  hash = (hash ^ hash >> 29) * kPrime3;
  append_word(out, hash ^ hash >> 32);
  return true;
}

}  // namespace logscan
