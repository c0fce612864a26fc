// Messages' templates, and counts of them, for whole Arrow arrays.
#pragma once

#include "functions/array_functions.h"
#include "functions/patterns/rules.h"
#include "interner.h"

namespace logscan {

// Numbers templates. Most messages share their skeleton with an earlier one, and are spared the rules.
class Templates {
 public:
  LOGSCAN_INLINE size_t number_for(string_view message) {
    string_view skeleton = skeleton_.of(message);
    size_t known = skeletons_.number_of(skeleton);
    if (known == by_skeleton_.size()) by_skeleton_.push_back(number_of(rules_.template_of(skeleton)));
    return by_skeleton_[known];
  }
  size_t number_of(string_view finished) { return templates_.number_of(finished); }
  string_view operator[](size_t number) const { return templates_[number]; }

 private:
  patterns::Skeleton skeleton_;
  patterns::Rules rules_;
  Interner skeletons_, templates_;
  std::vector<size_t> by_skeleton_;
};

inline Column templates(const ArrowArray& messages) {
  Templates known;
  return map_strings(messages, [&](Buffer& out, string_view message) {
    out.append(known[known.number_for(message)]);
    return true;
  });
}

// Seconds and nanoseconds.
using Moment = std::pair<int64_t, int64_t>;

// Groups rows by their template, their level and the edges that their time lies between. A row with an outline has that
// for its template. For each group it gives two rows that stand for all, with how many each stands for: the earliest,
// of which the one with the least message, and the latest.
inline Column tally(const ArrowArray& messages, const ArrowArray& outlines, const ArrowArray& levels,
                    const ArrowArray& seconds, const ArrowArray& nanos, const std::vector<Moment>& edges) {
  for (const ArrowArray* other : {&outlines, &levels, &seconds, &nanos}) require_same_length(messages, *other);
  constexpr size_t kNone = SIZE_MAX;
  struct Group {
    string_view level, example;
    size_t span, next;  // `next` is another group of the same template
    Moment first, last;
    int64_t first_row, last_row, count;
  };
  Templates known;
  std::vector<Group> groups;
  std::vector<size_t> newest_group;  // by template, after one place for no message
  for (int64_t row = 0; row < messages.length; ++row) {
    Text message = string_at(messages, row), outline = string_at(outlines, row);
    size_t number = outline ? known.number_of(*outline) + 1 : message ? known.number_for(*message) + 1 : 0;
    if (number >= newest_group.size()) newest_group.resize(2 * number + 1, kNone);
    string_view level = string_at(levels, row).value_or(""), example = message.value_or("");
    std::optional<int64_t> second = integer_at(seconds, row);
    Moment time{second.value_or(0), second ? integer_at(nanos, row).value_or(0) : 0};
    size_t span = second ? std::upper_bound(edges.begin(), edges.end(), time) - edges.begin() : kNone;
    size_t at = newest_group[number];
    while (at != kNone && !(groups[at].span == span && equal_short(groups[at].level, level))) at = groups[at].next;
    if (at == kNone) {
      size_t next = std::exchange(newest_group[number], groups.size());
      groups.push_back({level, example, span, next, time, time, row, row, 1});
      continue;
    }
    Group& group = groups[at];
    ++group.count;
    if (time > group.last) {
      group.last = time;
      group.last_row = row;
    } else if (time < group.first || (time == group.first && example < group.example)) {
      group.first = time;
      group.first_row = row;
      group.example = example;
    }
  }
  Column rows = Column::integers(), counts = Column::integers(), both(Column::Layout::kStruct);
  for (const Group& group : groups) {
    bool has_two = group.first < group.last;
    rows.add(group.first_row);
    counts.add(group.count - has_two);
    if (!has_two) continue;
    rows.add(group.last_row);
    counts.add(int64_t{1});
  }
  both.length = rows.length;
  both.children.push_back(std::move(rows));
  both.children.push_back(std::move(counts));
  return both;
}

}  // namespace logscan
