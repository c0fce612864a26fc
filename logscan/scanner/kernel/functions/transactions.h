// Groups events into Splunk's transactions. Whether one fits depends on all before it, so no window function can.
#pragma once

#include <map>
#include <stdexcept>

#include "formats/format.h"
#include "number.h"

namespace logscan {

struct TransactionRules {
  double max_span, max_pause, max_events;
  bool has_start, has_end;
};

class Transactions {
 public:
  explicit Transactions(const TransactionRules& rules) : rules_(rules) {}

  // Events come newest first, each as its time, whether it starts and ends one, and a word for each key or `-`:
  // `1700000000.5 01 a9f -`. So an end opens a transaction, and a start closes it.
  void add(string_view event) {
    std::optional<Number> written = parse_number(take_word(event));
    double time = written ? written->real : NAN;
    string_view flags = take_word(event);
    bool starts = starts_with(flags, "1"), ends = flags.size() > 1 && flags[1] == '1';
    std::vector<string_view> keys;
    while (!event.empty()) keys.push_back(take_word(event));
    trials_left_ += kTrialsAnEvent;
    size_t chosen = groups_.size();
    std::vector<size_t> fitting;
    if (!ends) fitting = candidates(keys, time);
    for (size_t candidate : fitting) {
      if (chosen == groups_.size()) {
        chosen = candidate;
      } else if (candidate != chosen && !rules_.has_end && agree(groups_[chosen].keys, groups_[candidate].keys)) {
        absorb(chosen, candidate);
      }
    }
    if (chosen == groups_.size()) groups_.push_back({chosen, std::vector(keys.size(), kAbsent), time, time, 0, ends});
    take_keys(chosen, keys);
    Group& group = groups_[chosen];
    group.oldest = time;
    members_.push_back(chosen);
    if (starts) {
      group.is_open = false;
      group.is_closed = group.has_end || !rules_.has_end;
    }
    ++group.events;
    if (group.events >= rules_.max_events) {
      group.is_open = false;
      group.is_closed = true;
    }
  }

  // The event's key if it has just one. Several link events in chains, and so cannot divide the work.
  static string_view only_key(string_view event) {
    take_word(event);
    take_word(event);
    string_view key = take_word(event);
    return event.empty() ? key : "";
  }

  // Calls visit(transaction, whether it was closed) for each event.
  template <class Visit>
  void finish(Visit visit) {
    for (size_t member : members_) {
      const Group& group = groups_[root(member)];
      visit(group.parent, group.is_closed || (group.is_open && group.has_end && !rules_.has_start));
    }
  }

 private:
  static constexpr string_view kAbsent = "-";
  // With three keys or more, an event that lacks some may conflict with every open transaction that shares one.
  static constexpr int64_t kFirstTrials = 100'000'000, kTrialsAnEvent = 200;

  struct Group {
    size_t parent;
    std::vector<string_view> keys;
    double newest, oldest, events;
    bool has_end, is_open = true, is_closed = false;
  };

  static bool agree(const std::vector<string_view>& a, const std::vector<string_view>& b) {
    auto fits = [](string_view x, string_view y) { return x == y || x == kAbsent || y == kAbsent; };
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), fits);
  }

  // For each key, the latest open transaction that has its value and conflicts in no other.
  std::vector<size_t> candidates(const std::vector<string_view>& keys, double time) {
    std::vector<size_t> found;
    if (auto same = alike_.find(keys); same != alike_.end()) latest_open(same->second, keys, time, found);
    bool is_whole = std::find(keys.begin(), keys.end(), kAbsent) == keys.end();
    for (size_t key = 0; key < keys.size() && (found.empty() || !is_whole); ++key) {
      auto& holders = (is_whole ? partial_with_ : any_with_)[{key, keys[key]}];
      if (keys[key] != kAbsent) latest_open(holders, keys, time, found);
    }
    return found;
  }

  void latest_open(std::vector<size_t>& stack, const std::vector<string_view>& keys, double time,
                   std::vector<size_t>& found) {
    for (size_t at = stack.size(); at-- > 0;) {
      if (--trials_left_ < 0) throw std::length_error("too many open transactions conflict");
      Group& group = groups_[stack[at]];
      if (group.is_open && (group.newest - time > rules_.max_span || group.oldest - time > rules_.max_pause)) {
        group.is_open = false;
        group.is_closed = true;
      }
      if (group.is_open && agree(group.keys, keys)) return found.push_back(stack[at]);
      // One that conflicts only for having gained its last keys is found by all of them together.
      bool is_whole = std::find(keys.begin(), keys.end(), kAbsent) == keys.end() &&
                      std::find(group.keys.begin(), group.keys.end(), kAbsent) == group.keys.end();
      if (!group.is_open || is_whole) stack.erase(stack.begin() + static_cast<ptrdiff_t>(at));
    }
  }

  void take_keys(size_t index, const std::vector<string_view>& keys) {
    std::vector<string_view>& own = groups_[index].keys;
    std::vector<size_t> gained;
    for (size_t key = 0; key < std::min(own.size(), keys.size()); ++key) {
      if (own[key] == kAbsent && keys[key] != kAbsent) {
        own[key] = keys[key];
        gained.push_back(key);
      }
    }
    bool is_whole = std::find(own.begin(), own.end(), kAbsent) == own.end();
    if (is_whole && (!gained.empty() || !groups_[index].events)) alike_[own].push_back(index);
    for (size_t key : gained) {
      any_with_[{key, own[key]}].push_back(index);
      if (!is_whole) partial_with_[{key, own[key]}].push_back(index);
    }
  }

  void absorb(size_t into, size_t other) {
    if (!groups_[other].is_open) return;
    take_keys(into, groups_[other].keys);
    groups_[into].newest = std::max(groups_[into].newest, groups_[other].newest);
    groups_[into].events += groups_[other].events;
    groups_[other].parent = into;
    groups_[other].is_open = false;
  }

  size_t root(size_t index) {
    for (; groups_[index].parent != index; index = groups_[index].parent) {
      groups_[index].parent = groups_[groups_[index].parent].parent;
    }
    return index;
  }

  TransactionRules rules_;
  int64_t trials_left_ = kFirstTrials;
  std::vector<Group> groups_;
  std::vector<size_t> members_;
  std::map<std::vector<string_view>, std::vector<size_t>> alike_;
  std::map<std::pair<size_t, string_view>, std::vector<size_t>> any_with_, partial_with_;
};

}  // namespace logscan
