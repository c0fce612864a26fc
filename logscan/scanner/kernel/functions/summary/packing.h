// Numbers and texts as bytes, in which a reader sends its counts to the coordinator.
#pragma once

#include <stdexcept>

#include "text.h"

namespace logscan {

inline void pack(Buffer& out, int64_t number) { out.append_value(number); }
inline void pack(Buffer& out, string_view text) {
  out.append_value<int64_t>(text.size());
  out.append(text);
}

class Unpacker {
 public:
  explicit Unpacker(string_view packed) : rest_(packed) {}

  int64_t number() {
    int64_t number;
    std::memcpy(&number, bytes(sizeof number).data(), sizeof number);
    return number;
  }
  string_view text() { return bytes(number()); }

 private:
  string_view bytes(size_t size) {
    if (size > rest_.size()) throw std::invalid_argument("the packed counts are cut short");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  string_view rest_;
};

}  // namespace logscan
