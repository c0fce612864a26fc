// Decompresses whole gzip members with a zlib-ng that is already in the process. The build takes no library, so the
// caller gives the addresses of its functions.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace logscan {

class GzipMembers {
 public:
  // zng_inflateInit2_, zng_inflateReset, zng_inflate and zng_inflateEnd
  using Addresses = std::array<uintptr_t, 4>;

  // The library refuses to start if its major version, or the size of its stream, is another.
  explicit GzipMembers(const Addresses& functions) : functions_(functions) {
    is_started_ = call(kStart, kGzipWindowBits, "2", static_cast<int32_t>(sizeof(Stream))) == kOk;
  }
  GzipMembers(const GzipMembers&) = delete;
  ~GzipMembers() {
    if (is_started_) call(kEnd);
  }

  // Whether the input is just one sound member, of just this size. Neither may pass 4 GB.
  bool read(std::string_view input, char* out, size_t size) {
    if (!is_started_ || call(kReset) != kOk) return false;
    stream_.next_in = input.data();
    stream_.avail_in = static_cast<uint32_t>(input.size());
    stream_.next_out = out;
    stream_.avail_out = static_cast<uint32_t>(size);
    return call(kInflate, kFinish) == kStreamEnd && stream_.total_in == input.size() && stream_.total_out == size;
  }

 private:
  enum Function { kStart, kReset, kInflate, kEnd };
  static constexpr int32_t kOk = 0, kStreamEnd = 1, kFinish = 4, kGzipWindowBits = 16 + 15;

  // The layout of zng_stream.
  struct Stream {
    const char* next_in;
    uint32_t avail_in;
    size_t total_in;
    char* next_out;
    uint32_t avail_out;
    size_t total_out;
    void *msg, *state, *zalloc, *zfree, *opaque;
    int data_type;
    uint32_t adler;
    unsigned long reserved;
  };

  template <class... Args>
  int32_t call(Function function, Args... args) {
    return reinterpret_cast<int32_t (*)(Stream*, Args...)>(functions_[function])(&stream_, args...);
  }

  Addresses functions_;
  Stream stream_{};
  bool is_started_;
};

}  // namespace logscan
