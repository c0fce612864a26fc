// Rows as lines of CSV that a spreadsheet shows as text, and never runs.
#pragma once

#include "functions/event_columns.h"

namespace logscan {

// Whether the text is a plain number or a lone dash. They start like a formula, and are common in logs.
inline bool is_harmless_in_sheet(string_view text) {
  if (text == "-") return true;
  const char *p = text.data(), *end = end_of(text);
  auto takes = [&](string_view choices) { return p < end && choices.find(*p) != string_view::npos && ++p; };
  auto digits = [&] {
    const char* start = std::exchange(p, std::find_if_not(p, end, is_digit));
    return p - start;
  };
  takes("+-");
  ptrdiff_t count = digits();
  if (takes(".")) count += digits();
  if (count && takes("eE")) {
    takes("+-");
    count = digits();
  }
  return count && p == end;
}

// Whether a spreadsheet would run a cell with this text, which is not empty.
LOGSCAN_INLINE bool is_formula(string_view text) {
  if (is_digit(text[0]) || (byte(text[0]) > '@' && byte(text[0]) < 0x80)) return false;
  if (text[0] == '\t' || text[0] == '\r') return true;
  string_view rest = text;
  while (!rest.empty() && (is_space(rest[0]) || rest[0] == '\f' || rest[0] == '\0')) rest.remove_prefix(1);
  for (string_view sign : {"=", "+", "-", "@", "＝", "＋", "－", "＠"}) {
    if (rest.substr(0, sign.size()) == sign) return !is_harmless_in_sheet(text);
  }
  return false;
}

LOGSCAN_INLINE void append_csv_cell(Buffer& out, string_view text) {
  // An empty text is quoted to tell it from NULL.
  if (text.empty()) return void(out.append("\"\""));
  const char *p = text.data(), *end = end_of(text);
  // Spreadsheets split at semicolons in some locales.
  bool needs_quotes = end != find_near(p, end, [](auto load, const char* at) {
    auto c = load(at);
    return (c == '"') | (c == ',') | (c == ';') | (c == '\t') | (c == '\r') | (c == '\n');
  });
  if (needs_quotes) out.push_back('"');
  if (is_formula(text)) out.push_back('\'');
  if (!needs_quotes) return void(out.append(text));
  while (p < end) {
    const char* quote = find_near(p, end, [](auto load, const char* at) { return load(at) == '"'; });
    out.append(between(p, quote)).append(quote < end ? "\"\"" : "");
    p = next_or_end(quote, end);
  }
  out.push_back('"');
}

// Writes the cells of one column of a batch: a value, or whole events with a cell for each of some names.
class CsvCells {
 public:
  enum class Kind { kNumbers, kTexts, kEvents };

  CsvCells(const ArrowArray& values, Kind kind, const ArrowArray& names) : values_(values), kind_(kind) {
    for_each_string(names, [&](std::optional<string_view> name) { numbers_.number_of(name.value_or("")); });
    width_ = numbers_.size();
  }

  // Each cell has a comma after it.
  void append(Buffer& out, int64_t row) {
    std::optional<string_view> text = string_at(values_, row);
    if (kind_ == Kind::kEvents) return append_event(out, text.value_or("{}"));
    if (text && kind_ == Kind::kTexts) append_csv_cell(out, *text);
    if (text && kind_ == Kind::kNumbers) out.append(*text);
    out.push_back(',');
  }

 private:
  void append_event(Buffer& out, string_view event) {
    fields_.clear();
    numbers_.read(event, [&](size_t number, const Value& value) {
      if (number < width_) fields_.emplace_back(number, value);
    });
    auto is_earlier = [](const auto& a, const auto& b) { return a.first < b.first; };
    if (!std::is_sorted(fields_.begin(), fields_.end(), is_earlier)) std::sort(fields_.begin(), fields_.end(), is_earlier);
    size_t written = 0;
    for (const auto& [number, value] : fields_) {
      if (number > written) out.append_copies(',', number - written);
      append_csv_cell(out, value.escaped ? value.text(scratch_) : value.raw);
      out.push_back(',');
      written = number + 1;
    }
    out.append_copies(',', width_ - written);
  }

  ArrowArray values_;
  Kind kind_;
  FieldNumbers numbers_;
  size_t width_;
  std::vector<std::pair<size_t, Value>> fields_;
  Buffer scratch_;
};

// A line for each row. Each column has one of CsvCells' kinds, and the names of its cells if it holds events.
inline Column csv_lines(const std::vector<ArrowArray>& columns, const std::vector<int>& kinds,
                        const std::vector<ArrowArray>& names) {
  if (columns.empty() || kinds.size() != columns.size() || names.size() != columns.size()) {
    throw std::invalid_argument("each of one or more columns needs a kind and names");
  }
  std::vector<CsvCells> parts;
  for (size_t at = 0; at < columns.size(); ++at) {
    if (columns[at].length != columns[0].length) throw std::invalid_argument("the columns differ in length");
    parts.emplace_back(columns[at], static_cast<CsvCells::Kind>(kinds[at]), names[at]);
  }
  Column lines = Column::strings();
  while (lines.length < columns[0].length) {
    size_t start = lines.data.size();
    for (CsvCells& part : parts) part.append(lines.data, lines.length);
    // Readers skip an empty line, so a lone NULL is written as an empty text.
    if (lines.data.size() <= start + 1) {
      lines.data.truncate(start);
      lines.data.append("\"\",");
    }
    lines.data.back() = '\n';
    lines.end_string();
  }
  return lines;
}

}  // namespace logscan
