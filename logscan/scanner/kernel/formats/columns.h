// Named columns of a positional format, some of which hold further fields.
#pragma once

#include "formats/format.h"
#include "interner.h"

namespace logscan {

class Columns {
 public:
  explicit Columns(const Sink& sink) : sink_(sink) {}

  // A name is plain, or `name=address:ip,port`, `name=request:method,uri,version` or `name=request:…,path,query`,
  // where the column's own name may be empty.
  void set_layout(const std::vector<string_view>& layout, string_view time_column) {
    std::vector<string_view> names;
    names.reserve(layout.size());
    for (string_view entry : layout) names.push_back(entry.substr(0, entry.find('=')));
    set_names(names, time_column);
    for (size_t i = 0; i < layout.size(); ++i) {
      size_t equals = layout[i].find('=');
      if (equals == std::string::npos) continue;
      Column& column = columns_[i];
      column.is_request = layout[i][equals + 1] == 'r';
      if (equals == 0) column.name.wanted = false;
      for (size_t at = layout[i].find(':', equals); at != std::string::npos; at = layout[i].find(',', at + 1)) {
        std::string part(layout[i].substr(at + 1, layout[i].find(',', at + 1) - at - 1));
        column.parts.push_back(named(std::move(part)));
        if (column.parts.back().wanted) {
          column.wants_parts = true;
          needed_ = std::max(needed_, i + 1);
        }
      }
    }
  }

  // Takes the names from a header. One that is empty or repeated is given a number, so that its column is not lost.
  template <class Names>
  void set_names(const Names& names, string_view time_column) {
    columns_.clear();
    columns_.reserve(names.size());
    needed_ = 0;
    time_ = SIZE_MAX;
    Interner used;
    for (string_view written : names) {
      size_t distinct = used.size();
      bool is_repeated = used.number_of(written) < distinct;
      std::string name(written.empty() ? "field" : written);
      if (written.empty() || is_repeated) name += "_" + std::to_string(columns_.size() + 1);
      bool is_time = name == time_column;
      if (is_time) time_ = columns_.size();
      columns_.push_back({named(std::move(name))});
      if (columns_.back().name.wanted || is_time) needed_ = columns_.size();
    }
    if (sink_.wants(kAnyExtra)) needed_ = SIZE_MAX;
  }

  // Stands for every `field_N`, the names of the values past the last column.
  static constexpr string_view kAnyExtra = "field_";

  size_t size() const { return columns_.size(); }
  // How many values of a record are worth splitting off.
  size_t needed() const { return needed_; }
  size_t time_index() const { return time_; }
  const std::string& name(size_t index) const { return columns_[index].name.text; }

  bool is_wanted(size_t index) const { return columns_[index].name.wanted || columns_[index].wants_parts; }
  bool wants_extras() const { return needed_ == SIZE_MAX; }

  LOGSCAN_INLINE void add(ObjectBuilder& out, size_t index, const Value& value) const {
    if (index < columns_.size()) return add_named(out, index, value);
    if (wants_extras()) out.add("field_" + std::to_string(index + 1), value);
  }

  // Adds a value that has a column, to an ObjectBuilder or to Members.
  template <class Out>
  LOGSCAN_INLINE void add_named(Out& out, size_t index, const Value& value) const {
    const Column& column = columns_[index];
    if (column.name.wanted) put(out, column.name, value);
    if (column.wants_parts) add_parts(out, column, value);
  }

 private:
  struct Name {
    std::string text;
    bool wanted;
    std::string key;
  };
  struct Column {
    Name name;
    bool is_request = false, wants_parts = false;
    std::vector<Name> parts = {};
  };

  Name named(std::string text) const {
    if (!sink_.wants(text)) return {std::move(text), false, {}};
    return {text, true, std::string(string_view(ObjectBuilder().key(text)))};
  }

  LOGSCAN_INLINE static void put(ObjectBuilder& out, const Name& name, const Value& value) {
    out.add_after(name.key, value);
  }
  LOGSCAN_INLINE static void put(Members& out, const Name& name, const Value& value) {
    out.emplace_back(name.text, value);
  }

  template <class Out>
  static void add_parts(Out& out, const Column& column, const Value& value) {
    auto add = [&](size_t part, string_view text) {
      if (part >= column.parts.size() || !column.parts[part].wanted || text.empty() || text == "-") return;
      put(out, column.parts[part], Value{Kind::kString, value.escaped, text});
    };
    string_view rest = value.raw;
    if (!column.is_request) {
      size_t colon = rest.rfind(':');
      add(0, rest.substr(0, colon));
      return add(1, colon == string_view::npos ? "" : rest.substr(colon + 1));
    }
    // Scanners send anything. What is not `METHOD target [VERSION]` is kept whole, as the target.
    string_view method = take_word(rest), version;
    if (rest.empty()) std::swap(method, rest);
    rest = trimmed(rest);
    if (size_t space = rest.rfind(' '); space != string_view::npos) {
      string_view last = rest.substr(space + 1);
      if (last == "-" || starts_with(last, "HTTP/")) {
        version = last;
        rest = rest.substr(0, space);
      }
    }
    size_t question = rest.find('?');
    add(0, method);
    add(1, rest);
    add(2, version);
    add(3, rest.substr(0, question));
    add(4, question == string_view::npos ? "" : rest.substr(question + 1));
  }

  const Sink& sink_;
  std::vector<Column> columns_;
  size_t needed_ = 0, time_ = SIZE_MAX;
};

}  // namespace logscan
