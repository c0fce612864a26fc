// Builds the requested columns from events, a row for each.
#pragma once

#include <tuple>

#include "arrow.h"
#include "formats/columns.h"
#include "formats/documents.h"
#include "formats/records.h"
#include "scan/elements.h"
#include "scan/event_level.h"
#include "scan/event_message.h"
#include "scan/event_time.h"
#include "scan/fields_in_text.h"
#include "scan/folder_fields.h"
#include "scan/forms.h"
#include "scan/search.h"
#include "scan/selection.h"
#include "scan/spare_text.h"
#include "scan/term_set.h"
#include "scan/time_spans.h"
#include "scan/unnesting.h"
#include "scan/variant.h"

namespace logscan {

class Extractor {
 public:
  explicit Extractor(const std::vector<ColumnSpec>& specs, const TimeSpec& time = {})
      : time_(time), finder_(time_.new_finder()), time_finder_(time_.new_finder()) {
    for (const auto& [form, name] : specs) {
      size_t field = 0;
      if (is_named(form)) field = finder_.add(name);
      outputs_.push_back({form, field, empty_column(form)});
      if (form == Form::kEvent || form == Form::kWords || form == Form::kRecord || form == Form::kAllWords ||
          form == Form::kTextFields || form == Form::kTerms || form == Form::kInWords) {
        needs_every_field_ = true;
      }
      if (form == Form::kElements) outputs_.back().elements = std::make_unique<ElementFinder>(name);
      if (name.size() > 1 && (form == Form::kText || form == Form::kNumber || form == Form::kUnnested)) {
        outputs_.back().array_watch = std::make_unique<ElementFinder>(name);
      }
      if ((form == Form::kLevel || form == Form::kLevelHint) && !level_) level_ = std::make_unique<EventLevel>();
      if ((form == Form::kMessage || form == Form::kOutline) && !message_) message_ = std::make_unique<EventMessage>();
      if (form == Form::kUnnested) name_members(outputs_.size() - 1, {FieldName()});
      if (form == Form::kVariant) finder_.watch_spellings();
      bool is_plain = is_named(form) ? name.size() == 1 : form == Form::kBlock || form == Form::kPosition;
      if (!is_plain) has_plain_columns_ = false;
      if (is_named(form) && equal_folded(string_view(name[0].text).substr(0, 6), Columns::kAnyExtra)) {
        needs_extras_ = true;
      }
    }
  }

  void set_block(int64_t number, std::string source, int64_t latest,
                 const std::vector<std::pair<std::string, std::string>>& folder_fields) {
    block_ = number;
    source_ = std::move(source);
    spans_.take();
    for (Output& output : outputs_) {
      if (output.spare) output.spare->begin_block();
    }
    time_.set_latest(latest);
    folders_.set(folder_fields, [&](string_view name) { return needs(name); });
  }

  void set_format(std::string name) {
    format_name_ = std::move(name);
    finder_.set_format(format_name_);
    in_text_.reader().set_format(format_name_);
    if (level_) level_->set_format(format_name_);
  }

  void add_alias(const NamePart& name, const std::string& format, const std::string& key) {
    finder_.add_alias(name, format, key);
  }

  // Says which members a column of the unnested form has. Until then, it has the elements themselves.
  void name_members(size_t column, const std::vector<FieldName>& names, const Clauses& sieve = {}) {
    outputs_.at(column).splitter = std::make_unique<ElementSplitter>(names, sieve);
  }

  void set_search(size_t column, std::shared_ptr<const Search> search) {
    outputs_.at(column).searcher = std::make_unique<Searcher>(std::move(search));
  }

  // A column of words or plain lines is NULL once it has outgrown this room, until it is given room again.
  void make_spare(size_t column, int64_t least, int64_t share) {
    outputs_.at(column).spare = std::make_unique<SpareText>(least, share);
  }

  // From now on, the fields in an event's text are those that Splunk finds, and a whole event has them too.
  void read_as_splunk() { in_text_.read_as_splunk(); }

  // From now on, only events at `start` or later become rows; and if there are `positions`, in order, only those.
  void select(int64_t start, std::optional<std::vector<int64_t>> positions) {
    selection_ = {start, std::move(positions)};
  }
  bool has_passed_selection() const { return selection_.is_passed(); }

  // Whether a field of this name can affect a column.
  bool needs(string_view name) const { return needs_as_field(name) || (message_ && message_->could_match(name)); }
  // The same, but for the message, which can be taken from the line.
  bool needs_as_field(string_view name) const {
    if (needs_every_field_ || time_.has_suffix(name)) return true;
    if (name == Columns::kAnyExtra) return needs_extras_;
    return finder_.could_match(name) || (level_ && level_->could_match(name));
  }

  // Whether this object's columns take nothing from an event but the values of top-level fields.
  bool needs_only_values() const { return has_plain_columns_ && !time_.is_needed() && !folders_.count(); }

  const TimeParser& time_parser() { return time_.parser(); }

  // With `may_have_codes`, the event is its own text, and may be JSON that has escaped some colour codes.
  void add(const Event& event, bool may_have_codes = false) {
    if (takes_position(event.position)) add_selected(event, may_have_codes);
  }

  void add_selected(const Event& event, bool may_have_codes) {
    string_view json = folders_.added_to(event.json);
    size_t pinned = folders_.count() + event.folder_fields;
    std::optional<Instant> time;
    if (time_.is_needed()) {
      time = time_.read(event, json, pinned, finder_);
    } else if (event.members) {
      finder_.find_among(*event.members);
    } else {
      finder_.find(json, pinned);
    }
    bool is_plain = may_have_codes && needs_every_field_ && !pinned && event.is_own_text() &&
                    is_surely_plain(json);
    if (may_have_codes && !is_plain && reads_codes(event.line, json)) {
      string_view plain = without_codes(event.line, plain_);
      Event uncoloured{plain, plain, event.position};
      uncoloured.shown = event.line;
      return add_selected(uncoloured, false);
    }
    folders_.watch(event.json);
    if (time_.is_needed() && !is_neighbour_) {
      if (spans_.is_on()) spans_.add(event.position, time);
      if (!time) ++untimed_;
      if (time_.has_range() && !(time && time_.in_range(*time))) return;
    }
    in_text_.begin_event();
    TextFields& text_fields = in_text_.reader();
    named_in_text_ = {};
    if (finder_.wants_more() && !in_text_.is_splunk() && text_fields.is_text(event)) find_in_text(event);
    if (finder_.has_met_array()) watch_for_arrays(json, pinned);
    if (message_) message_->read(event, json, pinned);
    for (Output& output : outputs_) {
      Column& column = output.column;
      switch (output.form) {
        case Form::kText: {
          const Value* value = value_of(output, event);
          if (value) value->append_to(column.data);
          column.end_string(value);
          break;
        }
        case Form::kNumber: {
          std::optional<Number> number;
          if (const Value* value = value_of(output, event)) {
            number = parse_number(value->escaped ? value->text(scratch_) : value->raw);
            if (!number) ++output.not_numbers;
          }
          column.add_number(number);
          break;
        }
        case Form::kUnnested: {
          std::optional<string_view> text;
          if (const Value* value = value_of(output, event)) text = value->escaped ? value->text(scratch_) : value->raw;
          output.splitter->add(column, text);
          break;
        }
        case Form::kMember: {
          const auto& field = finder_.fields()[output.field];
          if (field.present()) {
            field.value.append_json_to(column.data.append("{\"\":"), scratch_);
            column.data.append("}");
          }
          column.end_string(field.present());
          break;
        }
        case Form::kElements:
          column.end_string(append_in_arrays(column.data, output, json, pinned));
          break;
        case Form::kEvent:
          if (in_text_.is_splunk()) {
            in_text_.append_with_splunk_fields(column.data, json, event);
          } else if (is_plain) {
            column.data.append(json);
          } else {
            append_repaired(column.data, json);
          }
          column.end_string();
          break;
        case Form::kFormat:
          column.data.append(format_name_);
          column.end_string();
          break;
        case Form::kHasTextFields:
          column.add(int64_t{1}, in_text_.may_have_any(event));
          break;
        case Form::kTextFields:
          column.end_string(text_fields.is_text(event) && in_text_.append_new(column.data, json, event));
          break;
        case Form::kLevelHint:
          if (!pinned && level_->is_in_fields(event, text_fields) && !in_text_.has_splunk_fields(event)) {
            column.end_string();
            break;
          }
          [[fallthrough]];
        case Form::kLevel: {
          Severity severity = level_->read(event, json, pinned, text_fields);
          column.data.append(name_of(severity));
          column.end_string(severity != Severity::kNone);
          break;
        }
        case Form::kMessage:
          message_->message().append_to(column.data);
          column.end_string();
          break;
        case Form::kOutline:
          column.data.append(message_->outline());
          column.end_string(!message_->outline().empty());
          break;
        case Form::kWords:
          if (is_neighbour_ && !has_neighbours_words_) {
            column.end_string(false);
            break;
          }
          add_whole(output, event, [&] { append_searched(column.data, event); });
          break;
        case Form::kInWords:
        case Form::kInLine: {
          bool is_tested = output.searcher && (!is_neighbour_ || has_neighbours_words_);
          column.add(int64_t{is_tested && has_search(output, event)}, is_tested);
          break;
        }
        case Form::kTerms:
          searched_.truncate(0);
          append_searched(searched_, event);
          column.end_string(terms_ && terms_->append_found(column.data, searched_, term_scratch_));
          break;
        case Form::kAllWords:
          if (!event.shown.empty()) {
            append_words(column.data, event.shown, scratch_);
            column.data.push_back('\0');
          }
          if (!event.names_are_in_line) {
            append_words(column.data, event.line, scratch_);
            column.data.push_back('\0');
          }
          append_words(column.data, event.json, scratch_);
          // A pair's value, or a level, may be only a part of one of the line's tokens.
          if (text_fields.is_text(event)) {
            column.data.push_back('\0');
            append_words(column.data, in_text_.all_of(event), scratch_);
          }
          if (folders_.count()) {
            column.data.push_back('\0');
            append_words(column.data, folders_.object(), scratch_);
          }
          column.end_string();
          break;
        case Form::kRecord:
          records_.append(column.data, event);
          column.end_string();
          break;
        case Form::kVariant: {
          bool is_variant = finder_.is_unusual() || misleads_about_arrays(json, pinned);
          if (is_variant) {
            append_variant(column.data, json, folders_.count(), finder_, scratch_);
            column.data.push_back('\0');
            column.data.append(named_in_text_);
          }
          column.end_string(is_variant);
          break;
        }
        case Form::kTime:
          column.add(time ? time->seconds : 0, time.has_value());
          break;
        case Form::kNanos:
          column.add(time ? time->nanos : 0, time.has_value());
          break;
        case Form::kLine:
          append_repaired(column.data, event.as_logged());
          column.end_string();
          break;
        case Form::kPlainLine:
          add_whole(output, event, [&] { append_repaired(column.data, plain_line(event)); });
          break;
        case Form::kSource:
          column.data.append(source_);
          column.end_string();
          break;
        case Form::kBlock:
          column.add(block_);
          break;
        case Form::kPosition:
          column.add(event.position);
          break;
        case Form::kSerial:
          column.add(serial_++);
          break;
        case Form::kCandidate:
          column.add(int64_t{1}, !is_neighbour_);
          break;
      }
    }
    ++rows_;
  }

  // Adds a row from a value of the variant form.
  void add_variant(string_view stored) {
    auto [json, pinned, named_in_text] = read_variant(stored);
    finder_.find(json, pinned);
    named_in_text_ = named_in_text;
    if (json.size() < stored.size()) finder_.find_more(named_in_text_);
    for (Output& output : outputs_) {
      if (output.elements) {
        output.column.end_string(append_in_arrays(output.column.data, output, json, pinned));
        continue;
      }
      const auto& field = finder_.fields()[output.field];
      if (field.present()) field.value.append_to(output.column.data);
      output.column.end_string(field.present());
    }
    ++rows_;
  }

  // The time of an event that is to be no row.
  std::optional<Instant> time_of(const Event& event) {
    string_view json = folders_.added_to(event.json);
    return time_.read(event, json, folders_.count() + event.folder_fields, time_finder_);
  }

  void learn_times(int64_t span_bytes) { spans_.set_span_bytes(span_bytes); }
  std::vector<TimeSpans::Row> take_spans() { return spans_.take(); }

  int64_t rows() const { return rows_; }

  int64_t take_untimed_count() { return std::exchange(untimed_, 0); }
  DoubtfulZones take_doubtful_zones() { return time_.take_doubtful_zones(); }

  std::set<std::string> take_hidden_names() { return folders_.take_hidden_names(); }

  size_t bytes() const {
    size_t total = 0;
    for (const Output& output : outputs_) total += output.column.bytes();
    return total;
  }

  // The rows so far, as a struct with a child for each column.
  Column take() {
    Column batch(Column::Layout::kStruct);
    for (Output& output : outputs_) batch.children.push_back(std::exchange(output.column, empty_column(output.form)));
    batch.length = std::exchange(rows_, 0);
    return batch;
  }

  // For each column since last asked: the spellings of its name, the first of them, the values that were no
  // numbers, whether any event had the field of its own, and whether any had it from its text.
  using Observation = std::tuple<std::set<std::string>, std::string, int64_t, bool, bool>;
  std::vector<Observation> take_observations() {
    std::vector<Observation> observations;
    for (Output& output : outputs_) {
      auto& [spellings, usual, not_numbers, is_own, is_in_text] = observations.emplace_back();
      not_numbers = std::exchange(output.not_numbers, 0);
      if (!is_named(output.form)) continue;
      const auto& field = finder_.fields()[output.field];
      if (output.elements) {
        if (std::exchange(output.seen_in_array, false)) spellings.insert(field.name);
        continue;
      }
      spellings = field.other_spellings;
      usual = field.usual_spelling;
      is_own = field.seen_in_event;
      is_in_text = field.seen_in_more || output.seen_in_text;
      if (output.seen_in_text || field.seen_exact) spellings.insert(field.name);
      if (std::exchange(output.seen_in_array, false)) spellings.insert("[]");  // diagnostics.py's INSIDE_ARRAY
      output.seen_in_text = false;
    }
    finder_.forget_spellings();
    return observations;
  }

 protected:
  // How many bytes at the end of the event that `time_of` last read are known to have no joint between two objects.
  size_t unjoined_bytes() const { return folders_.count() ? 0 : time_.unjoined_bytes(); }

  // Whether a code anywhere in a line matters, though its columns copy none of it unchecked.
  bool reads_whole_lines() const { return (level_ || message_) && !needs_every_field_; }

  LOGSCAN_INLINE bool takes_position(int64_t position) { return selection_.takes(position); }

  // Whether `add` would make a row of it. If so, the caller must, with `add_selected`.
  bool takes(const Event& event) {
    if (!takes_position(event.position)) return false;
    if (!time_.has_range()) return true;
    std::optional<Instant> time = time_of(event);
    if (!time) ++untimed_;
    return time && time_.in_range(*time);
  }

  // Adds a row for an event that can only be context, whatever its time.
  void add_neighbour(const Event& event, bool may_have_codes) {
    is_neighbour_ = true;
    add_selected(event, may_have_codes);
    is_neighbour_ = false;
  }

  TimeSpans spans_;
  int64_t serial_ = 0;
  bool has_neighbours_words_ = false;
  std::shared_ptr<const TermSet> terms_;

 private:
  struct Output {
    Form form;
    size_t field;
    Column column;
    int64_t not_numbers = 0;
    bool seen_in_text = false, seen_in_array = false;
    std::unique_ptr<ElementFinder> elements = nullptr;
    std::unique_ptr<ElementSplitter> splitter = nullptr;
    std::unique_ptr<ElementFinder> array_watch = nullptr;
    std::unique_ptr<Searcher> searcher = nullptr;
    std::unique_ptr<SpareText> spare = nullptr;
  };

  template <class Append>
  void add_whole(Output& output, const Event& event, Append append) {
    bool has_room = !output.spare || output.spare->has_room(event.position);
    size_t before = output.column.data.size();
    if (has_room) append();
    if (output.spare) output.spare->use(output.column.data.size() - before);
    output.column.end_string(has_room);
  }

  // A line still has its codes if JSON escaped them and no field showed that, or if an old row block held it.
  string_view plain_line(const Event& event) {
    return event.shown.empty() && has_codes(event.line) ? without_codes(event.line, scratch_) : event.line;
  }

  __attribute__((noinline)) bool has_search(Output& output, const Event& event) {
    if (output.form == Form::kInLine) return output.searcher->is_in(plain_line(event));
    string_view folders = folders_.count() ? folders_.object() : string_view();
    return output.searcher->is_in_words(event.names_are_in_line ? event.json : event.line, folders);
  }

  // Appends the text in which search terms are looked for.
  void append_searched(Buffer& out, const Event& event) {
    append_words(out, event.names_are_in_line ? event.json : event.line, scratch_);
    if (!folders_.count()) return;
    out.push_back('\0');
    append_words(out, folders_.object(), scratch_);
  }

  // Notes the names that the event has only inside an array, so that the report can say why they are NULL.
  void watch_for_arrays(string_view json, size_t pinned) {
    for (Output& output : outputs_) {
      if (!output.array_watch || output.seen_in_array || finder_.fields()[output.field].is_found()) continue;
      Buffer unused;
      output.seen_in_array = output.array_watch->append(unused, json, pinned);
    }
  }

  // Appends the values that the output's name has in arrays. Returns whether there are any.
  LOGSCAN_INLINE bool append_in_arrays(Buffer& out, Output& output, string_view json, size_t pinned) {
    const auto& field = finder_.fields()[output.field];
    if (field.is_found() ? field.value.kind != Kind::kArray : !finder_.has_met_array()) return false;
    bool has_any = field.is_found()
                       ? append_elements(out, field.value.raw, scratch_)
                       : output.elements->append(out, json, pinned) || output.elements->append(out, named_in_text_, 0);
    output.seen_in_array |= has_any;
    return has_any;
  }

  // Whether some field's text alone gives other elements than it has: it is inside an array, or a string like one.
  bool misleads_about_arrays(string_view json, size_t pinned) {
    return std::any_of(outputs_.begin(), outputs_.end(), [&](Output& output) {
      if (!output.elements) return false;
      const auto& field = finder_.fields()[output.field];
      Buffer unused, text;
      if (!field.is_found()) return append_in_arrays(unused, output, json, pinned);
      const Value& value = field.value;
      bool may_open_array = starts_with(value.raw, "[") || starts_with(value.raw, "\\");
      return value.kind == Kind::kString && may_open_array && append_elements(unused, value.text(text), scratch_);
    });
  }

  LOGSCAN_INLINE const Value* value_of(Output& output, const Event& event) {
    const auto& field = finder_.fields()[output.field];
    if (field.present()) return &field.value;
    if (!in_text_.is_splunk()) return nullptr;
    const Value* value = in_text_.splunk_value(field.name, event);
    if (value) output.seen_in_text = true;
    return value;
  }

  void find_in_text(const Event& event) {
    auto is_wanted = [&](string_view key) { return finder_.could_match(key); };
    named_in_text_ = in_text_.reader().object_of(event.payload(), is_wanted);
    if (!named_in_text_.empty()) finder_.find_more(named_in_text_);
  }

  // Whether a column would show an escaped code. Mostly the values that were found tell, with no search of the line.
  LOGSCAN_INLINE bool reads_codes(string_view line, string_view json) const {
    if (needs_every_field_ || level_ || message_ || finder_.is_unusual() || finder_.has_met_array()) {
      return has_codes(line) && is_object(line);
    }
    std::less<const char*> is_before;
    for (const auto& field : finder_.fields()) {
      if (!field.present()) continue;
      const Value& value = field.value;
      bool is_unescaped = is_before(value.raw.data(), json.data()) || is_before(end_of(json), value.raw.data());
      bool may_have_any = value.escaped || value.kind == Kind::kObject || value.kind == Kind::kArray || is_unescaped;
      if (may_have_any && has_codes(value.raw)) return has_codes(line) && is_object(line);
    }
    return false;
  }
  static bool is_object(string_view line) { return opens_object(without_leading_space(line)); }

  EventTime time_;
  FieldFinder finder_, time_finder_;  // the second has only the time's names
  bool needs_every_field_ = false, needs_extras_ = false;
  bool has_plain_columns_ = true;
  FolderFields folders_;
  Buffer plain_;
  std::vector<Output> outputs_;
  int64_t rows_ = 0, untimed_ = 0, block_ = 0;
  std::string source_, format_name_;
  FieldsInText in_text_;
  string_view named_in_text_;
  std::unique_ptr<EventLevel> level_;
  std::unique_ptr<EventMessage> message_;
  bool is_neighbour_ = false;
  Selection selection_;
  RecordWriter records_;
  Buffer searched_;
  TermSet::Scratch term_scratch_;
  Buffer scratch_;
};

}  // namespace logscan
