// libFuzzer entry point for the functions on whole arrays. Beyond memory errors, it checks that each gives a row for a
// row, that what it writes is valid, and that arrays which do not fit each other are refused.
//
// An input is two bytes of options, and then a line for each row. An empty line is a null.
#include "checks.h"
#include "crc32c.h"
#include "formats/access.h"
#include "formats/parquet_footer.h"
#include "functions/array_functions.h"
#include "functions/csv_lines.h"
#include "functions/groups.h"
#include "functions/hiding_functions.h"
#include "functions/nested.h"
#include "functions/patterns/patterns.h"
#include "functions/stored_texts.h"
#include "functions/summary/summary.h"

using namespace logscan;

namespace {

// A string array that is a slice of a longer one. Its buffers have no spare room, so a read past one is caught.
template <class Offset = int64_t>
class Input {
 public:
  explicit Input(const Texts& texts) : validity_(texts.size() / 8 + 1), offsets_(texts.size() + 2) {
    std::string joined = "x";  // the row before the slice
    offsets_[1] = 1;
    for (size_t row = 1; row <= texts.size(); ++row) {
      if (const auto& text = texts[row - 1]) {
        validity_[row / 8] |= 1 << (row % 8);
        joined += *text;
      }
      offsets_[row + 1] = static_cast<Offset>(joined.size());
    }
    data_ = std::vector<char>(joined.begin(), joined.end());
    buffers_[0] = validity_.data();
    buffers_[1] = offsets_.data();
    buffers_[2] = data_.data();
    array_.length = static_cast<int64_t>(texts.size());
    array_.offset = 1;
    array_.buffers = buffers_;
  }
  Input(const Input&) = delete;

  operator const ArrowArray&() const { return array_; }

 private:
  std::vector<uint8_t> validity_;
  std::vector<Offset> offsets_;
  std::vector<char> data_;
  const void* buffers_[3];
  ArrowArray array_{};
};

// One input of the fuzzer. `rows` are its lines as UTF-8, as Arrow's strings are.
struct Case {
  uint8_t options;
  Texts raw_rows, rows;

  bool flag(int bit) const { return (options >> bit & 1) != 0; }
  // Names, paths and patterns come from the input too.
  std::string word() const { return as_utf8(rows[0].value_or("").substr(0, 12)); }
};

void check_strings_within(const ArrowArray& array) {
  if (array.n_buffers == 3) texts_of(array);
  for (int64_t i = 0; i < array.n_children; ++i) {
    bool is_struct = array.n_buffers == 1;
    require(!is_struct || array.children[i]->length == array.length, "a struct's children are as long as it is");
    check_strings_within(*array.children[i]);
  }
}

void check(const Case& c, Column column) {
  Exported result(std::move(column));
  require(result.array.length == static_cast<int64_t>(c.rows.size()), "there is a row for each row");
  check_strings_within(result.array);
}

void check_json(const Case& c, Column column, const std::string& before = "", const std::string& after = "") {
  Texts texts = texts_of(Exported(std::move(column)).array);
  require(texts.size() == c.rows.size(), "there is a row for each row");
  for (const auto& text : texts) require(!text || is_json(before + *text + after), "JSON is valid");
}

template <class Call>
void require_refused(Call call) {
  try {
    call();
  } catch (const std::logic_error&) {
    return;
  }
  require(false, "wrong arguments are refused");
}

// `call(other)` reads a second array beside the rows.
template <class Call>
void check_with_other(const Case& c, Call call) {
  Texts other(c.rows.rbegin(), c.rows.rend());
  check(c, call(Input(other)));
  other.pop_back();
  require_refused([&] { call(Input(other)); });
}

void fuzz_json(const Case& c, const ArrowArray& rows) {
  const JsonPath wild{{"*", kEveryChild}, {"a", -1}, {"*", kEveryChild}};
  for (const JsonPath& path : {JsonPath{}, JsonPath{{"a", -1}}, JsonPath{{"a", -1}, {"0", 0}}, wild}) {
    check(c, json_scalars(rows, path));
    check_json(c, json_values(rows, path));
    check(c, json_children(rows, path, c.flag(0)));
    check_json(c, json_fields(rows, path, "p"));
  }
  std::vector<FieldName> names = {{{"a", false}}, {}, {{"a", true}, {"b", false}}, {{"message", false}}};
  check(c, nested_elements(rows, c.flag(0)));
  check(c, nested_entries(rows));
  check(c, nested_members(rows, names));
  check(c, nested_columns(rows, names));
  names.erase(names.begin() + 2);  // so that shapes are learnt
  check(c, nested_columns(rows, names));
  check(c, json_unescaped(rows));
  check_json(c, text_fields(rows));
  check_json(c, json_checked(rows));
  check_json(c, json_quoted(rows));
}

void fuzz_leaves(const Case& c, const ArrowArray& rows) {
  for (const std::string& path : std::vector<std::string>{"a{}.b", "{1}", "a", c.word()}) {
    check(c, path_values(rows, path, c.flag(0)));
  }
  check_json(c, flattened(rows, c.options % 3));
}

void fuzz_events(const Case& c, const ArrowArray& rows) {
  Renames renames{{"a", c.word()}, {"b", std::nullopt}};
  check_json(c, json_members(rows, "", renames), "{\"\":0", "}");
  check(c, record_members(rows, renames, c.flag(2)));
  check(c, edited(rows, renames, {"A.b", c.word()}, c.flag(0)));
  check_with_other(c, [&](const ArrowArray& other) { return merged(rows, other, c.flag(1)); });
  for (const auto& [name, events, samples, arrays] : census(rows, c.options % 5, 2)) {
    require(is_utf8(name) && std::all_of(samples.begin(), samples.end(), is_utf8), "names and samples are UTF-8");
  }
}

void fuzz_fields(const Case& c, const ArrowArray& rows) {
  FieldName nested{{"a", false}, {"b", c.flag(1)}};
  check(c, field_values(rows, {{{"a", false}}, nested, {{c.word(), false}}}, c.flag(0)));
  check(c, variant_values(rows, nested, c.flag(0)).first);
  check(c, field_elements(rows, nested));
  check(c, elements(rows));
}

void fuzz_records(const Case& c, const ArrowArray& rows) {
  std::vector<int64_t> picked(rows.length, c.options % rows.length);
  auto fill = [&](const ArrowArray& tails) {
    string_view bytes(reinterpret_cast<const char*>(picked.data()), picked.size() * sizeof(int64_t));
    return filled_records(rows, tails, rows, bytes, {"b"}, {"pw"}, c.flag(2));
  };
  check_with_other(c, fill);
  for (int64_t outside : {int64_t{-1}, rows.length}) {
    picked.back() = outside;
    require_refused([&] { fill(rows); });
  }
  picked.pop_back();
  require_refused([&] { fill(rows); });
}

void fuzz_tally(const ArrowArray& rows) {
  Column sizes = Column::integers(), nothing = Column::strings();
  for_each_string(rows, [&](Text text) {
    sizes.add(static_cast<int64_t>(text.value_or("").size()), text.has_value());
    nothing.end_string(false);
  });
  Exported times(std::move(sizes)), absent(std::move(nothing));
  Exported tallied(tally(rows, absent.array, absent.array, times.array, times.array, {{3, 0}, {9, 9}}));
  int64_t total = 0;
  for (int64_t row = 0; row < tallied.array.length; ++row) total += *integer_at(*tallied.array.children[1], row);
  require(total == rows.length, "a tally counts every row");
  require(first_rows({times.array, times.array}, {true, false}, 3).length == std::min<int64_t>(rows.length, 3),
          "a page is full if it can be");
}

void fuzz_groups(const Case& c, const ArrowArray& rows) {
  Exported read(numbers(rows));
  std::vector<ArrowArray> number = {*read.array.children[0], *read.array.children[1]};
  Groups groups({true}, {Fold::kRows, Fold::kSumOfIntegers, Fold::kSum, Fold::kLeastText, Fold::kGreatestText});
  Input keys(Texts(c.rows.rbegin(), c.rows.rend()));
  for (bool may_meet : {true, c.flag(0)}) groups.add(rows.length, {keys}, {{}, number, number, {rows}, {rows}}, may_meet);
  Exported taken(groups.take());
  check_strings_within(taken.array);
  int64_t total = 0;
  for (int64_t row = 0; row < taken.array.length; ++row) total += *integer_at(*taken.array.children[1], row);
  require(total == 2 * rows.length, "groups count every row");
}

// Merged counts are those of the rows, and the levels are those that each event has alone.
void fuzz_summary(const ArrowArray& rows, bool marks_arrays) {
  Column seconds = Column::integers(), hints = Column::strings(), nothing = Column::strings();
  for_each_string(rows, [&](Text) {
    seconds.add(int64_t{0});
    hints.end_string();
    nothing.end_string(false);
  });
  Exported times(std::move(seconds)), hinted(std::move(hints)), absent(std::move(nothing)), found(levels(rows));
  Summary direct, part, merged;
  for (int round = 0; round < 2; ++round) {
    direct.add(times.array, found.array, absent.array, {rows}, marks_arrays);
    part.add(times.array, hinted.array, absent.array, {rows}, marks_arrays);
    merged.merge(Exported(part.take()).array);
  }
  auto direct_fields = direct.fields().rows(5), merged_fields = merged.fields().rows(5);
  std::sort(direct_fields.begin(), direct_fields.end());
  std::sort(merged_fields.begin(), merged_fields.end());
  require(direct_fields == merged_fields, "merging keeps the fields' counts");
  require(direct.times().rows() == merged.times().rows(), "a hint gives the same level");
}

void fuzz_values(const Case& c, const ArrowArray& rows) {
  check(c, numbers(rows));
  check(c, times(rows, c.flag(0)));
  check(c, percent_decoded(rows));
  check(c, templates(rows));
  fuzz_tally(rows);
  fuzz_summary(rows, c.flag(0));
  check(c, levels(rows));
  check(c, counted_values(rows, "a.b"));
  fuzz_groups(c, rows);
  check(c, repaired(Input(c.raw_rows)));
  check(c, sha512(Input(c.raw_rows)));
  check(c, xxhash64(Input(c.raw_rows)));
  check(c, addresses_within(rows));
  check(c, address_text(rows));
  Exported bits(address_bits(rows));
  require(address_text(bits.array).nulls == bits.array.null_count, "addresses print");
  for (const auto& line : c.raw_rows) {
    count_fitting({"access", {}, "req_time", ""}, line.value_or(""));
    Buffer plain;
    require(without_codes(line.value_or(""), plain).size() <= line.value_or("").size(), "codes are only taken out");
    starts_with_time(line.value_or(""), "");
    starts_with_time(line.value_or(""), c.word());
  }
}

void fuzz_event_columns(const Case& c, const ArrowArray& rows) {
  auto counts = field_counts(rows);
  auto [names, table] = event_columns(rows, SIZE_MAX);
  require(names.size() == counts.size() && table.length == rows.length, "there is a column for each name");
  for (size_t at = 0; at < names.size(); ++at) {
    const Column& column = table.children[at];
    require(counts[at] == std::pair(names[at], column.length - column.nulls), "a column has the values counted");
  }
  require(event_columns(rows, c.options).second.length > 0, "a piece has a row");
  Input all(Texts(names.begin(), names.end())), none(Texts{});
  check(c, csv_lines({rows, rows, rows}, {0, 1, 2}, {none, none, all}));
}

void fuzz_lists(const Case& c, const ArrowArray& rows) {
  fuzz_event_columns(c, rows);
  check(c, delimited(rows, ",", c.flag(0) ? "\"" : ""));
  if (!c.word().empty()) check(c, delimited(rows, c.word(), "\""));
  check(c, transactions(rows, 9, 3, 4, c.flag(0), c.flag(1)));
}

void fuzz_token_filter(const Case& c, const ArrowArray& rows) {
  std::string filter = token_filter({rows}, {rows}, 64 * c.options);
  for (const auto& row : c.rows) {
    std::string text = row.value_or("");
    require(TokenFilter::may_hold_tokens(filter, text) && TokenFilter::may_hold_words(filter, text),
            "a Bloom filter has what it was given");
  }
}

template <class Offset>
void fuzz_byte_filter(const Case& c, const ArrowArray&) {
  std::string needle = c.word().empty() ? "fail" : c.word();
  ByteFilter filter({{{needle, c.flag(0)}}}, c.flag(1));
  Column passing = rows_passing<Offset>(filter, Input<Offset>(c.rows));
  const auto* first = reinterpret_cast<const int64_t*>(passing.values.data());
  for (size_t row = 0; row < c.rows.size(); ++row) {
    if (c.rows[row].value_or("").find(needle) == std::string::npos) continue;
    require(std::binary_search(first, first + passing.length, static_cast<int64_t>(row)), "no match is lost");
  }
}

// The terms are pieces of the rows themselves, so that many match.
void fuzz_search(const Case& c, const ArrowArray& rows) {
  std::vector<Literal> literals{{"fail", true}};
  for (const auto& row : c.rows) {
    std::string text = row.value_or("");
    for (size_t at = c.options % 7; at < text.size() && literals.size() <= c.options / 4u; at += 23) {
      std::string piece = as_utf8(text.substr(at, 1 + (at + text.size()) % 11));
      if (piece.find('\0') == piece.npos && piece.find(kReplacement) == piece.npos) literals.emplace_back(piece, true);
    }
  }
  std::vector<TermSpec> terms;
  Search::Alternatives alternatives;
  for (uint32_t number = 0; number < literals.size(); ++number) {
    const std::string& text = literals[number].text();
    int start = static_cast<int>((text.size() + c.options) % (c.flag(0) ? 9 : 5)), end = c.flag(0) ? 8 - start : 2 + start % 2;
    terms.push_back({{text}, "", start, end});
    if (c.flag(1) && number % 5 == 1) terms.back() = {{text, "a"}, std::string(1, " 0%_tlw?"[text.size() % 8]), start, end};
    alternatives.push_back({number});
    if (number % 3 == 2) alternatives.back().push_back(number - 1);
  }
  Alphabet alphabet({{'0', '9'}, {'A', 'Z'}, {'a', 'z'}, {0xC0, 0x2AF}, {0x212A, 0x212A}}, {{0x17F, 's'}, {0x212A, 'k'}});
  check(c, searched(rows, std::make_shared<const Search>(terms, alternatives, c.flag(2), true, false, alphabet)));

  Searcher searcher(std::make_shared<const Search>(terms, alternatives, true, false, c.flag(2), alphabet));
  LiteralSet set(literals);
  for (const auto& row : c.raw_rows) {
    std::string text = row.value_or("");
    Buffer words, scratch;
    append_words(words, text, scratch);
    require(searcher.is_in_words(text, "") == searcher.is_in(words), "an event's bytes tell what its words do");
    size_t together = 0, apart = 0;
    set.find(text, [&](uint32_t, const char*) { return ++together == 0; });
    for (const Literal& literal : literals) {
      for (const char* p = text.data(); p < end_of(text); ++p) apart += literal.is_at(p, end_of(text));
    }
    require(together == apart, "one pass finds every literal");
  }
}

std::vector<std::string> keys_of(const Case& c) { return {"a", "pw", "b.*c", c.word()}; }

void fuzz_masking(const Case& c, const ArrowArray& rows) {
  check(c, masked_keys(rows, keys_of(c), "***"));
  check(c, redacted(rows, keys_of(c)));
  check(c, holds_key(rows, "pw"));
}

void fuzz_redacted_events(const Case& c, const ArrowArray& rows) {
  check_with_other(c, [&](const ArrowArray& other) { return redacted_events(rows, other, keys_of(c), {{"a", "b"}}); });
}

void fuzz_redacted_records(const Case& c, const ArrowArray& rows) {
  Texts records;
  for (const auto& row : c.rows) records.emplace_back("{\"\":{}," + row.value_or(""));
  check(c, redacted_records(Input(records), keys_of(c)));
  try {
    redacted_records(rows, keys_of(c));
  } catch (const std::invalid_argument&) {
    // Most rows are no records.
  }
}

void fuzz_scrubbed(const Case& c, const ArrowArray& rows) {
  const char* extents[] = {"all", "distinctive", "whole"};
  std::vector<std::string> keys;
  if (c.flag(2)) keys = keys_of(c);
  std::optional<std::vector<std::string>> fields;
  if (c.flag(3)) fields = std::vector<std::string>{"a", "m*"};
  check_with_other(
      c, [&](const ArrowArray& other) { return scrubbed(rows, other, keys, extents[c.options % 3], fields); });
}

// The input as an index's batch, and as an LZ4 block, with and without so much before it that any match is in reach.
void fuzz_stored_texts(string_view data, uint8_t events) {
  ByteFilter filter({{{"ab", false}}});
  if (auto found = stored_texts_passing(filter, data, events, events % 2))
    require(found->length <= events, "no more rows pass than there are");
  for (uint32_t before : {1, 1 << 16}) {
    Buffer frame;
    frame.append("\x04\x22\x4D\x18\x40\x40\xC0").append_value(before | 1u << 31);
    frame.append_copies('x', before);
    frame.append_value(static_cast<uint32_t>(data.size()));
    frame.append(data);
    std::vector<char> exact(frame.data(), frame.data() + frame.size()), out(before + 16 * events);
    require(!Lz4Frame::decompress({exact.data(), exact.size()}, out.data(), out.size()), "a frame needs its end mark");
  }
}

constexpr void (*kGroups[])(const Case&, const ArrowArray&) = {fuzz_json,
                                                               fuzz_leaves,
                                                               fuzz_events,
                                                               fuzz_fields,
                                                               fuzz_records,
                                                               fuzz_values,
                                                               fuzz_lists,
                                                               fuzz_token_filter,
                                                               fuzz_byte_filter<int32_t>,
                                                               fuzz_byte_filter<int64_t>,
                                                               fuzz_masking,
                                                               fuzz_redacted_events,
                                                               fuzz_redacted_records,
                                                               fuzz_scrubbed,
                                                               fuzz_search};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  if (size < 3) return 0;
  Case c{bytes[0], {}, {}};
  string_view data(reinterpret_cast<const char*>(bytes) + 2, size - 2);
  crc32c(data);
  require(first_object(data).size() <= data.size(), "an object lies in its text");
  try {
    parquet_chunks(data);
  } catch (const std::invalid_argument&) {
  }
  fuzz_stored_texts(data, bytes[0]);
  for_each_delimited(data, "\n", 0, [&](string_view line, bool) {
    c.raw_rows.emplace_back();
    c.rows.emplace_back();
    if (line.empty()) return;
    c.raw_rows.back() = line;
    c.rows.back() = as_utf8(line);
  });
  kGroups[bytes[1] % std::size(kGroups)](c, Input(c.rows));
  return 0;
}
