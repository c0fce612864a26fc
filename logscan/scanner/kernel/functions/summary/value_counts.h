// Counts the events that have each value of one field.
#pragma once

#include <numeric>

#include "formats/json.h"
#include "functions/summary/packing.h"
#include "interner.h"

namespace logscan {

class ValueCounts {
 public:
  static constexpr size_t kMaxValues = 1000, kMaxValueBytes = 4096, kMaxBytes = 256 * 1024;

  size_t size() const { return counts_.size(); }
  size_t bytes() const { return bytes_; }
  bool are_too_many() const { return size() > kMaxValues || bytes_ > kMaxBytes; }

  // Returns whether the value is new. An event counts once for a value, however often it has it.
  LOGSCAN_INLINE bool add(const Value& value, uint64_t event, Buffer& scratch) {
    size_t known = size();
    Count& count = counts_[value.escaped ? number_of_escaped(value, scratch) : number_of(value.raw)];
    count.events += std::exchange(count.last_event, event) != event;
    return size() > known;
  }
  void add(string_view text, int64_t events) { counts_[number_of(text)].events += events; }

  // The commonest values, and of those that tie the least.
  std::vector<std::pair<std::string, int64_t>> top(size_t count) const {
    std::vector<size_t> numbers(size());
    std::iota(numbers.begin(), numbers.end(), 0);
    auto end = numbers.begin() + std::min(count, size());
    std::partial_sort(numbers.begin(), end, numbers.end(), [&](size_t a, size_t b) {
      return std::pair(-counts_[a].events, texts_[a]) < std::pair(-counts_[b].events, texts_[b]);
    });
    std::vector<std::pair<std::string, int64_t>> found;
    for (auto at = numbers.begin(); at != end; ++at) found.emplace_back(texts_[*at], counts_[*at].events);
    return found;
  }

  // Packs the counts, and sets them to 0.
  void move_to(Buffer& out) {
    for (size_t number = 0; number < size(); ++number) {
      if (!counts_[number].events) continue;
      pack(out, std::exchange(counts_[number].events, 0));
      pack(out, texts_[number]);
    }
  }

 private:
  struct Count {
    int64_t events = 0;
    uint64_t last_event = 0;
  };
  // Spares the unescaping of a value that has been seen before.
  struct Escaped {
    Interner spellings;
    std::vector<size_t> numbers;
    size_t bytes = 0;
  };

  LOGSCAN_INLINE size_t number_of(string_view text) {
    if (std::optional<size_t> number = texts_.find(text)) return *number;
    return number_of_new(text);
  }

  __attribute__((noinline)) size_t number_of_new(string_view text) {
    bytes_ += text.size() > kMaxValueBytes ? kMaxBytes + 1 : text.size();
    counts_.emplace_back();
    return are_too_many() ? size() - 1 : texts_.number_of(text);
  }

  size_t number_of_escaped(const Value& value, Buffer& scratch) {
    if (!escaped_) escaped_ = std::make_unique<Escaped>();
    if (std::optional<size_t> known = escaped_->spellings.find(value.raw)) return escaped_->numbers[*known];
    size_t number = number_of(value.text(scratch));
    if (escaped_->numbers.size() < kMaxValues && escaped_->bytes + value.raw.size() <= 2 * bytes_) {
      escaped_->bytes += value.raw.size();
      escaped_->spellings.number_of(value.raw);
      escaped_->numbers.push_back(number);
    }
    return number;
  }

  Interner texts_;
  std::vector<Count> counts_;
  std::unique_ptr<Escaped> escaped_;
  size_t bytes_ = 0;
};

}  // namespace logscan
