// How values cross between Python and the kernel. Arrays go as Arrow C data capsules, and the GIL is released around
// all work on them.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrow.h"
#include "scan/fields.h"

namespace nb = nanobind;

// A name's part comes as a sequence: its text, `exact` and, optionally, `is_athena`.
template <>
struct nb::detail::type_caster<logscan::NamePart> {
  NB_TYPE_CASTER(logscan::NamePart, const_name("NamePart"))

  bool from_python(handle source, uint8_t, cleanup_list*) noexcept {
    if (std::tuple<std::string, bool, bool> part; try_cast(source, part)) {
      value = std::make_from_tuple<logscan::NamePart>(part);
    } else if (std::pair<std::string, bool> pair; try_cast(source, pair)) {
      value = {pair.first, pair.second};
    } else {
      return false;
    }
    return true;
  }
};

namespace logscan {

// The array stays the capsule's.
inline const ArrowArray& array_in(const nb::capsule& capsule) {
  return *static_cast<const ArrowArray*>(capsule.data("arrow_array"));
}

inline std::vector<ArrowArray> arrays_in(const std::vector<nb::capsule>& capsules) {
  std::vector<ArrowArray> arrays;
  for (const nb::capsule& capsule : capsules) arrays.push_back(array_in(capsule));
  return arrays;
}

inline string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

inline std::optional<std::vector<int64_t>> positions_in(const std::optional<nb::bytes>& bytes) {
  if (!bytes) return std::nullopt;
  std::vector<int64_t> positions(bytes->size() / 8);
  std::copy_n(bytes->c_str(), 8 * positions.size(), reinterpret_cast<char*>(positions.data()));
  return positions;
}

inline nb::bytes unfilled_bytes(size_t size) { return nb::bytes(static_cast<const char*>(nullptr), size); }
inline char* room_in(const nb::bytes& unfilled) { return const_cast<char*>(unfilled.c_str()); }

inline nb::capsule to_capsule(Column&& column) {
  auto* array = new ArrowArray;
  export_column(std::move(column), *array);
  return nb::capsule(array, "arrow_array", [](void* pointer) noexcept {
    std::unique_ptr<ArrowArray> owned(static_cast<ArrowArray*>(pointer));
    if (owned->release) owned->release(owned.get());
  });
}

// Calls a function with the GIL released. The arguments are worked out before that.
template <class Function, class... Args>
auto without_gil(Function function, Args&&... args) {
  nb::gil_scoped_release release;
  return function(std::forward<Args>(args)...);
}

// How Python passes a parameter of type T: an array as a capsule, a view as bytes, and the rest as nanobind has them.
template <class T>
struct Parameter {
  using Passed = T;
  static const std::decay_t<T>& read(const std::decay_t<T>& value) { return value; }
};
template <>
struct Parameter<const ArrowArray&> {
  using Passed = const nb::capsule&;
  static const ArrowArray& read(Passed capsule) { return array_in(capsule); }
};
template <>
struct Parameter<string_view> {
  using Passed = const nb::bytes&;
  static string_view read(Passed bytes) { return view_of(bytes); }
};

// A function from arrays to an array, as one from capsules to a capsule.
template <class... Args>
auto for_python(Column (*function)(Args...)) {
  return [function](typename Parameter<Args>::Passed... args) {
    return to_capsule(without_gil(function, Parameter<Args>::read(args)...));
  };
}

}  // namespace logscan
