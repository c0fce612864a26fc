// Lists, examines and reads many files in a call. In Python each system call would pass the interpreter's lock on.
// Whatever fails or is unusual here is left to Python, which tries again and knows what to say.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace logscan {

// A file's inode, size, and times of modification and of change in nanoseconds.
using FileStatus = std::tuple<uint64_t, int64_t, int64_t, int64_t>;

inline std::optional<FileStatus> status_if_regular(const struct stat& status) {
#ifdef __APPLE__
  timespec modified = status.st_mtimespec, changed = status.st_ctimespec;
#else
  timespec modified = status.st_mtim, changed = status.st_ctim;
#endif
  auto fits = [](timespec time) { return time.tv_sec > 0 && time.tv_sec < INT64_MAX / 1'000'000'000; };
  auto nanos = [](timespec time) { return time.tv_sec * int64_t{1'000'000'000} + time.tv_nsec; };
  if (!S_ISREG(status.st_mode) || !fits(modified) || !fits(changed)) return std::nullopt;
  return FileStatus{status.st_ino, status.st_size, nanos(modified), nanos(changed)};
}

// Reaches files through their folder, which stays open for the next, so that a long path is looked up once.
class NeighbouringFiles {
 public:
  NeighbouringFiles() = default;
  NeighbouringFiles(const NeighbouringFiles&) = delete;
  ~NeighbouringFiles() { close_folder(); }

  // Nothing for a link.
  std::optional<FileStatus> status(const std::string& path) {
    const char* name = enter_folder_of(path);
    struct stat status;
    return fstatat(folder_, name, &status, AT_SYMLINK_NOFOLLOW) ? std::nullopt : status_if_regular(status);
  }

  // Fills `out` with the file's first `size` bytes, and gives its status after that.
  std::optional<FileStatus> read(const std::string& path, char* out, size_t size) {
    const char* name = enter_folder_of(path);
    int file = openat(folder_, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // It may have become a pipe.
    if (file < 0) return std::nullopt;
    struct stat status;
    bool is_read = pread(file, out, size, 0) == static_cast<ssize_t>(size) && fstat(file, &status) == 0;
    close(file);
    return is_read ? status_if_regular(status) : std::nullopt;
  }

 private:
  // Gives the rest of the path.
  const char* enter_folder_of(const std::string& path) {
    std::string_view folder(path.data(), path.rfind('/') + 1);
    if (folder != folder_path_) {
      close_folder();
      folder_path_ = folder;
      folder_ = open(folder_path_.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    }
    return path.c_str() + folder.size();
  }

  void close_folder() {
    if (folder_ >= 0) close(folder_);
  }

  std::string folder_path_;
  int folder_ = -1;
};

// Fills `names` with a folder's, as S3 lists: a folder sorts as its name and a slash. Gives an errno, or 0.
inline int list_folder(const std::string& path, std::vector<std::string>& names) {
  std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) return errno;
  for (const dirent* entry; errno = 0, entry = readdir(folder.get());) {
    if (std::string_view name = entry->d_name; name == "." || name == "..") continue;
    bool is_folder = entry->d_type == DT_DIR;
    if (struct stat status; entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
      is_folder = fstatat(dirfd(folder.get()), entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
    names.emplace_back(entry->d_name).append(is_folder, '/');
  }
  if (errno) return errno;
  std::sort(names.begin(), names.end());
  for (std::string& name : names) {
    if (name.back() == '/') name.pop_back();
  }
  return 0;
}

}  // namespace logscan
