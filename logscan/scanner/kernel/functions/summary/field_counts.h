// Counts the events that have each field, and each of its values, in bounded memory. Whatever it gives is exact: where
// a limit is passed, it leaves out a field's values, or some names, and says so.
//
// Objects and arrays are entered, and their leaves have dotted names. Of a repeated name the first wins, within an
// event or one element of an array. The events must be valid UTF-8.
#pragma once

#include <deque>
#include <functional>
#include <set>

#include "formats/key_order.h"
#include "functions/summary/value_counts.h"

namespace logscan {

constexpr int kMaxCountedDepth = 40;

class FieldCounts {
 public:
  // As FieldSummary in scanner/summary.py.
  using Row = std::tuple<std::string, std::string, bool, int64_t, std::optional<size_t>,
                         std::vector<std::pair<std::string, int64_t>>>;

  explicit FieldCounts(std::function<bool(string_view)> is_watched) : is_watched_(std::move(is_watched)) {}
  FieldCounts(const FieldCounts&) = delete;  // its fields point to each other

  void begin_event() {
    event_ = ++scopes_;
    is_broken_ = false;
  }

  // Whether the event may have had a key that is watched for.
  bool may_have_met_watched() const {
    auto was_met = [&](const Field* field) { return field->last_scope >= event_; };
    return is_broken_ || !has_every_name() || std::any_of(watched_.begin(), watched_.end(), was_met);
  }

  // Adds some of the event's fields. With `marks_arrays`, names have `{}` for each array, as Splunk's do.
  void add(string_view object, bool marks_arrays) {
    marks_arrays_ = marks_arrays;
    string_view text = without_leading_space(object);
    if (!text.empty() && text[0] == '{' && (visit_object(root_, text, event_, 0) || opens_object(text))) return;
    if (Field* field = field_named("message")) visit(*field, Value{Kind::kString, false, object}, event_, 0);
  }

  bool has_every_name() const { return closed_.empty() && !has_long_names_; }

  std::vector<Row> rows(size_t top) const {
    std::vector<Row> rows;
    for (const Field& field : fields_) {
      if (!field.events || !field.is_exact) continue;
      auto& [name, key, in_array, events, distinct, values] = rows.emplace_back();
      std::tie(name, in_array, events) = std::tie(field.name, field.in_array, field.events);
      key = name.substr(0, field.key_size);
      if (!field.values) continue;
      distinct = field.values->size();
      values = field.values->top(top);
    }
    return rows;
  }

  // Packs the counts, and sets them to 0. The names and values stay, and so does what has proved too many.
  void move_to(Buffer& out) {
    for (Field& field : fields_) {
      if (!field.events && closed_.empty()) continue;
      pack(out, 1);
      pack(out, field.name);
      pack(out, std::exchange(field.events, 0));
      pack(out, field.key_size);
      pack(out, field.in_array);
      pack(out, field.has_too_many);
      if (field.values) field.values->move_to(out);
      pack(out, 0);
    }
    pack(out, 0);
    pack(out, has_long_names_);
    pack(out, closed_.size());
    for (const std::string& prefix : closed_) pack(out, prefix);
  }

  void merge(Unpacker& in) {
    uint64_t mention = ++scopes_;
    for (Field unwanted; in.number();) {
      Field* known = field_named(in.text());
      Field& field = known ? *known : unwanted;
      field.last_scope = mention;
      field.events += in.number();
      field.key_size = std::min<size_t>(field.key_size, in.number());
      field.in_array |= in.number() != 0;
      if (in.number() || !known) give_up_values(field);
      while (int64_t events = in.number()) {
        string_view text = in.text();
        if (field.has_too_many) continue;
        values_of(field).add(text, events);
        check_values(field);
      }
    }
    has_long_names_ |= in.number() != 0;
    // The sender may have passed over any name that it did not mention, under a prefix that it had closed.
    for (int64_t left = in.number(); left > 0; --left) {
      const std::string& prefix = *closed_.emplace(in.text()).first;
      for (Field& field : fields_) field.is_exact &= field.last_scope == mention || !starts_with(field.name, prefix);
    }
  }

 private:
  static constexpr size_t kMaxFields = 4000, kMaxNameBytes = 1000, kMaxValueBytes = 32 * 1024 * 1024;
  // An object with more keys is a map, and must not crowd out the other fields.
  static constexpr size_t kMaxMembers = 500;

  struct Field {
    uint64_t last_scope = 0, last_event = 0;
    int64_t events = 0;
    std::unique_ptr<ValueCounts> values;
    bool in_array = false, has_too_many = false, is_exact = true;
    int32_t number = 0;
    std::unique_ptr<KeyOrder> order;  // of its members, whose numbers are their roles
    Field* elements = nullptr;
    size_t members = 0, value_bytes = 0;
    size_t key_size = kMaxNameBytes;  // of the start of its name that is a key of the event itself
    std::string name;
  };

  // Returns whether it has any member.
  bool visit_object(Field& parent, string_view object, uint64_t scope, int depth) {
    Cursor members(object);
    if (!parent.order) parent.order = std::make_unique<KeyOrder>();
    auto number_of = [&](const Value& key) {
      Field* member = member_named(parent, key);
      return member ? member->number : KeyOrder::kUnwanted;
    };
    auto role_of = [&](string_view key) { return number_of({Kind::kString, false, key}); };
    KeyOrder::Step step;
    bool has_members = false;
    for (Value value; parent.order->next(members, step, role_of) && members.read(value); has_members = true) {
      int32_t number = step.role == KeyOrder::kAny ? number_of(step.key) : step.role;
      if (number == KeyOrder::kUnwanted) continue;
      Field& field = fields_[number];
      if (std::exchange(field.last_scope, scope) != scope) visit(field, value, scope, depth);
    }
    is_broken_ |= !members.closed();
    return has_members;
  }

  LOGSCAN_INLINE void visit(Field& field, const Value& value, uint64_t scope, int depth) {
    if (value.kind == Kind::kObject || value.kind == Kind::kArray) return enter(field, value, scope, depth + 1);
    if (value.is_null()) return;
    field.events += std::exchange(field.last_event, event_) != event_;
    field.in_array |= scope != event_;
    if (!field.has_too_many && values_of(field).add(value, event_, scratch_)) check_values(field);
  }

  __attribute__((noinline)) void enter(Field& field, const Value& value, uint64_t scope, int depth) {
    if (depth >= kMaxCountedDepth) return;
    if (value.kind == Kind::kObject) {
      visit_object(field, value.raw, scope, depth);
      return;
    }
    if (marks_arrays_ && !field.elements) field.elements = field_named(field.name + "{}");
    Field* inner = marks_arrays_ ? field.elements : &field;
    Cursor elements(value.raw);
    for (Value element; inner && elements.next_element() && elements.read(element);) {
      visit(*inner, element, ++scopes_, depth);
    }
  }

  __attribute__((noinline)) Field* member_named(Field& parent, const Value& key) {
    name_.assign(parent.name).append(&parent == &root_ ? "" : ".");
    size_t prefix = name_.size(), known = fields_.size();
    Field* field = field_named(name_.append(key.text(scratch_)));
    if (!field) return nullptr;
    if (fields_.size() > known && &parent != &root_ && ++parent.members == kMaxMembers) {
      closed_.insert(name_.substr(0, prefix));
    }
    field->key_size = std::min({field->key_size, parent.key_size, name_.size()});
    return field;
  }

  // Null if there is no room for it. There then never will be, so a field that is counted has missed no event.
  Field* field_named(string_view name) {
    if (std::optional<size_t> number = names_.find(name)) return &fields_[*number];
    if (fields_.size() == kMaxFields) closed_.emplace("");
    has_long_names_ |= name.size() > kMaxNameBytes;
    auto is_closed = [&](const std::string& prefix) { return starts_with(name, prefix); };
    if (name.size() > kMaxNameBytes || std::any_of(closed_.begin(), closed_.end(), is_closed)) return nullptr;
    Field& field = fields_.emplace_back();
    field.number = static_cast<int32_t>(names_.number_of(name));
    field.name = name;
    if (is_watched_(name)) watched_.push_back(&field);
    return &field;
  }

  LOGSCAN_INLINE ValueCounts& values_of(Field& field) {
    if (!field.values) field.values = std::make_unique<ValueCounts>();
    return *field.values;
  }

  __attribute__((noinline)) void check_values(Field& field) {
    value_bytes_ += field.values->bytes() - field.value_bytes;
    field.value_bytes = field.values->bytes();
    if (field.values->are_too_many() || value_bytes_ > kMaxValueBytes) give_up_values(field);
  }

  void give_up_values(Field& field) {
    value_bytes_ -= std::exchange(field.value_bytes, 0);
    field.values.reset();
    field.has_too_many = true;
  }

  std::function<bool(string_view)> is_watched_;
  std::vector<const Field*> watched_;
  bool is_broken_ = false;
  Field root_;
  std::deque<Field> fields_;
  Interner names_;
  std::set<std::string> closed_;  // the prefixes under which no new name is taken
  uint64_t event_ = 0, scopes_ = 0;
  size_t value_bytes_ = 0;
  bool marks_arrays_ = false, has_long_names_ = false;
  std::string name_;
  Buffer scratch_;
};

// Finds the values that FieldCounts would count under one name.
class CountedValues {
 public:
  explicit CountedValues(std::string name) : name_(std::move(name)) {}

  // Each distinct value once.
  const std::vector<std::string>& of(string_view event) {
    found_.clear();
    if (string_view object = without_leading_space(event); opens_object(object)) {
      visit_object(object, name_, 0);
    } else if (name_ == "message") {
      found_.emplace_back(event);
    }
    std::sort(found_.begin(), found_.end());
    found_.erase(std::unique(found_.begin(), found_.end()), found_.end());
    return found_;
  }

 private:
  // Returns whether the name was met, outside any array.
  bool visit_object(string_view object, string_view name, int depth) {
    Cursor members(object);
    std::vector<size_t> entered;
    for (Value key, value; members.next_key(key) && members.read(value);) {
      string_view text = key.escaped ? key.text(scratch_) : key.raw;
      size_t size = text.size();
      if (!starts_with(name, text)) continue;
      if (size == name.size()) {
        visit(value, std::nullopt, depth);
        return true;
      }
      if (name[size] != '.' || std::find(entered.begin(), entered.end(), size) != entered.end()) continue;
      entered.push_back(size);
      if (visit(value, name.substr(size + 1), depth)) return true;
    }
    return false;
  }

  // `rest` is what is left of the name.
  bool visit(const Value& value, std::optional<string_view> rest, int depth) {
    if (value.kind != Kind::kObject && value.kind != Kind::kArray) {
      if (!rest && !value.is_null()) found_.emplace_back(value.text(scratch_));
    } else if (depth + 1 < kMaxCountedDepth) {
      if (value.kind == Kind::kObject) return rest && visit_object(value.raw, *rest, depth + 1);
      Cursor elements(value.raw);
      for (Value element; elements.next_element() && elements.read(element);) visit(element, rest, depth + 1);
    }
    return false;
  }

  std::string name_;
  std::vector<std::string> found_;
  Buffer scratch_;
};

}  // namespace logscan
