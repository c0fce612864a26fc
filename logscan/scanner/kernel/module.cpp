// The kernel's Python face. Arrays cross as Arrow C data capsules, and the GIL is released around all work on them.
// scanner/_kernel.pyi documents the calls.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "documents.h"
#include "json_path.h"
#include "scanner.h"

namespace nb = nanobind;
using namespace logscan;
using Text = std::optional<string_view>;

namespace {

nb::capsule to_capsule(Column&& column) {
  auto* array = new ArrowArray;
  export_column(std::move(column), *array);
  return nb::capsule(array, "arrow_array", [](void* pointer) noexcept {
    std::unique_ptr<ArrowArray> owned(static_cast<ArrowArray*>(pointer));
    if (owned->release) owned->release(owned.get());
  });
}

template <class Visit>
void visit_strings(const nb::capsule& strings, Visit visit) {
  const auto* array = static_cast<const ArrowArray*>(strings.data("arrow_array"));
  nb::gil_scoped_release release;
  for_each_string(*array, visit);
}

// Maps strings to strings. `write(out, text)` appends a row's bytes and says whether the row has a value.
template <class Write>
nb::capsule map_strings(const nb::capsule& strings, Write write) {
  Column out = Column::strings();
  visit_strings(strings, [&](Text text) { out.end_string(text && write(out.data, *text)); });
  return to_capsule(std::move(out));
}

nb::capsule numbers(const nb::capsule& strings) {
  Column out = Column::numbers();
  visit_strings(strings, [&](Text text) { out.add_number(text ? parse_number(*text) : std::nullopt); });
  return to_capsule(std::move(out));
}

nb::capsule field_values(const nb::capsule& events, const std::vector<FieldName>& names) {
  std::vector<ColumnSpec> specs;
  for (const FieldName& name : names) specs.emplace_back(Form::kText, name);
  Extractor extractor(specs);
  visit_strings(events, [&](Text event) { extractor.add(event.value_or("{}"), 0); });
  return to_capsule(extractor.take());
}

nb::capsule json_scalars(const nb::capsule& strings, const JsonPath& path) {
  Buffer scratch;
  return map_strings(strings, [&](Buffer& out, string_view text) {
    std::optional<Value> value = follow(text, path, scratch);
    if (!value || value->is_null() || value->kind == Kind::kObject || value->kind == Kind::kArray) return false;
    value->append_to(out);
    return true;
  });
}

nb::capsule json_quoted(const nb::capsule& strings) {
  return map_strings(strings, [](Buffer& out, string_view text) { return append_quoted(out, text), true; });
}

nb::capsule json_members(const nb::capsule& events, std::string prefix, const std::vector<std::string>& omitted) {
  MemberWriter writer(std::move(prefix), omitted);
  return map_strings(events, [&](Buffer& out, string_view event) { return writer.append(out, event), true; });
}

auto census(const nb::capsule& events, int depth, size_t samples) {
  Census counts(depth, samples);
  visit_strings(events, [&](Text event) { counts.add(event.value_or("{}")); });
  std::vector<std::tuple<std::string, int64_t, std::vector<std::string>>> rows;
  for (const Census::Entry& entry : counts.entries()) {
    if (entry.events) rows.emplace_back(entry.name, entry.events, entry.samples);
  }
  return rows;
}

}  // namespace

NB_MODULE(_kernel, m) {
  nb::set_leak_warnings(false);  // a scan that is abandoned at exit is no leak worth a message
  m.attr("SIMD") = kSimdName;

  nb::enum_<Form>(m, "Form")
      .value("TEXT", Form::kText)
      .value("NUMBER", Form::kNumber)
      .value("LINE", Form::kLine)
      .value("SOURCE", Form::kSource)
      .value("BLOCK", Form::kBlock)
      .value("POSITION", Form::kPosition);

  nb::class_<Scanner>(m, "Scanner")
      .def(nb::init<const std::vector<ColumnSpec>&, const Clauses&, size_t>())
      .def("set_block", &Scanner::set_block)
      .def("feed",
           [](Scanner& scanner, const nb::bytes& window) {
             string_view text(window.c_str(), window.size());
             nb::gil_scoped_release release;
             scanner.feed(text);
           })
      .def("finish", &Scanner::finish, nb::call_guard<nb::gil_scoped_release>())
      .def_prop_ro("rows", &Scanner::rows)
      .def_prop_ro("nbytes", &Scanner::bytes)
      .def("take", [](Scanner& scanner) { return to_capsule(scanner.take()); })
      .def("take_event_count", &Scanner::take_event_count)
      .def("take_observations", &Scanner::take_observations);

  m.def("numbers", &numbers);
  m.def("field_values", &field_values);
  m.def("json_scalars", &json_scalars);
  m.def("json_quoted", &json_quoted);
  m.def("json_members", &json_members);
  m.def("census", &census);
}
