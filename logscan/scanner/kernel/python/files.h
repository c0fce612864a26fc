// Lists and reads many local files in one call from Python.
#pragma once

#include "python/passing.h"
#include "small_files.h"

namespace logscan {

inline std::string encoded_path(const nb::str& path) {
  PyObject* encoded = nullptr;
  if (!PyUnicode_FSConverter(path.ptr(), &encoded)) throw nb::python_error();
  return std::string(view_of(nb::steal<nb::bytes>(encoded)));
}

inline nb::list folder_names(const nb::str& folder) {
  std::string path = encoded_path(folder);
  std::vector<std::string> names;
  int error;
  {
    nb::gil_scoped_release release;
    error = list_folder(path, names);
  }
  if (error) {
    errno = error;
    PyErr_SetFromErrno(PyExc_OSError);
    throw nb::python_error();
  }
  nb::list decoded;
  for (const std::string& name : names) {
    nb::object each = nb::steal(PyUnicode_DecodeFSDefaultAndSize(name.data(), name.size()));
    if (!each) throw nb::python_error();
    decoded.append(each);
  }
  return decoded;
}

inline std::vector<std::optional<FileStatus>> file_statuses(const std::vector<nb::str>& given) {
  std::vector<std::string> paths;
  for (const nb::str& path : given) paths.push_back(encoded_path(path));
  nb::gil_scoped_release release;
  NeighbouringFiles files;
  std::vector<std::optional<FileStatus>> statuses;
  for (const std::string& path : paths) statuses.push_back(files.status(path));
  return statuses;
}

inline std::vector<std::pair<nb::bytes, std::optional<FileStatus>>> read_files(
    const std::vector<std::pair<nb::str, size_t>>& given) {
  std::vector<std::pair<nb::bytes, std::optional<FileStatus>>> read;
  std::vector<std::tuple<std::string, char*, size_t>> places;
  for (const auto& [path, size] : given) {
    read.emplace_back(unfilled_bytes(size), std::nullopt);
    places.emplace_back(encoded_path(path), room_in(read.back().first), size);
  }
  {
    nb::gil_scoped_release release;
    NeighbouringFiles files;
    for (size_t i = 0; i < places.size(); ++i) {
      const auto& [path, out, size] = places[i];
      read[i].second = files.read(path, out, size);
    }
  }
  return read;
}

}  // namespace logscan
