// Decompresses one zstd frame with a libzstd that is already in the process. The build takes no library, so the caller
// gives the addresses of its functions, all of which are in zstd's stable interface.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>
#include <string_view>

namespace logscan {

class ZstdFrame {
 public:
  // ZSTD_createDCtx, ZSTD_freeDCtx, ZSTD_DCtx_setParameter, ZSTD_decompressStream, ZSTD_isError and ZSTD_getErrorName
  using Addresses = std::array<uintptr_t, 6>;

  ZstdFrame(const Addresses& functions, int most_window_bits)
      : context_(reinterpret_cast<void* (*)()>(functions[0])(), reinterpret_cast<Free>(functions[1])),
        decompress_(reinterpret_cast<decltype(decompress_)>(functions[3])),
        is_error_(reinterpret_cast<decltype(is_error_)>(functions[4])),
        error_name_(reinterpret_cast<decltype(error_name_)>(functions[5])) {
    if (!context_) throw std::bad_alloc();
    auto set_parameter = reinterpret_cast<size_t (*)(void*, int, int)>(functions[2]);
    checked(set_parameter(context_.get(), kWindowLogMax, most_window_bits));
  }

  // Fills `out` as far as it can, and gives how far. It takes from `input` what it has used.
  size_t read(std::string_view& input, char* out, size_t size) {
    Span from{const_cast<char*>(input.data()), input.size(), 0}, to{out, size, 0};
    do {
      has_ended_ = checked(decompress_(context_.get(), &to, &from)) == 0;
    } while (!has_ended_ && to.used < to.size && from.used < from.size);
    input.remove_prefix(from.used);
    return to.used;
  }

  bool has_ended() const { return has_ended_; }

 private:
  static constexpr int kWindowLogMax = 100;

  // The layout of ZSTD_inBuffer and ZSTD_outBuffer.
  struct Span {
    void* data;
    size_t size, used;
  };
  using Free = size_t (*)(void*);

  size_t checked(size_t result) const {
    if (is_error_(result)) throw std::runtime_error(error_name_(result));
    return result;
  }

  std::unique_ptr<void, Free> context_;
  size_t (*decompress_)(void*, Span*, Span*);
  unsigned (*is_error_)(size_t);
  const char* (*error_name_)(size_t);
  bool has_ended_ = false;
};

}  // namespace logscan
