// Counts events by time and level. As their span grows, so does the step, which keeps the counts few.
#pragma once

#include <array>
#include <map>
#include <tuple>
#include <vector>

#include "functions/summary/packing.h"
#include "scan/severity.h"

namespace logscan {

class TimeCounts {
 public:
  // A second, a level's name or empty text, and a count.
  using Row = std::tuple<int64_t, std::string, int64_t>;

  LOGSCAN_INLINE void add(int64_t second, Severity level, int64_t count = 1) {
    if (!last_counts_ || second != last_second_) {
      first_ = std::min(first_, second);
      last_ = std::max(last_, second);
      last_second_ = second;
      last_counts_ = &counts_at(second);
    }
    (*last_counts_)[static_cast<size_t>(level)] += count;
  }

  // The first and last rows have the exact seconds of the first and last events.
  std::vector<Row> rows() const {
    std::vector<Row> rows;
    for_each([&](int64_t second, Severity level, int64_t count) { rows.emplace_back(second, name_of(level), count); });
    return rows;
  }

  // Packs the counts, and forgets them.
  void move_to(Buffer& out) {
    pack(out, step_);
    for_each([&](int64_t second, Severity level, int64_t count) {
      for (int64_t number : {int64_t{1}, second, static_cast<int64_t>(level), count}) pack(out, number);
    });
    pack(out, 0);
    *this = TimeCounts();
  }

  void merge(Unpacker& in) {
    widen_to(std::min<size_t>(in.number(), kLastStep));
    while (in.number()) {
      int64_t second = in.number();
      auto level = static_cast<Severity>(static_cast<size_t>(in.number()) % kLevels);
      add(second, level, in.number());
    }
  }

 private:
  static constexpr size_t kLevels = static_cast<size_t>(Severity::kFatal) + 1;
  // The widths of commands/histogram.py, up to a day. Each divides all that are wider.
  static constexpr int64_t kSteps[] = {1, 10, 30, 60, 300, 600, 1800, 3600, 14400, 43200, 86400};
  static constexpr size_t kLastStep = std::size(kSteps) - 1;
  // With more than this, a histogram's 60 buckets are each wider than the next step.
  static constexpr size_t kMostSteps = 1024;
  using Counts = std::array<int64_t, kLevels>;

  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& [step, counts] : counts_) {
      int64_t second = step == step_of(first_) ? first_ : step * kSteps[step_];
      for (size_t level = 0; level < kLevels; ++level) {
        if (counts[level]) visit(second, static_cast<Severity>(level), counts[level]);
      }
    }
    if (!counts_.empty()) visit(last_, Severity::kNone, 0);
  }

  static int64_t floor_divide(int64_t number, int64_t by) { return number / by - (number % by < 0); }
  int64_t step_of(int64_t second) const { return floor_divide(second, kSteps[step_]); }

  Counts& counts_at(int64_t second) {
    while (counts_.size() > kMostSteps && step_ < kLastStep) widen_to(step_ + 1);
    return counts_.try_emplace(counts_.end(), step_of(second))->second;
  }

  void widen_to(size_t step) {
    if (step <= step_) return;
    int64_t factor = kSteps[step] / kSteps[step_];
    step_ = step;
    last_counts_ = nullptr;
    for (const auto& [old, counts] : std::exchange(counts_, {})) {
      Counts& sums = counts_[floor_divide(old, factor)];
      for (size_t level = 0; level < kLevels; ++level) sums[level] += counts[level];
    }
  }

  std::map<int64_t, Counts> counts_;
  size_t step_ = 0;
  int64_t first_ = INT64_MAX, last_ = INT64_MIN, last_second_ = 0;
  Counts* last_counts_ = nullptr;
};

}  // namespace logscan
