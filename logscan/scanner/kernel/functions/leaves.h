// JSON as Splunk sees it: leaves with names such as `a.b` and `a{}.c`, each of which may have several values.
#pragma once

#include "formats/documents.h"
#include "formats/format.h"

namespace logscan {

// Calls visit(value) for what is at a path such as `a{}.b` or `a{0}`. It recurses once for each step of the path.
template <class Visit>
void visit_path(const Value& value, string_view path, bool spreads_last, Visit& visit) {
  bool is_array = value.kind == Kind::kArray;
  if (path.empty() && !(is_array && spreads_last)) {
    if (!value.is_null()) visit(value);
    return;
  }
  Cursor cursor(value.raw);
  auto after = [&](size_t size) {
    string_view rest = path.substr(size);
    if (starts_with(rest, ".")) rest.remove_prefix(1);
    return rest;
  };
  if (size_t close = path.find('}'); is_array && (path.empty() || (path[0] == '{' && close != string_view::npos))) {
    string_view wanted = path.empty() ? "" : path.substr(1, close - 1), rest = path.empty() ? "" : after(close + 1);
    Value element;
    for (size_t index = 0; cursor.next_element() && cursor.read(element); ++index) {
      if (wanted.empty() || wanted == std::to_string(index)) visit_path(element, rest, false, visit);
    }
  } else if (value.kind == Kind::kObject) {
    Buffer scratch;
    for (Value key, member; cursor.next_key(key) && cursor.read(member);) {
      string_view name = key.escaped ? key.text(scratch) : key.raw;
      if (name.empty() || !starts_with(path, name)) continue;
      if (name.size() == path.size()) return visit_path(member, "", spreads_last, visit);
      if (path[name.size()] == '.' || path[name.size()] == '{') visit_path(member, after(name.size()), false, visit);
    }
  }
}

// The object or array that starts the text, however it ends.
inline std::optional<Value> container_in(string_view text) {
  text = without_leading_space(text);
  if (text.empty() || (text[0] | 0x20) != '{') return std::nullopt;
  return Value{text[0] == '{' ? Kind::kObject : Kind::kArray, false, text};
}

// Writes one object of leaves. A name with several values has an array.
class Flattener {
 public:
  enum class Mode {
    kDocument,
    kLists,  // from an array of objects that are flat already: every value, in order
    kSets,   // the same, with each value once, in text order
  };

  explicit Flattener(Mode mode) : mode_(mode) {}

  void append(Buffer& out, const Value& value) {
    for (size_t index : used_) leaves_[index].values.clear();
    used_.clear();
    name_.clear();
    add(value, 0, mode_ != Mode::kDocument);
    append_object(out, [&] {
      for (size_t index : used_) append_leaf(out, leaves_[index]);
    });
  }

 private:
  static constexpr int kMaxDepth = 64;  // what lies deeper is one leaf of JSON text
  static constexpr size_t kFewValues = 32;

  struct Leaf {
    std::string name;
    std::vector<Value> values = {};
  };

  void add(const Value& value, int depth, bool repeats) {
    size_t size = name_.size();
    Cursor cursor(value.raw);
    Value key, inner;
    if (value.kind == Kind::kObject && depth < kMaxDepth) {
      for (; cursor.next_key(key) && cursor.read(inner); name_.resize(size)) {
        name_.append(size ? "." : "").append(key.text(scratch_));
        add(inner, depth + 1, repeats);
      }
    } else if (value.kind == Kind::kArray && depth < kMaxDepth) {
      name_.append(mode_ == Mode::kDocument ? "{}" : "");
      while (cursor.next_element() && cursor.read(inner)) add(inner, depth + 1, true);
      name_.resize(size);
    } else if (!value.is_null()) {
      auto [slot, is_new] = index_.try_emplace(name_, leaves_.size());
      if (is_new) leaves_.push_back({name_});
      std::vector<Value>& values = leaves_[slot->second].values;
      if (values.empty()) used_.push_back(slot->second);
      if (values.empty() || repeats) values.push_back(value);
    }
  }

  // Most fields repeat a few values, which need then not be sorted. The first of each stays.
  static void drop_most_repeats(std::vector<Value>& values) {
    std::vector<std::optional<string_view>> latest(values.size());
    auto is_repeat = [&](const Value& value) {
      return std::exchange(latest[std::hash<string_view>()(value.raw) % latest.size()], value.raw) == value.raw;
    };
    values.erase(std::remove_if(values.begin(), values.end(), is_repeat), values.end());
  }

  void append_leaf(Buffer& out, Leaf& leaf) {
    std::vector<Value>& values = leaf.values;
    if (mode_ == Mode::kSets) {
      if (values.size() > kFewValues) drop_most_repeats(values);
      std::stable_sort(values.begin(), values.end(), [](const Value& a, const Value& b) { return a.raw < b.raw; });
      auto is_same = [](const Value& a, const Value& b) { return a.raw == b.raw; };
      values.erase(std::unique(values.begin(), values.end(), is_same), values.end());
    }
    append_quoted(out.append(","), leaf.name);
    out.append(values.size() > 1 ? ":[" : ":");
    for (const Value& value : values) {
      if (&value != values.data()) out.push_back(',');
      bool is_literal = value.kind == Kind::kBare && is_json_literal(value.raw);
      if (is_literal) {
        out.append(value.raw);
      } else {
        append_quoted(out, value.text(scratch_));
      }
    }
    if (values.size() > 1) out.push_back(']');
  }

  Mode mode_;
  std::string name_;
  Buffer scratch_;
  std::unordered_map<std::string, size_t> index_;
  std::vector<Leaf> leaves_;
  std::vector<size_t> used_;
};

}  // namespace logscan
