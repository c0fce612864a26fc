// Remembers what a regular expression made of the starts of lines.
//
// A layout of a line's header reads no further than that, and most headers differ from an earlier one only in their
// digits. If the expression cannot tell one digit from another, they must give the same groups.
#pragma once

#include "formats/regex_program.h"
#include "interner.h"

namespace logscan {

// Where each group starts and ends, as offsets into the line. Both are -1 for a group that took no part.
using Slots = std::vector<int64_t>;

class KnownStarts {
 public:
  struct Outcome {
    bool matches;
    Slots slots;
  };

  explicit KnownStarts(const RegexProgram& program) {
    for (const auto& instruction : program.instructions()) {
      if (instruction.op > Op::kFew) continue;
      const CharacterSet& set = program.set_of(instruction);
      for (uint32_t digit = '1'; digit <= '9'; ++digit) {
        if (set.has(digit) != set.has('0')) credit_ = 0;
      }
    }
  }

  // It stops for good once it has missed much more often than it has helped.
  bool is_worthwhile() const { return credit_ > 0; }

  LOGSCAN_INLINE const Outcome* find(string_view line) {
    size_t size = std::min(line.size(), kMaxBytes);
    for (size_t i = 0; i < size; ++i) shape_[i] = static_cast<uint8_t>(line[i] - '0') < 10 ? '0' : line[i];
    for (const Length& length : lengths_) {
      if (length.bytes > size || !(length.endings & ending_bit(length.bytes))) continue;
      if (std::optional<size_t> number = starts_.find({shape_, length.bytes})) {
        credit_ = std::min(credit_ + 1, kMaxCredit);
        return &outcomes_[*number];
      }
    }
    --credit_;
    return nullptr;
  }

  // Follows a `find` that failed. The outcome depends on no more than the first `bytes`, which may be past the end.
  void add(string_view line, size_t bytes, bool matches, const Slots& slots) {
    bytes = std::max(bytes, kEndingBytes);
    if (bytes > std::min(line.size(), kMaxBytes) || outcomes_.size() == kMaxStarts) return;
    if (!is_ascii(line.substr(0, bytes))) return;
    starts_.number_of({shape_, bytes});
    outcomes_.push_back({matches, slots});
    auto length = std::find_if(lengths_.begin(), lengths_.end(), [&](Length each) { return each.bytes == bytes; });
    if (length == lengths_.end()) length = lengths_.insert(length, {bytes, 0});
    length->endings |= ending_bit(bytes);
  }

 private:
  static constexpr size_t kMaxBytes = 192, kEndingBytes = 4, kMaxStarts = 8192;
  static constexpr int kMaxCredit = 512;

  // How long some known starts are, and a filter of their last bytes, which spares hashing at most lengths.
  struct Length {
    size_t bytes;
    uint64_t endings;
  };

  // The very last byte is left out, since it is mostly the first of the message.
  LOGSCAN_INLINE uint64_t ending_bit(size_t bytes) const {
    const char* ending = shape_ + bytes - kEndingBytes;
    return uint64_t{1} << ((byte(ending[0]) * 25 + byte(ending[1]) * 5 + byte(ending[2])) & 63);
  }

  int credit_ = kMaxCredit;
  char shape_[kMaxBytes] = {};  // the last line's start, with 0 for every digit
  Interner starts_;
  std::vector<Outcome> outcomes_;
  std::vector<Length> lengths_;
};

}  // namespace logscan
