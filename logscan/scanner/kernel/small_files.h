// Reads a small file whole. In Python each of its four system calls would pass the interpreter's lock to another thread.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>

namespace logscan {

// A file's inode, size, and times of modification and of change in nanoseconds.
using FileStatus = std::tuple<uint64_t, int64_t, int64_t, int64_t>;

// Fills `out` with the file's first `size` bytes, and gives its status after that; or nothing, on any failure.
inline std::optional<FileStatus> read_small_file(const std::string& path, char* out, size_t size) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // It may have become a pipe.
  if (file < 0) return std::nullopt;
  struct stat status;
  bool is_read = pread(file, out, size, 0) == static_cast<ssize_t>(size) && fstat(file, &status) == 0;
  close(file);
  if (!is_read) return std::nullopt;
  auto nanos = [](timespec time) { return static_cast<int64_t>(time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec); };
#ifdef __APPLE__
  return FileStatus{status.st_ino, status.st_size, nanos(status.st_mtimespec), nanos(status.st_ctimespec)};
#else
  return FileStatus{status.st_ino, status.st_size, nanos(status.st_mtim), nanos(status.st_ctim)};
#endif
}

}  // namespace logscan
