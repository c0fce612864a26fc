// Decompresses straight into Python's bytes.
#pragma once

#include "gzip_members.h"
#include "python/passing.h"
#include "zstd_frame.h"

namespace logscan {

inline nb::list gunzipped(const GzipMembers::Addresses& functions,
                          const std::vector<std::pair<nb::bytes, uint32_t>>& given) {
  std::vector<nb::bytes> raw;
  std::vector<std::tuple<string_view, char*, size_t>> places;
  for (const auto& [stored, size] : given) {
    raw.push_back(unfilled_bytes(size));
    places.emplace_back(view_of(stored), room_in(raw.back()), size);
  }
  std::vector<bool> are_read;
  {
    nb::gil_scoped_release release;
    GzipMembers members(functions);
    for (const auto& [stored, out, size] : places) are_read.push_back(size && members.read(stored, out, size));
  }
  nb::list sound;
  for (size_t i = 0; i < raw.size(); ++i) sound.append(are_read[i] ? nb::object(raw[i]) : nb::none());
  return sound;
}

// A frame, with the calls of Python's own decompressors. It keeps the caller's input, and so copies none of it.
struct ZstdDecompressor : ZstdFrame {
  using ZstdFrame::ZstdFrame;

  nb::object decompress(const nb::bytes& data, size_t most) {
    if (data.size()) {
      if (!unread.empty()) throw std::invalid_argument("more input came before it was needed");
      input = data;
      unread = view_of(data);
    }
    nb::object window = nb::steal(PyBytes_FromStringAndSize(nullptr, most));
    if (!window) throw nb::python_error();
    size_t size = without_gil([&] { return read(unread, PyBytes_AS_STRING(window.ptr()), most); });
    PyObject* resized = window.release().ptr();
    if (_PyBytes_Resize(&resized, size)) throw nb::python_error();
    return nb::steal(resized);
  }

  nb::object input;
  string_view unread = "";
};

}  // namespace logscan
