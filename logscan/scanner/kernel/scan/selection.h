// Which of an object's events may become rows: those from some position on and, if there is a list, in it.
#pragma once

#include <optional>
#include <vector>

#include "simd.h"

namespace logscan {

class Selection {
 public:
  Selection() = default;
  Selection(int64_t start, std::optional<std::vector<int64_t>> positions)
      : start_(start), positions_(std::move(positions)) {}

  // Positions must be asked about in order.
  LOGSCAN_INLINE bool takes(int64_t position) { return position >= start_ && (!positions_ || is_listed(position)); }
  bool is_passed() const { return positions_ && next_ == positions_->size(); }

 private:
  bool is_listed(int64_t position) {
    const std::vector<int64_t>& positions = *positions_;
    while (next_ < positions.size() && positions[next_] < position) ++next_;
    bool found = next_ < positions.size() && positions[next_] == position;
    if (found) ++next_;
    return found;
  }

  int64_t start_ = 0;
  std::optional<std::vector<int64_t>> positions_;
  size_t next_ = 0;
};

}  // namespace logscan
