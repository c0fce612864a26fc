// Access logs: values between spaces, in "quotes" or in [brackets]. A lone dash is NULL. A line whose values do not fit
// their columns has no fields, since they could be shifted.
#pragma once

#include "formats/columns.h"
#include "formats/fixed_line.h"
#include "formats/web_line.h"

namespace logscan {

// Splits the lines of one layout. A web server's is known by its time's column, and has the parts of a WebLine.
class AccessLine {
 public:
  explicit AccessLine(const FormatSpec& spec) : is_web_(spec.time_column == "req_time"), fixed_(spec.columns) {
    std::vector<string_view> layout = layout_of(spec);
    time_ = std::find(layout.begin(), layout.end(), spec.time_column) - layout.begin();
  }

  // The columns without their types.
  static std::vector<string_view> layout_of(const FormatSpec& spec) {
    std::vector<string_view> layout(spec.columns.begin(), spec.columns.end());
    for (string_view& column : layout) column = column.substr(0, column.find('/'));
    return layout;
  }

  // Whether the line fits. A web server's is then in `web`, and any other's values, as far as needed, in `values`.
  bool split(string_view line, size_t needed) {
    if (line.empty() || line[0] == '{') return false;
    if (is_web_) return web_.split(line, needed > time_ + 1 + WebLine::kBytes - WebLine::kTime);
    return fixed_.split(line, std::max(needed, time_ + 1)) && time_ < values().size() && looks_like_time(time());
  }

  const WebLine* web() const { return is_web_ ? &web_ : nullptr; }
  const std::vector<Value>& values() const { return fixed_.values(); }
  string_view time() const { return is_web_ ? web_[WebLine::kTime].raw : values()[time_].raw; }

 private:
  static bool looks_like_time(string_view text) {
    if (text.size() < 10 || !is_digit(text[0])) return false;
    return text[2] == '/' || text[4] == '-' || is_count(text);
  }

  bool is_web_;
  WebLine web_;
  FixedLine fixed_;
  size_t time_;
};

// How many of the lines, which have line feeds between them, fit the layout.
inline size_t count_fitting(const FormatSpec& spec, string_view lines) {
  AccessLine layout(spec);
  size_t count = 0;
  for (const char *p = lines.data(), *end = end_of(lines); p < end; ++p) {
    string_view line = between(p, find_newline(p, end));
    count += layout.split(line, 0);
    if ((p = end_of(line)) == end) break;
  }
  return count;
}

class AccessLog : public LineFormat {
 public:
  AccessLog(const FormatSpec& spec, Sink& sink, size_t max_event)
      : LineFormat(sink, max_event),
        line_(spec),
        columns_(sink),
        wants_vhost_(sink.wants("vhost")),
        wants_proxies_(sink.wants("forwarded_for")) {
    columns_.set_layout(AccessLine::layout_of(spec), spec.time_column);
    for (size_t index = 0; index < columns_.size(); ++index) {
      if (columns_.is_wanted(index)) wanted_.push_back(index);
    }
    gives_members_ = sink.takes_members() && !columns_.wants_extras() && !wants_vhost_ && !wants_proxies_;
    if (line_.web() && columns_.size() > WebLine::kAgent + 1) gives_members_ = false;
  }

  void line(string_view text, int64_t position) override {
    sink_.may_start_at(position);
    if (!sink_.admits(text, position)) return;
    if (!line_.split(text, columns_.needed())) return sink_.accept_misfit(text, position);
    Event event{text, "{}", position, line_.time(), false};
    // These logs are in UTC where they do not say.
    if (!line_.web() && event.time.size() == 19) event.time = time_.assign(event.time).append("Z");
    if (gives_members_) {
      event.members = &members();
    } else {
      event.json = object();
    }
    sink_.accept(event);
  }

 private:
  LOGSCAN_INLINE void add(size_t index, const Value& value) {
    if (!is_dash(value.raw)) columns_.add(out_, index, value);
  }

  string_view object() {
    out_.begin();
    if (const WebLine* web = line_.web()) {
      add_parts(*web);
    } else {
      for (size_t index = 0; index < line_.values().size(); ++index) add(index, line_.values()[index]);
    }
    return out_.end();
  }

  // The same fields, if only those with a column of their own are wanted.
  LOGSCAN_INLINE const Members& members() {
    const WebLine* web = line_.web();
    members_.clear();
    for (size_t index : wanted_) {
      if (!web && index >= line_.values().size()) break;
      const Value& value = web ? (*web)[first_part() + index] : line_.values()[index];
      if (!is_dash(value.raw)) columns_.add_named(members_, index, value);
    }
    return members_;
  }

  size_t first_part() const { return columns_.size() > WebLine::kAgent ? WebLine::kVhost : WebLine::kClient; }

  // Any line may have a virtual host, whether or not the layout has a column for it.
  void add_parts(const WebLine& web) {
    size_t first = first_part(), index = 0;
    if (first != WebLine::kVhost && wants_vhost_ && !is_dash(web[WebLine::kVhost].raw)) {
      out_.add("vhost", web[WebLine::kVhost]);
    }
    for (size_t part = first; part <= WebLine::kAgent; ++part) add(index++, web[part]);
    if (wants_proxies_ && !is_dash(web[WebLine::kProxies].raw)) out_.add("forwarded_for", web[WebLine::kProxies]);
    for (const Value& extra : web.extras()) add(index++, extra);
  }

  AccessLine line_;
  Columns columns_;
  bool wants_vhost_, wants_proxies_, gives_members_;
  std::vector<size_t> wanted_;  // the columns that give a wanted field
  Members members_;
  ObjectBuilder out_;
  std::string time_;
};

}  // namespace logscan
