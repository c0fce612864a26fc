// Finds an event's `__level__`: by a name in one of its fields, the level in its text, or else a number.
#pragma once

#include "scan/fields.h"
#include "scan/key_search.h"
#include "scan/text_fields.h"

namespace logscan {

class EventLevel {
 public:
  EventLevel() {
    for (string_view name : kNames) named_.push_back(add(name));
    rival_.add(std::string(kNames[0]));
  }

  bool could_match(string_view key) const { return finder_.could_match(key); }

  void set_format(string_view name) { is_syslog_ = name.find("syslog") != string_view::npos; }

  // Whether the event's level follows from its fields alone, so that `of_fields` gives it.
  LOGSCAN_INLINE bool is_in_fields(const Event& event, const TextFields& text_fields) const {
    return !is_syslog_ && !starts_with(event.line, "<") && !text_fields.is_text(event);
  }
  Severity of_fields(string_view json, TextFields& text_fields) { return read({"", json, 0}, json, 0, text_fields); }

  // The event's fields are `json`, with its `pinned` members.
  Severity read(const Event& event, string_view json, size_t pinned, TextFields& text_fields) {
    if (!event.header_level.empty() && !pinned) {
      if (Severity severity = named(trimmed(event.header_level)); severity != Severity::kNone) return severity;
    }
    finder_.find(json, pinned, [&](string_view unread) -> const char* {
      const auto& level = finder_.fields()[level_];
      bool is_settled = level.match == FieldFinder::Field::Match::kExact && by_name(level_) != Severity::kNone;
      return is_settled ? rival_.find(unread) : end_of(unread);
    });
    Severity severity = finder_.has_found_optional() ? by_any_name() : Severity::kNone;
    if (severity == Severity::kNone) severity = by_number();
    if (severity == Severity::kNone && text_fields.is_text(event)) {
      severity = named(text_fields.level_of(event.payload()));
    }
    // A program's output often has one priority for all its lines, so that comes last.
    return severity == Severity::kNone ? by_priority(event.line) : severity;
  }

 private:
  // In order of preference.
  static constexpr string_view kNames[] = {
      "__level__",     "level",          "severity",          "log.level",
      "levelname",     "level_name",     "severityText",      "severity_text",
      "lvl",           "loglevel",       "log_level",         "@l",
      "@level",        "level.name",     "record.level.name", "severityLevel",
      "severity_name", "error_severity", "LevelDisplayName",  "log.syslog.severity.name"};

  size_t add(string_view dotted, bool minds_case = false) {
    FieldName name;
    for (size_t start = 0, end; start < dotted.size(); start = end + 1) {
      end = std::min(dotted.find('.', start), dotted.size());
      name.emplace_back(dotted.substr(start, end - start), minds_case);
    }
    return finder_.add_optional(name);
  }

  bool has(size_t field) const { return finder_.fields()[field].present(); }

  string_view text_of(size_t field) {
    if (!has(field)) return {};
    const Value& value = finder_.fields()[field].value;
    return trimmed(value.escaped ? value.text(scratch_) : value.raw);
  }
  // Most events have the level of the one before.
  LOGSCAN_INLINE Severity named(string_view name) {
    if (!equal_short(name, last_name_)) last_severity_ = severity_of_name(last_name_ = name);
    return last_severity_;
  }
  Severity by_name(size_t field) { return has(field) ? named(text_of(field)) : Severity::kNone; }
  int number(size_t field) { return small_number(text_of(field)); }

  Severity by_any_name() {
    for (size_t field : named_) {
      if (Severity severity = by_name(field); severity != Severity::kNone) return severity;
    }
    // Names that are short, or have other uses, count only beside their libraries' other fields.
    if (has(mongo_level_) && (has(mongo_component_) || has(mongo_time_))) return by_name(mongo_level_);
    if (has(zap_level_) && has(zap_message_)) return by_name(zap_level_);
    // Serilog leaves out `@l` for its usual level.
    if (!has(serilog_level_) && (has(serilog_template_) || has(serilog_message_))) return Severity::kInfo;
    return Severity::kNone;
  }

  Severity by_number() {
    if (!finder_.has_found_optional()) return Severity::kNone;
    // Small numbers run up in some logs and down in others, so they count only in what is plainly syslog or GELF.
    bool is_syslog = has(facility_) || has(gelf_message_);
    for (Severity severity : {
             severity_of_otlp(number(otlp_number_)),
             by_name(otlp_number_),
             severity_of_otlp(number(otlp_snake_number_)),
             severity_of_python(number(python_number_)),
             severity_of_pino(number(level_)),
             severity_of_monolog(number(level_)),
             severity_of_syslog(is_syslog ? number(level_) : -1),
             severity_of_syslog(is_syslog ? number(severity_) : -1),
         }) {
      if (severity != Severity::kNone) return severity;
    }
    return Severity::kNone;
  }

  Severity by_priority(string_view line) {
    if (starts_with(line, "<")) {
      string_view start = line.substr(1, 4);
      if (size_t close = start.find('>'); close != string_view::npos) {
        return severity_of_priority(small_number(start.substr(0, close)));
      }
    }
    if (has(journal_priority_)) return severity_of_syslog(number(journal_priority_));
    return severity_of_priority(is_syslog_ || has(facility_) ? number(priority_) : -1);
  }

  FieldFinder finder_;
  std::vector<size_t> named_;
  size_t level_ = add("level"), severity_ = add("severity"), python_number_ = add("levelno");
  size_t otlp_number_ = add("severityNumber"), otlp_snake_number_ = add("severity_number");
  size_t priority_ = add("priority"), journal_priority_ = add("PRIORITY", true), facility_ = add("facility");
  size_t gelf_message_ = add("short_message");
  size_t mongo_level_ = add("s", true), mongo_component_ = add("c", true), mongo_time_ = add("t.$date", true);
  size_t zap_level_ = add("L", true), zap_message_ = add("M", true);
  size_t serilog_level_ = add("@l"), serilog_template_ = add("@mt"), serilog_message_ = add("@m");
  KeySearch rival_;  // the one key that can better `level`
  bool is_syslog_ = false;
  std::string last_name_;
  Severity last_severity_ = Severity::kNone;
  Buffer scratch_;
};

}  // namespace logscan
