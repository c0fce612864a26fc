// libFuzzer entry point for the scanner and its formats. Beyond memory errors, it checks that windows never change the
// rows, that the byte filter loses no match, that row blocks give back their events, that what is written is valid,
// and that times and their spans are the same with every shortcut as with none.
//
// An input is a byte for the window's size, a byte for the format, and then a log.
#include "checks.h"
#include "scan/scanner.h"

using namespace logscan;

namespace {

const std::vector<ColumnSpec> kColumns = {
    {Form::kLine, {}},
    {Form::kText, {{"a", false}}},
    {Form::kText, {{"a", false}, {"b", true}}},
    {Form::kEvent, {}},
    {Form::kText, {{"message", false}}},
    {Form::kWords, {}},
    {Form::kMember, {{"a", false}}},
    {Form::kTime, {}},
    {Form::kNumber, {{"a", false}}},
    {Form::kPosition, {}},
    {Form::kAllWords, {}},
    {Form::kVariant, {}},
    {Form::kNanos, {}},
    {Form::kSource, {}},
    {Form::kBlock, {}},
    {Form::kFormat, {}},
    {Form::kHasTextFields, {}},
    {Form::kTextFields, {}},
    {Form::kLevel, {}},
    {Form::kMessage, {}},
    {Form::kOutline, {}},
    {Form::kElements, {{"a", false}}},
    {Form::kElements, {{"a", false}, {"b", false}, {"a", false}}},
    {Form::kRecord, {}},
};
constexpr size_t kTextColumns = 6;

FormatSpec layered(std::vector<std::string> envelopes, FormatSpec payload) {
  payload.envelopes = std::move(envelopes);
  payload.strays = {
      {"access", {"a", "b", "user", "time", "c"}, "time", ""}, {"logfmt", {}, "t", ""}, {"cef", {}, "", ""}};
  return payload;
}

const FormatSpec kFree{"free", {}, "", ""}, kTimed{"timed", {}, "", ""};
// `(?P<a>\S+) (?P<time>[^"]*?)"(?P<b>.*)`, perhaps as an addition to another format.
FormatSpec layout_spec(const std::string& extends, const std::string& time_format, const std::string& escapes) {
  RegexProgram program({{Op::kSave, 0, 0}, {Op::kOne, 0, 0}, {Op::kMany, 0, 0}, {Op::kSave, 1, 0}, {Op::kOne, 1, 0},
                        {Op::kSave, 2, 0}, {Op::kFew, 2, 0}, {Op::kSave, 3, 0}, {Op::kOne, 3, 0}, {Op::kSave, 4, 0},
                        {Op::kMany, 4, 0}, {Op::kSave, 5, 0}, {Op::kMatch, 0, 0}},
                       {{{0, 8}, {33, 0x10FFFF}}, {{32, 32}}, {{0, 33}, {35, 0x10FFFF}}, {{34, 34}}, {{0, 9}, {11, 0x10FFFF}}});
  FormatSpec spec{"layout", {"c", "when"}, "when", ""};
  spec.layout.reset(new Layout{program, {{"a", false}, {"time", false}, {"b", true}}, 1, time_format, extends,
                               !escapes.empty(), escapes, extends == "multiline"});
  return spec;
}

const FormatSpec kFormats[] = {
    {"lines", {}, "", ""},
    {"json", {}, "", "", 0, true},
    {"json", {"Records"}, "", ""},
    layered({"cloudwatch"}, kFree),
    {"otlp", {}, "", ""},
    layered({"docker"}, kFree),
    layered({"cri"}, kFree),
    {"access", {"c=address:a,b", "user", "time", "=request:m,message,v,p,q"}, "time", ""},
    {"headed", {}, "time", ""},
    {"headed", {}, "start", " "},
    {"csv", {}, "", ", ", 1},
    {"logfmt", {}, "t", ""},
    layered({"syslog"}, kFree),
    layered({}, kTimed),
    {"records", {}, "", ""},
    {"access", {"a", "b", "user", "req_time", "=request:m,message,v,p,q", "s", "n", "r", "ua"}, "req_time", ""},
    {"access", {"time", "c/address", "a/quoted", "s/status", "n/number", "b/quoted", "w/word"}, "time", ""},
    {"csv", {}, "", "\t\\"},
    {"rows", {}, "t", ""},
    layout_spec("", "%d.%m.%Y %H:%M", ""),
    layout_spec("", "%z %j %H", "json"),
    layout_spec("multiline", "", ""),
    layout_spec("text", "%m%d %T", ""),
    layout_spec("combined", "", ""),
    {"cef", {}, "", ""},
    layered({"compose", "timestamps"}, kTimed),
    layered({"kubectl", "syslog"}, {"logfmt", {}, "t", ","}),
    layered({"time", "lambda"}, kFree),
    layered({"fluentd", "cri"}, {"cef", {}, "", ""}),
    layered({"cri", "compose"}, {"lines", {}, "", ""}),
};

const TimeSpec kTime{{{{"a", false}}}, false, "", {{0, 3600}}, {}, {}};

using Row = std::vector<std::string>;

// Each window is a heap block of its own, so that a read past its end is caught.
void feed(Scanner& scanner, string_view window) {
  std::vector<char> copy(window.begin(), window.end());
  scanner.feed({copy.data(), copy.size()});
}

std::vector<Row> scan(string_view data, size_t window, const FormatSpec& format, const Clauses& clauses,
                      std::string* packed = nullptr, size_t max_event = 1024) {
  Scanner scanner(kColumns, clauses, max_event, kTime);
  scanner.begin({0, "", 1767225600, format, {{"dt", "1"}}});
  for (size_t at = 0; at < data.size(); at += window) feed(scanner, data.substr(at, window));
  scanner.finish(false);
  Exported batch(scanner.take());
  std::vector<Row> rows(batch.array.length);
  for (size_t column = 0; column < kTextColumns; ++column) {
    Texts texts = texts_of(*batch.array.children[column]);
    for (size_t row = 0; row < rows.size(); ++row) rows[row].push_back(texts[row].value_or(""));
  }
  if (packed)
    for_each_string(*batch.array.children[kColumns.size() - 1], [&](auto record) { packed->append(*record); });
  return rows;
}

std::vector<Row> matching(std::vector<Row> rows) {
  auto misses = [](const Row& row) {
    return std::none_of(row.begin(), row.begin() + 3, [](std::string text) {
      bool exact = text.find("fail") != std::string::npos;
      std::transform(text.begin(), text.end(), text.begin(), fold);
      return exact || text.find("a/b") != std::string::npos;
    });
  };
  rows.erase(std::remove_if(rows.begin(), rows.end(), misses), rows.end());
  return rows;
}

const TimeSpec kRankedTime{{{{"ts", false}}, {{"a", false}, {"b", false}}, {{"time", false}}, {{"a", false}}},
                           false,
                           "",
                           {{0, 3600}},
                           {},
                           {},
                           {},
                           3,
                           "stamp"};

struct Times {
  std::vector<std::pair<int64_t, std::optional<Instant>>> events;  // each with its position
  std::vector<TimeSpans::Row> spans;
  int64_t event_count, misfit_count;
};

Times times_of(string_view data, size_t window, const FormatSpec& format, const Clauses& clauses, int64_t span_bytes,
               Form extra = Form::kBlock) {
  Scanner scanner({{Form::kPosition, {}}, {Form::kTime, {}}, {Form::kNanos, {}}, {extra, {}}}, clauses, 1024,
                  kRankedTime);
  scanner.learn_times(span_bytes);
  scanner.begin({0, "", 1767225600, format, {{window % 4 ? "dt" : "time", "1"}}, true, 7});
  for (size_t at = 0; at < data.size(); at += window) feed(scanner, data.substr(at, window));
  scanner.finish(false);
  Times times{{}, scanner.take_spans(), scanner.take_event_count(), scanner.take_misfit_count()};
  Exported batch(scanner.take());
  const auto* validity = static_cast<const uint8_t*>(batch.array.children[1]->buffers[0]);
  for (int64_t row = 0; row < batch.array.length; ++row) {
    auto cell = [&](int column) { return static_cast<const int64_t*>(batch.array.children[column]->buffers[1])[row]; };
    times.events.emplace_back(cell(0), std::nullopt);
    if (!validity || validity[row / 8] >> row % 8 & 1) times.events.back().second = Instant{cell(1), cell(2)};
  }
  return times;
}

void check_times(string_view data, size_t window, const FormatSpec& format) {
  const Clauses clauses = {{{"fail", false}}};
  int64_t span_bytes = static_cast<int64_t>(window);
  // To watch spellings, the scanner walks every event to its end.
  Times plain = times_of(data, window, format, {}, span_bytes, Form::kVariant);
  require(times_of(data, window, format, {}, 0).events == plain.events, "a walk that ends early finds the same time");

  Times filtered = times_of(data, window, format, clauses, 0),
        learnt = times_of(data, window, format, clauses, span_bytes);
  require(learnt.events == filtered.events && learnt.event_count == filtered.event_count &&
              learnt.misfit_count == filtered.misfit_count,
          "learning changes no row and no count");
  require(learnt.spans == plain.spans, "the filter changes no span");
  size_t next = 0;
  int64_t last_position = -1;
  for (const TimeSpans::Row& span : plain.spans) {
    require(std::get<0>(span) > last_position, "a span starts after the events before it");
    TimeSpans alone;
    for (int64_t count = std::get<1>(span); count > 0; --count) {
      const auto& [position, time] = plain.events.at(next++);
      require(position >= std::get<0>(span), "an event is in its span");
      last_position = std::max(last_position, position);
      alone.add(position, time);
    }
    require(alone.take() == std::vector{span}, "a span sums up its events");
  }
  require(next == plain.events.size(), "every event is in a span");

  StampReader stamps("", window % 2 ? Zone{{0, 3600}} : Zone{{0, 3600}, {1767225630, 0}});
  for_each_delimited(data, "\"", 0, [&](string_view text, bool) {
    require(stamps.value(text) == stamps.parser().value(text), "a stamp owes nothing to the one before");
  });
}

Texts terms_found(string_view data, size_t window, const FormatSpec& format,
                  const std::shared_ptr<const AnchoredTerms>& terms, bool is_filtered) {
  Scanner scanner({{Form::kTerms, {}}}, {}, 1024, kTime);
  scanner.set_terms(terms, is_filtered);
  scanner.begin({0, "", 1767225600, format, {}});
  for (size_t at = 0; at < data.size(); at += window) feed(scanner, data.substr(at, window));
  scanner.finish(false);
  Exported batch(scanner.take());
  Texts found = texts_of(*batch.array.children[0]);
  found.erase(std::remove(found.begin(), found.end(), std::nullopt), found.end());
  return found;
}

// The terms are pieces of the log itself, so that many match.
void check_terms(string_view data, size_t window, const FormatSpec& format) {
  std::string lines = "fail\n10.0.0.1\nA/b";
  for (size_t at = window; at < data.size(); at += 61) lines += "\n" + as_utf8(data.substr(at, 3 + at % 13));
  std::replace(lines.begin(), lines.end(), '\0', ' ');
  Alphabet alphabet({{'0', '9'}, {'A', 'Z'}, {'a', 'z'}, {0xC0, 0x2AF}}, {{0x17F, 's'}, {0x212A, 'k'}, {0xC9, 0xE9}});
  auto terms = std::make_shared<const AnchoredTerms>(lines, alphabet);
  TermSet::Scratch scratch;
  for (uint32_t term = 0; term < terms->size(); ++term) {
    const std::vector<uint32_t>& found = terms->find(terms->written(term), scratch);
    require(std::binary_search(found.begin(), found.end(), term), "a term is found in itself");
  }
  terms->find(data, scratch);
  // The names that a format gives its fields are not in its bytes, so only lines can take any terms.
  if (format.reader != kFormats[0].reader || !format.envelopes.empty()) {
    terms = std::make_shared<const AnchoredTerms>("fail\n10.0.0.1\nA/b", alphabet);
  }
  require(terms_found(data, window, format, terms, true) == terms_found(data, window, format, terms, false),
          "no event with a term is lost");
}

// Reads a log that grows by a window at a time, with the calls that a plain scan does not make.
void follow_log(string_view data, size_t window, const FormatSpec& format) {
  // With no column that needs every field, the formats leave out what is not wanted.
  Scanner scanner({{Form::kText, {{"a", false}}}, {window % 2 ? Form::kEvent : Form::kLine, {}}}, {}, 256, kTime);
  scanner.begin({0, "", 1767225600, format, {{"a", "1"}}});
  scanner.set_format(format.reader);
  if (window % 8 < 4) scanner.read_as_splunk();
  scanner.begin_sample(0, window % 3 ? std::vector<uint32_t>{} : std::vector<uint32_t>{0});
  if (window % 5 == 0) scanner.select(1, std::vector<int64_t>{0, static_cast<int64_t>(window)});
  for (size_t at = 0; at < data.size(); at += window) {
    feed(scanner, data.substr(at, window));
    scanner.pause();
    require(scanner.unended().position <= static_cast<int64_t>(at + window),
            "an unended event starts in the bytes fed");
    if (at % 7 == 6) scanner.end_event();
  }
  bool cut = window % 4 < 2;
  if (cut) scanner.forget_unended();
  scanner.finish(cut);
  int64_t events = scanner.take_event_count();
  require(std::get<0>(scanner.take_sample()) == events, "a sample counts every event");
  require(scanner.rows() <= events, "every row is an event");
  for (const auto& [spellings, usual, not_numbers, is_own, is_in_text] : scanner.take_observations()) {
    require(std::all_of(spellings.begin(), spellings.end(), is_utf8), "spellings are UTF-8");
  }
  Exported batch(scanner.take());
  texts_of(*batch.array.children[0]);
  texts_of(*batch.array.children[1]);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  if (size < 3) return 0;
  size_t window = 1 + bytes[0];
  string_view data(reinterpret_cast<const char*>(bytes) + 2, size - 2);
  const FormatSpec& format = kFormats[bytes[1] % std::size(kFormats)];

  std::string packed;
  std::vector<Row> rows = scan(data, data.size(), format, {}, &packed);
  require(rows == scan(packed, 4096, {"records", {}, "", ""}, {}, nullptr, 1 << 20), "row blocks give the same events");
  require(rows == scan(data, window, format, {}), "windows change no row");
  require(matching(rows) == matching(scan(data, window, format, {{{"fail", false}, {"A/b", true}}})),
          "no match is lost");
  follow_log(data, window, format);
  check_times(data, window, format);
  check_terms(data, window, format);

  MemberWriter writer(Style::kStrict, "", {});
  for (const Row& row : rows) {
    Buffer json;
    writer.append(json.append("{\"\":0"), row[3]);
    json.append("}");
    require(is_utf8(json) && is_json(json), "events are written as JSON");
  }
  parse_number(data);
  TimeParser("", {}, {}, true).line_start(data);
  TimeParser(std::string(data.substr(0, window % 32)), {}).value(data.substr(std::min(window % 32, data.size())));
  return 0;
}
