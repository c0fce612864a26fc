// The room for a column of whole events that only a cache wants, and then only if they are few.
#pragma once

#include <cstdint>

namespace logscan {

class SpareText {
 public:
  // There is room for `least` bytes at first, and one more for every `share` that are read.
  SpareText(int64_t least, int64_t share) : least_(least), share_(share) {}

  void begin_block() { last_position_ = -1; }

  // Whether the event at this position has its text written. After one that has not, none has.
  bool has_room(int64_t position) {
    if (last_position_ >= 0) read_ += position - last_position_;
    last_position_ = position;
    is_full_ = is_full_ || used_ > least_ + read_ / share_;
    return !is_full_;
  }
  void use(size_t bytes) { used_ += static_cast<int64_t>(bytes); }

 private:
  int64_t least_, share_, last_position_ = -1, read_ = 0, used_ = 0;
  bool is_full_ = false;
};

}  // namespace logscan
