// Turns arrays of objects into columns. A row has a list for each name, of that member of every element; and then a
// list with a null for each element that is no object, if a member was wanted of it. If the text is no array, the
// names' lists are null.
#pragma once

#include <deque>
#include <functional>
#include <stdexcept>

#include "scan/byte_filter.h"
#include "scan/children.h"

namespace logscan {

// All of an object but its values. Elements mostly repeat a few shapes, and one of a known shape needs no key looked up.
class ObjectShape {
 public:
  explicit ObjectShape(string_view object) {
    const char* p = object.data();
    Cursor members(object);
    for (Value key, value; members.next_key(key); p = members.rest().data()) {
      const char* start = members.rest().data();
      if (!members.read(value)) break;
      joints_.emplace_back(p, start);
    }
    joints_.emplace_back(p, end_of(object));
    // What is left of a broken object is more than a closing brace, and no shape.
    is_whole_ = joints_.size() > 1 && without_leading_space(joints_.back()) == "}";
    values.resize(joints_.size() - 1);
  }

  // If an object of this shape starts at p, reads its values and gives the position after it. Otherwise null.
  LOGSCAN_INLINE const char* read(const char* p, const char* end) {
    if (!is_whole_) return nullptr;
    for (size_t i = 0;; ++i) {
      string_view joint = joints_[i];
      if (static_cast<size_t>(end - p) < joint.size() || !equal_short(joint, {p, joint.size()})) return nullptr;
      p += joint.size();
      if (i == values.size()) return p;
      p = read_value(p, end, values[i]);
      if (!p || !is_sound(values[i])) return nullptr;
    }
  }

  std::vector<Value> values;

 private:
  std::vector<std::string> joints_;
  bool is_whole_;
};

class ElementSplitter {
 public:
  // Objects that fail the sieve are left out.
  explicit ElementSplitter(const std::vector<FieldName>& names, const Clauses& sieve = {})
      : names_(names), finder_(names) {
    if (names.empty()) throw std::invalid_argument("no member is named");
    if (!sieve.empty()) sieve_.emplace(sieve);
    wants_objects_ = names.size() > 1 || !names[0].empty();
    // What a longer name finds depends on the values too.
    has_shapes_ = std::all_of(names.begin(), names.end(), [](const FieldName& name) { return name.size() <= 1; });
  }

  void add(Column& out, std::optional<string_view> text) {
    if (!text) return out.end_list(false);
    Column &lists = out.children[0], &texts = lists.children[0];
    bool fits = read(without_leading_space(*text));
    for (size_t place = 0; place < names_.size(); ++place) {
      for (size_t i = place; fits && i < found_.size(); i += names_.size()) add_uncast(texts, &found_[i]);
      lists.end_list(fits);
    }
    for (size_t i = 0; fits && wants_objects_ && i < not_objects_; ++i) texts.end_string(false);
    lists.end_list(true);
    out.end_list(true);
  }

 private:
  static constexpr size_t kMaxShapes = 6, kMaxTrials = 64, kMaxShapeBytes = 4096;
  static constexpr int kAbsent = -1, kItself = -2;
  static constexpr Value kNull{Kind::kBare, false, "null"};

  struct KnownShape {
    ObjectShape shape;
    std::vector<int> places;  // of each name's value
  };

  // Whether the text is an array from end to end, by the rules of Children.
  bool read(string_view text) {
    found_.clear();
    copies_.clear();
    not_objects_ = 0;
    if (text.empty() || text[0] != '[') return false;
    if (sieve_) sieve_->begin_window(text);
    Cursor elements(text);
    while (elements.next_element()) {
      if (read_by_shape(elements)) continue;
      Value element;
      if (!elements.read(element) || !is_sound(element)) return false;
      if (!finder_.find(element) && !element.is_null()) ++not_objects_;
      if (element.kind == Kind::kObject) learn(element.raw);
      if (element.kind == Kind::kObject && !passes_sieve(element.raw)) continue;
      for (size_t place = 0; place < names_.size(); ++place) found_.push_back(lasting(finder_.member(place), text));
    }
    return ends_with_bracket(elements, ']');
  }

  LOGSCAN_INLINE bool read_by_shape(Cursor& elements) {
    string_view rest = elements.rest();
    for (auto& [shape, places] : shapes_) {
      const char* after = shape.read(rest.data(), end_of(rest));
      if (!after) continue;
      elements.skip_to(after);
      string_view object = between(rest.data(), after);
      if (!passes_sieve(object)) return true;
      for (int place : places) {
        if (place == kItself) {
          found_.push_back({Kind::kObject, false, object});
        } else {
          found_.push_back(place == kAbsent ? kNull : shape.values[place]);
        }
      }
      return true;
    }
    return false;
  }

  LOGSCAN_INLINE bool passes_sieve(string_view object) {
    return !sieve_ || sieve_->passes(object.data(), end_of(object));
  }

  // Notes where the finder has just found each name in this object.
  void learn(string_view object) {
    if (!has_shapes_ || shapes_.size() == kMaxShapes || object.size() > kMaxShapeBytes || trials_ == kMaxTrials) return;
    ++trials_;
    KnownShape known{ObjectShape(object), {}};
    if (!known.shape.read(object.data(), end_of(object))) return;
    const std::vector<Value>& values = known.shape.values;
    for (size_t place = 0; place < names_.size(); ++place) {
      const Value* member = finder_.member(place);
      auto own = std::find_if(values.begin(), values.end(),
                              [&](const Value& value) { return member && value.raw.data() == member->raw.data(); });
      int otherwise = names_[place].empty() ? kItself : kAbsent;
      known.places.push_back(own == values.end() ? otherwise : static_cast<int>(own - values.begin()));
    }
    shapes_.push_back(std::move(known));
  }

  // A value that was inside a string is in the finder's memory, which the next element takes over.
  Value lasting(const Value* value, string_view text) {
    if (!value) return kNull;
    std::less<const char*> is_before;
    if (!is_before(value->raw.data(), text.data()) && !is_before(end_of(text), end_of(value->raw))) return *value;
    return {value->kind, value->escaped, copies_.emplace_back(value->raw)};
  }

  std::vector<FieldName> names_;
  MemberFinder finder_;
  std::optional<ByteFilter> sieve_;
  bool has_shapes_, wants_objects_;
  std::vector<KnownShape> shapes_;
  size_t trials_ = 0, not_objects_ = 0;
  std::vector<Value> found_;  // each name's value in the first element, then in the second, and so on
  std::deque<std::string> copies_;
};

}  // namespace logscan
