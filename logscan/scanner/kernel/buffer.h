// A growing run of bytes. Unlike std::string's, its appends are inlined, and its memory is aligned for Arrow.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <string_view>
#include <utility>

#include "simd.h"

namespace logscan {

class Buffer {
 public:
  Buffer() { grow(0); }

  char* data() const { return data_.get(); }
  size_t size() const { return size_; }
  char& back() { return data()[size_ - 1]; }
  void truncate(size_t size) { size_ = size; }
  operator std::string_view() const { return {data(), size_}; }

  LOGSCAN_INLINE void push_back(char c) { *extend(1) = c; }

  LOGSCAN_INLINE Buffer& append(std::string_view text) {
    char* out = extend(text.size());
    const char* in = text.data();
    // Most values are short, and two overlapping moves are quicker than a call.
    if (size_t size = text.size(); size > 16) {
      std::memcpy(out, in, size);
    } else if (size >= 8) {
      std::memcpy(out, in, 8);
      std::memcpy(out + size - 8, in + size - 8, 8);
    } else if (size >= 4) {
      std::memcpy(out, in, 4);
      std::memcpy(out + size - 4, in + size - 4, 4);
    } else if (size > 0) {
      out[0] = in[0];
      out[size / 2] = in[size / 2];
      out[size - 1] = in[size - 1];
    }
    return *this;
  }

  template <class T>
  LOGSCAN_INLINE void append_value(T value) {
    std::memcpy(extend(sizeof value), &value, sizeof value);
  }

  void reserve(size_t size) {
    if (size > capacity_) grow(size - size_);
  }

  template <class T>
  void append_copies(T value, size_t count) {
    char* out = extend(count * sizeof value);
    for (size_t at = 0; at < count; ++at) std::memcpy(out + at * sizeof value, &value, sizeof value);
  }

 private:
  struct Free {
    void operator()(char* p) const { std::free(p); }
  };

  // Adds `count` bytes for the caller to fill, and gives the first.
  LOGSCAN_INLINE char* extend(size_t count) {
    if (capacity_ - size_ < count) grow(count);
    char* start = data() + size_;
    size_ += count;
    return start;
  }

  __attribute__((noinline)) void grow(size_t count) {
    size_t capacity = std::max({size_t{64}, size_ + count, capacity_ * 2});
    char* moved = static_cast<char*>(std::realloc(data(), capacity));
    if (!moved) throw std::bad_alloc();
    (void)data_.release();  // realloc has freed or reused it
    data_.reset(moved);
    capacity_ = capacity;
  }

  std::unique_ptr<char, Free> data_;
  size_t size_ = 0, capacity_ = 0;
};

}  // namespace logscan
