// JSON that is not a record to a line: back to back, indented, in an array, or inside wrappers such as CloudTrail's.
// It is cut into records as it streams, and no wrapper is held whole.
#pragma once

#include "formats/brackets.h"
#include "formats/format.h"

namespace logscan {

// As `skip_nested`, but null too for a value that leaves its line or has colour codes. One pass mostly settles all three.
inline const char* skip_plain_record(const char* start, const char* end) {
  constexpr ptrdiff_t kBlock = BracketScanner::kBlock;
  BracketScanner scanner;
  bool may_have_codes = false;
  char last[kBlock];
  for (const char* p = start; p < end; p += kBlock) {
    const char* block = p;
    if (end - p < kBlock) block = static_cast<char*>(std::memcpy(std::memset(last, ' ', kBlock), p, end - p));
    bool is_odd = BracketScanner::has_odd_bytes(block);
    int size = scanner.read(block);
    if (is_odd) {
      const char* stop = block + (size ? size : kBlock);
      if (find_newline(block, stop) < stop) return nullptr;
      may_have_codes = true;
    }
    if (size) return may_have_codes && has_codes(between(start, p + size)) ? nullptr : p + size;
  }
  return nullptr;
}

class JsonStream : public Format {
 public:
  // `path` has the key of the array to enter in each layer of wrapper.
  JsonStream(std::vector<std::string> path, bool is_array, Sink& sink, size_t max_event)
      : sink_(sink), path_(std::move(path)), is_array_(is_array), max_event_(max_event) {}

  void feed(string_view window) final {
    window_ = window;
    for (const char* p = window.data(); p < end_of(window);) {
      if (!current_) {
        p = between_values(p);
      } else if (current_->is_text) {
        p = in_text(p);
      } else {
        p = in_value(p);
      }
    }
    if (!window.empty()) last_fed_ = window.back();
    fed_ += static_cast<int64_t>(window.size());
  }

  Damage finish(bool cut) final {
    damage_.is_unfinished = !cut && is_in_document();
    if (current_ && !cut && !damage_.is_unfinished) end_value();
    release_held();
    return damage_;
  }

  Unended unended() const final {
    int64_t position = current_ && !current_->was_entered ? current_->position : fed_;
    if (!held_.empty()) position = held_.front()->position;
    if (is_in_document()) return {position, Ending::kOpenDocument};
    if (!current_) return {position, Ending::kWhole};
    return {position, current_->is_text ? Ending::kNoLineEnd : Ending::kOpenJson};
  }
  void end_event() final {
    if (current_ && !is_in_document()) end_value();
  }
  void forget_unended() final { held_.clear(); }

 protected:
  // A record, or a wrapper with its array left empty.
  struct Document {
    Buffer text;
    int64_t position;
    std::shared_ptr<Document> wrapper;
    size_t layer;
    bool is_text, was_entered = false, is_oversized = false;
  };

  virtual bool needs_wrapper() const { return false; }
  virtual void read(const Document& record) { read_plain(record); }

  void read_plain(const Document& record) {
    string_view text = trimmed(record.text);
    if (!has_codes(text)) {
      if (!text.empty() && sink_.admits(text, record.position)) sink_.accept({text, text, record.position});
      return;
    }
    string_view plain = without_codes(text, plain_);
    if (without_leading_space(plain).empty()) return;
    Event event{plain, plain, record.position};
    event.shown = text;
    sink_.count(text, record.position);
    sink_.accept(event);
  }

  Sink& sink_;

 private:
  // A wrapper's own fields may come after its records, so this many bytes of records wait for them.
  static constexpr size_t kMaxHeldBytes = 8 << 20;

  bool is_in_document() const { return wrapper_ || in_outer_array_ || (current_ && current_->was_entered); }

  const char* between_values(const char* p) {
    bool in_array = wrapper_ || in_outer_array_;
    if (is_space(*p) || *p == ',' || *p == '\0') return p + 1;
    if (*p == ']' && wrapper_) {
      current_ = wrapper_;
      wrapper_ = current_->wrapper;
      depth_ = 1;
      last_ = ']';
    } else if (*p == (in_outer_array_ ? ']' : '[') && is_array_ && !wrapper_) {
      in_outer_array_ = !in_outer_array_;
    } else {
      size_t layer = wrapper_ ? wrapper_->layer + 1 : 0;
      int64_t position = fed_ + (p - window_.data());
      if (!in_array && (p == window_.data() ? last_fed_ : p[-1]) == '\n') sink_.may_start_at(position);
      depth_ = 0;
      in_string_ = after_backslash_ = after_newline_ = false;
      if (const char* after = layer == path_.size() && *p == '{' ? read_in_place(p, position) : nullptr) return after;
      current_ = std::make_shared<Document>(Document{{}, position, wrapper_, layer, *p != '{' && !in_array});
      return p;
    }
    return p + 1;
  }

  // Reads a record that ends in this window and on its line, with no copy and no walk, and gives its end; or null.
  const char* read_in_place(const char* p, int64_t position) {
    if (needs_wrapper()) return nullptr;
    const char* after = skip_plain_record(p, end_of(window_));
    if (!after || static_cast<size_t>(after - p) > max_event_) return nullptr;
    string_view text = between(p, after);
    if (sink_.admits(text, position)) sink_.accept({text, text, position});
    return after;
  }

  const char* in_text(const char* p) {
    // A byte order mark is no text. It comes a byte at a time, since a window may end inside it.
    if (size_t seen = current_->text.size(); seen < 3 && *p == "\xEF\xBB\xBF"[seen]) {
      keep({p, 1});
      if (string_view(current_->text) == "\xEF\xBB\xBF") current_ = nullptr;
      return p + 1;
    }
    const char* newline = find_newline(p, end_of(window_));
    keep(between(p, newline));
    if (newline != end_of(window_)) end_value();
    return newline;
  }

  const char* in_value(const char* p) {
    const char *start = p, *end = end_of(window_);
    auto end_at = [&](const char* stop) {
      keep(between(start, stop));
      end_value();
      return stop;
    };
    for (; p < end; ++p) {
      if (in_string_) {
        if (std::exchange(after_backslash_, false) && *p != '\n') continue;
        p = find_near(p, end, [](auto load, const char* at) {
          return (load(at) == '"') | (load(at) == '\\') | (load(at) == '\n');
        });
        if (p == end) break;
        if (*p == '\n') return end_at(p);  // the record was cut, and the next starts on the next line
        after_backslash_ = in_string_ = *p == '\\';
        continue;
      }
      char c = *p;
      bool at_line_start = std::exchange(after_newline_, c == '\n');
      if (is_space(c)) continue;
      if (c == '{' && at_line_start && depth_ > 0 && last_ != '[' && last_ != ':' && (last_ != ',' || depth_ == 1))
        return end_at(p);
      if (depth_ == 0 && (c == ',' || c == ']' || c == '{') && (p > start || current_->text.size())) return end_at(p);
      if (c == '[' && depth_ == 1 && current_->layer < path_.size()) {
        keep(between(start, p));
        start = p;
        if (ends_with_key(current_->text, path_[current_->layer])) {
          keep("[]");
          current_->was_entered = true;
          wrapper_ = std::exchange(current_, nullptr);
          return p + 1;
        }
      }
      last_ = c;
      in_string_ = c == '"';
      if ((c | 0x20) == '{') ++depth_;
      if ((c | 0x20) == '}' && (depth_ == 0 || --depth_ == 0)) return end_at(p + 1);
    }
    keep(between(start, end));
    return end;
  }

  static bool ends_with_key(string_view text, const std::string& key) {
    while (!text.empty() && (is_space(text.back()) || text.back() == ':')) text.remove_suffix(1);
    return text.size() >= key.size() + 2 && text.substr(text.size() - key.size() - 2) == '"' + key + '"';
  }

  void keep(string_view piece) {
    Document& document = *current_;
    if (document.text.size() + piece.size() > max_event_ && !document.is_oversized) {
      document.is_oversized = true;
      damage_.oversized.push_back(document.position);
    }
    if (!document.is_oversized) document.text.append(piece);
  }

  void end_value() {
    std::shared_ptr<Document> document = std::exchange(current_, nullptr);
    bool is_record = document->layer > 0 && document->layer == path_.size();
    if (is_record && !document->is_oversized) {
      held_bytes_ += document->text.size() + sizeof(Document);
      held_.push_back(document);
    }
    if (document->layer == 0 || !needs_wrapper() || held_bytes_ > kMaxHeldBytes) release_held();
    // Something at the top that is no wrapper is an event by itself.
    if (document->layer == 0 && !document->was_entered && !document->is_oversized) read_plain(*document);
  }

  void release_held() {
    for (const auto& record : held_) read(*record);
    held_.clear();
    held_bytes_ = 0;
  }

  std::vector<std::string> path_;
  bool is_array_;
  size_t max_event_;
  string_view window_;
  int64_t fed_ = 0;
  std::shared_ptr<Document> current_, wrapper_;
  std::vector<std::shared_ptr<Document>> held_;
  size_t held_bytes_ = 0, depth_ = 0;
  char last_fed_ = '\n';
  char last_ = 0;  // outside strings and white space
  bool in_outer_array_ = false, in_string_ = false, after_backslash_ = false, after_newline_ = false;
  Damage damage_;
  Buffer plain_;
};

}  // namespace logscan
