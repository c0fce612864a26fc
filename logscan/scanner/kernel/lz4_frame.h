// Decompresses an LZ4 frame of known size. A column of log text has very short matches, so the usual sequence takes a
// few moves of fixed size. Checksums are passed over: the caller has its own.
#pragma once

#include "text.h"

namespace logscan {

class Lz4Frame {
 public:
  // Whether the frame is sound, and fills `out` exactly.
  static bool decompress(string_view frame, char* out, size_t size) { return Lz4Frame(out, size).read(frame); }

 private:
  static constexpr uint32_t kMagic = 0x184D2204, kStored = 1u << 31;
  static constexpr unsigned kVersion = 0x40, kHasBlockChecksums = 0x10, kHasSize = 0x08, kMustKnow = 0xC3;
  static constexpr size_t kContinued = 15, kLeastMatch = 4, kLeastSequence = 3, kFarthest = 65535;
  static constexpr size_t kMove = 16, kSampled = 96;

  Lz4Frame(char* out, size_t size) : start_(out), out_(out), end_(out + size) {}

  bool read(string_view frame) {
    if (frame.size() < 7 || load_at<uint32_t>(frame.data()) != kMagic) return false;
    unsigned flags = byte(frame[4]);
    if ((flags & kMustKnow) != kVersion) return false;
    for (size_t at = flags & kHasSize ? 15 : 7; at + 4 <= frame.size();) {
      uint32_t header = load_at<uint32_t>(frame.data() + at), size = header & ~kStored;
      if (!header) return out_ == end_;
      string_view block = frame.substr(at + 4, size);
      if (block.size() < size || !(header & kStored ? append(block) : read_block(block))) return false;
      at += 4 + size + (flags & kHasBlockChecksums ? 4 : 0);
    }
    return false;
  }

  bool read_block(string_view block) {
    bool has_history = static_cast<size_t>(out_ - start_) >= kFarthest, is_mostly_matches = has_few_literals(block);
    for (const char *p = block.data(), *end = end_of(block);;) {
      p = !has_history        ? short_sequences<false, false>(p, end)
          : is_mostly_matches ? short_sequences<true, true>(p, end)
                              : short_sequences<true, false>(p, end);
      if (p == end) return false;
      unsigned token = byte(*p++);
      size_t literals = length(token >> 4, p, end);
      if (literals > static_cast<size_t>(end - p) || !append({p, literals})) return false;
      if ((p += literals) == end) return true;
      if (end - p < 2) return false;
      size_t distance = load_at<uint16_t>(p);
      p += 2;
      if (!repeat(distance, length(token & 15, p, end) + kLeastMatch)) return false;
    }
  }

  // Whether few of the block's first sequences have literals. Only then does a branch on that pay.
  static bool has_few_literals(string_view block) {
    size_t with_literals = 0;
    for (size_t at = 0, seen = 0; seen < kSampled && at < block.size(); ++seen) {
      size_t token = byte(block[at]), literals = token >> 4;
      if (literals == kContinued) return false;
      with_literals += literals != 0;
      at += kLeastSequence + literals + (token % 16 == kContinued);
    }
    return with_literals <= kSampled / 12;
  }

  // Reads sequences until one is long, overlaps itself, or may be near an end. Each move may write more than is meant.
  // With history, so much has been written that no match can lie before the start.
  template <bool kHasHistory, bool kIsMostlyMatches>
  const char* short_sequences(const char* p, const char* end) {
    constexpr ptrdiff_t kInputRoom = kLeastSequence + kMove, kOutputRoom = 3 * kMove;
    constexpr ptrdiff_t kMostGrowth = (kContinued - 1 + kLeastMatch) / kLeastSequence;
    ptrdiff_t safe = std::min(end - p - kInputRoom, (end_ - out_ - kOutputRoom) / kMostGrowth);
    const char *stop = p + std::max<ptrdiff_t>(safe, 0), *start = start_;
    char* out = out_;
    while (p < stop) {
      size_t token = byte(*p);
      if (size_t size = token + kLeastMatch, distance = load_at<uint16_t>(p + 1);
          kIsMostlyMatches && __builtin_expect(size <= kMove && size <= distance, 1)) {
        move<kMove>(out, out - distance);
        out += size;
        p += kLeastSequence;
        continue;
      }
      size_t literals = token >> 4, size = token % 16 + kLeastMatch, distance = load_at<uint16_t>(p + 1 + literals);
      if (literals == kContinued || token % 16 == kContinued || distance < size) break;
      if (!kHasHistory && distance > static_cast<size_t>(out - start) + literals) break;
      move<kMove>(out, p + 1);
      out += literals;
      move<2 * kMove>(out, out - distance);
      out += size;
      p += kLeastSequence + literals;
    }
    out_ = out;
    return p;
  }

  template <size_t kBytes>
  static LOGSCAN_INLINE void move(char* to, const char* from) {
    char held[kBytes];
    std::memcpy(held, from, kBytes);
    std::memcpy(to, held, kBytes);
  }

  // A length that is cut short leaves `p` at the end, where no block may stop.
  static size_t length(size_t first, const char*& p, const char* end) {
    for (bool goes_on = first == kContinued; goes_on && p < end; ++p) {
      first += byte(*p);
      goes_on = byte(*p) == 255;
    }
    return first;
  }

  bool append(string_view bytes) {
    if (bytes.size() > static_cast<size_t>(end_ - out_)) return false;
    out_ = std::copy(bytes.begin(), bytes.end(), out_);
    return true;
  }

  // A match that overlaps itself is a pattern, of which each copy doubles what there is to copy.
  bool repeat(size_t distance, size_t size) {
    size_t written = out_ - start_, room = end_ - out_;
    if (!distance || distance > written || size > room) return false;
    for (const char *from = out_ - distance, *stop = out_ + size; out_ < stop;)
      out_ = std::copy_n(from, std::min(out_ - from, stop - out_), out_);
    return true;
  }

  char *start_, *out_, *end_;
};

}  // namespace logscan
