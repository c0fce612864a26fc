// The kernel's Python face: what it names each class and function. scanner/_kernel.pyi documents the calls.
#include "crc32c.h"
#include "formats/parquet_footer.h"
#include "functions/array_functions.h"
#include "functions/csv_lines.h"
#include "functions/groups.h"
#include "functions/hiding_functions.h"
#include "functions/nested.h"
#include "functions/patterns/patterns.h"
#include "functions/stored_texts.h"
#include "functions/summary/summary.h"
#include "python/decompressors.h"
#include "python/files.h"
#include "scan/scanner.h"
#include "scan/whole_blocks.h"

using namespace logscan;

namespace {

using GivenBlock = std::tuple<int64_t, std::string, int64_t, const FormatSpec*, std::string, FolderPairs, bool, int64_t,
                              std::optional<nb::bytes>, bool, nb::bytes>;

std::vector<BlockOutcome> read_whole(Scanner& scanner, std::vector<GivenBlock> given) {
  std::vector<WholeBlock> blocks;
  blocks.reserve(given.size());
  for (auto& [number, source, latest, format, name, fields, is_filtered, span_bytes, positions, is_cut, bytes] : given) {
    blocks.push_back({number, std::move(source), latest, format, std::move(name), std::move(fields), is_filtered,
                      span_bytes, positions_in(positions), is_cut, view_of(bytes)});
  }
  nb::gil_scoped_release release;
  return read_whole_blocks(scanner, std::move(blocks));
}

// Readers share a layout and let go of it without the GIL, so its count of references is not Python's.
struct SharedLayout {
  template <class... Members>
  SharedLayout(RegexProgram program, Members... rest) : layout(new Layout{std::move(program), std::move(rest)...}) {}
  std::shared_ptr<const Layout> layout;
};

struct SharedTerms {
  SharedTerms(string_view lines, Alphabet alphabet) : terms(new AnchoredTerms(lines, std::move(alphabet))) {}
  std::shared_ptr<const AnchoredTerms> terms;
};

struct SharedSearch {
  std::shared_ptr<const Search> search;
};

}  // namespace

NB_MODULE(_kernel, m) {
  nb::set_leak_warnings(false);  // a scan that is abandoned at exit is no leak worth a message
  m.attr("SIMD") = kSimdName;
  load_region = [](const std::string& name) {
    nb::gil_scoped_acquire acquire;
    return nb::cast<Zone>(nb::module_::import_("logscan.common.times").attr("region_changes")(name));
  };

  nb::enum_<Form>(m, "Form")
      .value("TEXT", Form::kText)
      .value("NUMBER", Form::kNumber)
      .value("MEMBER", Form::kMember)
      .value("UNNESTED", Form::kUnnested)
      .value("LINE", Form::kLine)
      .value("PLAIN_LINE", Form::kPlainLine)
      .value("EVENT", Form::kEvent)
      .value("WORDS", Form::kWords)
      .value("TERMS", Form::kTerms)
      .value("TIME", Form::kTime)
      .value("NANOS", Form::kNanos)
      .value("SOURCE", Form::kSource)
      .value("BLOCK", Form::kBlock)
      .value("POSITION", Form::kPosition)
      .value("RECORD", Form::kRecord)
      .value("ALL_WORDS", Form::kAllWords)
      .value("VARIANT", Form::kVariant)
      .value("FORMAT", Form::kFormat)
      .value("HAS_TEXT_FIELDS", Form::kHasTextFields)
      .value("TEXT_FIELDS", Form::kTextFields)
      .value("LEVEL", Form::kLevel)
      .value("SERIAL", Form::kSerial)
      .value("CANDIDATE", Form::kCandidate)
      .value("MESSAGE", Form::kMessage)
      .value("OUTLINE", Form::kOutline)
      .value("ELEMENTS", Form::kElements)
      .value("IN_WORDS", Form::kInWords)
      .value("IN_LINE", Form::kInLine)
      .value("LEVEL_HINT", Form::kLevelHint);

  nb::enum_<Ending>(m, "Ending")
      .value("WHOLE", Ending::kWhole)
      .value("MAY_GO_ON", Ending::kMayGoOn)
      .value("INTERLEAVED", Ending::kInterleaved)
      .value("NO_LINE_END", Ending::kNoLineEnd)
      .value("OPEN", Ending::kOpen)
      .value("OPEN_JSON", Ending::kOpenJson)
      .value("OPEN_DOCUMENT", Ending::kOpenDocument);

  nb::class_<Instant>(m, "Instant").def(nb::init<int64_t, int64_t>());
  nb::class_<TimeSpec>(m, "TimeSpec")
      .def(nb::init<std::vector<FieldName>, bool, std::string, Zone, std::optional<Instant>, std::optional<Instant>>())
      .def_rw("abbreviations", &TimeSpec::abbreviations)
      .def_rw("sure_names", &TimeSpec::sure_names)
      .def_rw("suffix", &TimeSpec::suffix)
      .def_rw("has_first_rules", &TimeSpec::has_first_rules);

  nb::enum_<Op>(m, "Op")
      .value("ONE", Op::kOne)
      .value("MANY", Op::kMany)
      .value("FEW", Op::kFew)
      .value("SPLIT", Op::kSplit)
      .value("JUMP", Op::kJump)
      .value("SAVE", Op::kSave)
      .value("START", Op::kStart)
      .value("END", Op::kEnd)
      .value("BOUNDARY", Op::kBoundary)
      .value("MATCH", Op::kMatch);
  nb::class_<RegexProgram>(m, "RegexProgram")
      .def(nb::init<const RegexProgram::Code&, const std::vector<CharacterSet::Ranges>&>());
  nb::class_<SharedLayout>(m, "Layout")
      .def(nb::init<RegexProgram, std::vector<std::pair<std::string, bool>>, int, std::string, std::string, bool,
                    std::string, bool>());
  nb::class_<LayoutTrial>(m, "LayoutTrial")
      .def("__init__", [](LayoutTrial* trial, const SharedLayout& shared,
                          std::string time_format) { new (trial) LayoutTrial(shared.layout, std::move(time_format)); })
      .def("read", [](LayoutTrial& trial, const nb::bytes& line) { return trial.read(view_of(line)); });

  nb::class_<FormatSpec>(m, "FormatSpec")
      .def(nb::init<std::string, std::vector<std::string>, std::string, std::string, int64_t, bool>())
      .def("set_layout", [](FormatSpec& spec, const SharedLayout& shared) { spec.layout = shared.layout; })
      .def_rw("envelopes", &FormatSpec::envelopes)
      .def_rw("strays", &FormatSpec::strays);
  nb::class_<BlockSpec>(m, "BlockSpec")
      .def(nb::init<int64_t, std::string, int64_t, FormatSpec, std::vector<std::pair<std::string, std::string>>, bool,
                    int64_t>());
  nb::class_<ByteFilter>(m, "ByteFilter")
      .def(nb::init<const Clauses&, bool>())
      .def("rows_passing", [](ByteFilter& filter, const nb::capsule& strings, bool has_long_offsets) {
        auto search = has_long_offsets ? rows_passing<int64_t> : rows_passing<int32_t>;
        return to_capsule(without_gil(search, filter, array_in(strings)));
      })
      .def("stored_texts_passing",
           [](ByteFilter& filter, const nb::bytes& batch, uint32_t events,
              bool keeps_arrays) -> std::optional<std::pair<int64_t, nb::capsule>> {
             auto found = without_gil(stored_texts_passing, filter, view_of(batch), events, keeps_arrays);
             if (!found) return std::nullopt;
             int64_t count = found->length;
             return std::pair(count, to_capsule(std::move(*found)));
           });

  nb::class_<SharedTerms>(m, "TermSet")
      .def("__init__",
           [](SharedTerms* shared, const nb::bytes& lines, const Alphabet::Pairs& letters, const Alphabet::Pairs& folds) {
             string_view text = view_of(lines);
             nb::gil_scoped_release release;
             new (shared) SharedTerms(text, Alphabet(letters, folds));
           })
      .def("is_in", [](const SharedTerms& shared, const std::string& text) {
        TermSet::Scratch scratch;
        return !shared.terms->find(text, scratch).empty();
      });

  nb::class_<SharedSearch>(m, "Search")
      .def("__init__",
           [](SharedSearch* shared, const std::vector<TermSpec>& terms, const Search::Alternatives& alternatives,
              bool ignores_case, bool undoes_escapes, bool folds_all, const Alphabet::Pairs& letters,
              const Alphabet::Pairs& folds) {
             new (shared) SharedSearch{std::make_shared<Search>(terms, alternatives, ignores_case, undoes_escapes,
                                                                folds_all, Alphabet(letters, folds))};
           })
      .def("test", [](const SharedSearch& shared, const nb::capsule& strings) {
        return to_capsule(without_gil(searched, array_in(strings), shared.search));
      });

  nb::class_<Scanner>(m, "Scanner")
      .def(nb::init<const std::vector<ColumnSpec>&, const Clauses&, size_t, const TimeSpec&>())
      .def("begin", &Scanner::begin)
      .def("needs", [](const Scanner& scanner, const std::string& name) { return scanner.needs(name); })
      .def("set_format", &Scanner::set_format)
      .def("add_alias", &Scanner::add_alias)
      .def("name_members", &Scanner::name_members)
      .def("set_terms", [](Scanner& scanner, const SharedTerms& shared,
                           bool is_required) { scanner.set_terms(shared.terms, is_required); })
      .def("set_search",
           [](Scanner& scanner, size_t column, const SharedSearch& shared) { scanner.set_search(column, shared.search); })
      .def("make_spare", &Scanner::make_spare)
      .def("read_as_splunk", &Scanner::read_as_splunk)
      .def(
          "select",
          [](Scanner& scanner, int64_t start, const std::optional<nb::bytes>& positions) {
            scanner.select(start, positions_in(positions));
          },
          nb::arg(), nb::arg().none())
      .def("keep_neighbours", &Scanner::keep_neighbours)
      .def_prop_rw("serial", &Scanner::serial, &Scanner::set_serial)
      .def_prop_ro("has_passed_selection", &Scanner::has_passed_selection)
      .def("feed",
           [](Scanner& scanner, const nb::bytes& window) {
             string_view text = view_of(window);
             nb::gil_scoped_release release;
             scanner.feed(text);
           })
      .def(
          "finish",
          [](Scanner& scanner, bool cut) {
            Damage damage = scanner.finish(cut);
            return std::tuple(damage.oversized, damage.is_unfinished);
          },
          nb::call_guard<nb::gil_scoped_release>())
      .def("read_whole", read_whole)
      .def("unended",
           [](const Scanner& scanner) {
             Unended found = scanner.unended();
             return std::pair(found.position, found.ending);
           })
      .def("pause", &Scanner::pause)
      .def("end_event", &Scanner::end_event)
      .def("forget_unended", &Scanner::forget_unended)
      .def("learn_times", &Scanner::learn_times)
      .def("take_spans", &Scanner::take_spans)
      .def("begin_sample", &Scanner::begin_sample)
      .def("take_sample", &Scanner::take_sample)
      .def_prop_ro("rows", &Scanner::rows)
      .def_prop_ro("nbytes", &Scanner::bytes)
      .def("take", [](Scanner& scanner) { return to_capsule(scanner.take()); })
      .def("take_event_count", &Scanner::take_event_count)
      .def("take_misfit_count", &Scanner::take_misfit_count)
      .def("first_misfit", &Scanner::first_misfit)
      .def("take_hidden_names", &Scanner::take_hidden_names)
      .def("take_untimed_count", &Scanner::take_untimed_count)
      .def("take_doubtful_zones", &Scanner::take_doubtful_zones)
      .def("take_observations", &Scanner::take_observations);

  nb::class_<Summary>(m, "Summary")
      .def(nb::init<>())
      .def("add",
           [](Summary& summary, const nb::capsule& seconds, const nb::capsule& levels, const nb::capsule& named,
              const std::vector<nb::capsule>& events, bool marks_arrays) {
             without_gil(std::mem_fn(&Summary::add), summary, array_in(seconds), array_in(levels), array_in(named),
                         arrays_in(events), marks_arrays);
           })
      .def("take", [](Summary& summary) { return to_capsule(summary.take()); })
      .def("merge",
           [](Summary& summary, const nb::capsule& packed) {
             without_gil(std::mem_fn(&Summary::merge), summary, array_in(packed));
           })
      .def_prop_ro("events", &Summary::events)
      .def("times", [](const Summary& summary) { return summary.times().rows(); })
      .def("fields", [](const Summary& summary, size_t top) { return summary.fields().rows(top); })
      .def_prop_ro("has_every_name", [](const Summary& summary) { return summary.fields().has_every_name(); });
  m.def("first_rows", [](const std::vector<nb::capsule>& keys, const std::vector<bool>& are_descending, size_t count) {
    return to_capsule(without_gil(first_rows, arrays_in(keys), are_descending, count));
  });
  m.def("levels", for_python(levels));
  m.def("counted_values", for_python(counted_values));
  nb::enum_<Fold>(m, "Fold")
      .value("ROWS", Fold::kRows)
      .value("COUNT", Fold::kCount)
      .value("SUM_OF_INTEGERS", Fold::kSumOfIntegers)
      .value("SUM_OF_FRACTIONS", Fold::kSumOfFractions)
      .value("SUM", Fold::kSum)
      .value("LEAST", Fold::kLeast)
      .value("GREATEST", Fold::kGreatest)
      .value("LEAST_TEXT", Fold::kLeastText)
      .value("GREATEST_TEXT", Fold::kGreatestText);
  nb::class_<Groups>(m, "Groups")
      .def(nb::init<std::vector<bool>, const std::vector<Fold>&>())
      .def("add",
           [](Groups& groups, int64_t rows, const std::vector<nb::capsule>& keys,
              const std::vector<std::vector<nb::capsule>>& operands, bool may_meet) {
             std::vector<std::vector<ArrowArray>> arrays;
             for (const auto& each : operands) arrays.push_back(arrays_in(each));
             without_gil(std::mem_fn(&Groups::add), groups, rows, arrays_in(keys), arrays, may_meet);
           })
      .def_prop_ro("size", &Groups::size)
      .def_prop_ro("nbytes", &Groups::bytes)
      .def("take", [](Groups& groups) { return to_capsule(without_gil(std::mem_fn(&Groups::take), groups)); });

  nb::class_<ZstdDecompressor>(m, "ZstdDecompressor")
      .def(nb::init<const ZstdFrame::Addresses&, int>())
      .def("decompress", &ZstdDecompressor::decompress)
      .def_prop_ro("eof", [](const ZstdDecompressor& frame) { return frame.has_ended(); })
      .def_prop_ro("needs_input", [](const ZstdDecompressor& frame) { return frame.unread.empty(); })
      .def_prop_ro("unused_data",
                   [](const ZstdDecompressor& frame) { return nb::bytes(frame.unread.data(), frame.unread.size()); });

  m.def("folder_names", folder_names);
  m.def("file_statuses", file_statuses);
  m.def("read_files", read_files);
  m.def("gunzipped", gunzipped);
  m.def("crc32c", [](const nb::bytes& data) { return without_gil(crc32c, view_of(data)); });
  m.def("parquet_chunks", [](const nb::bytes& footer) { return without_gil(parquet_chunks, view_of(footer)); });
  m.def("numbers", for_python(numbers));
  m.def("field_values", for_python(field_values));
  m.def("field_counts", [](const nb::capsule& events) { return without_gil(field_counts, array_in(events)); });
  m.def("event_columns", [](const nb::capsule& events, size_t most_cells) {
    auto [names, table] = without_gil(event_columns, array_in(events), most_cells);
    return std::pair(names, to_capsule(std::move(table)));
  });
  m.def("csv_lines", [](const std::vector<nb::capsule>& columns, const std::vector<int>& kinds,
                        const std::vector<nb::capsule>& names) {
    return to_capsule(without_gil(csv_lines, arrays_in(columns), kinds, arrays_in(names)));
  });
  m.def("text_fields", for_python(text_fields));
  m.def("elements", for_python(elements));
  m.def("field_elements", for_python(field_elements));
  m.def("variant_values", [](const nb::capsule& variants, const FieldName& name, bool as_elements) {
    auto [values, spellings] = without_gil(variant_values, array_in(variants), name, as_elements);
    return std::pair(to_capsule(std::move(values)), spellings);
  });
  m.def("token_filter",
        [](const std::vector<nb::capsule>& for_tokens, const std::vector<nb::capsule>& for_words, size_t text_bytes) {
          std::string filter = without_gil(token_filter, arrays_in(for_tokens), arrays_in(for_words), text_bytes);
          return nb::bytes(filter.data(), filter.size());
        });
  m.def("may_hold_tokens", [](const nb::bytes& filter, const std::string& text) {
    return TokenFilter::may_hold_tokens(view_of(filter), text);
  });
  m.def("may_hold_words", [](const nb::bytes& filter, const std::string& text) {
    return TokenFilter::may_hold_words(view_of(filter), text);
  });
  m.def("json_scalars", for_python(json_scalars));
  m.def("json_quoted", for_python(json_quoted));
  m.def("json_unescaped", for_python(json_unescaped));
  m.def("json_members", for_python(json_members));
  m.def("filled_records", for_python(filled_records));
  m.def("record_members", for_python(record_members));
  m.def("times", for_python(times));
  m.def("json_values", for_python(json_values));
  m.def("json_checked", for_python(json_checked));
  m.def("json_children", for_python(json_children));
  m.def("json_fields", for_python(json_fields));
  m.def("nested_elements", for_python(nested_elements));
  m.def("nested_entries", for_python(nested_entries));
  m.def("nested_members", for_python(nested_members));
  m.def("nested_columns", for_python(nested_columns));
  m.def("edited", for_python(edited));
  m.def("merged", for_python(merged));
  m.def("delimited", for_python(delimited));
  m.def("path_values", for_python(path_values));
  m.def("flattened", for_python(flattened));
  m.def("transactions", for_python(transactions));
  m.def("masked_keys", for_python(masked_keys));
  m.def("redacted", for_python(redacted));
  m.def("redacted_events", for_python(redacted_events));
  m.def("redacted_records", for_python(redacted_records));
  m.def("holds_key", for_python(holds_key));
  m.def("scrubbed", for_python(scrubbed), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  m.def("percent_decoded", for_python(percent_decoded));
  m.def("repaired", for_python(repaired));
  m.def("address_bits", for_python(address_bits));
  m.def("addresses_within", for_python(addresses_within));
  m.def("address_text", for_python(address_text));
  m.def("templates", for_python(templates));
  m.def("tally", for_python(tally));
  m.def("sha512", for_python(sha512));
  m.def("xxhash64", for_python(xxhash64));
  m.def("count_fitting",
        [](const FormatSpec& spec, const nb::bytes& lines) { return count_fitting(spec, view_of(lines)); });
  m.def("first_object", [](const nb::bytes& bytes) {
    string_view object = first_object(view_of(bytes));
    return nb::bytes(object.data(), object.size());
  });
  m.def("without_codes", [](const nb::bytes& text) {
    if (!has_codes(view_of(text))) return text;
    Buffer plain;
    without_codes(view_of(text), plain);
    return nb::bytes(plain.data(), plain.size());
  });
  m.def("starts_with_time",
        [](const nb::bytes& line, std::string pattern) { return starts_with_time(view_of(line), std::move(pattern)); });
  m.def("census", [](const nb::capsule& events, int depth, size_t samples) {
    return without_gil(census, array_in(events), depth, samples);
  });
}
