// Remembers which keys follow which in a log's objects. Events mostly repeat their keys, and comparing with a guess
// does not stall the CPU as searching does. A wrong guess only costs time.
#pragma once

#include <array>
#include <vector>

#include "formats/json.h"
#include "hash.h"

namespace logscan {

// One visit to an object goes through its members with `next`, from a fresh Step.
class KeyOrder {
 public:
  static constexpr int32_t kUnwanted = -1, kAny = -2;

  struct Step {
    Value key;
    int32_t role = kAny;  // what the caller once said of this key; kAny if it has not been asked
    size_t lead = 0;
  };

  // Takes the cursor to the next member's value. `role_of(key)` is asked once for each way that a key is met.
  template <class RoleOf>
  LOGSCAN_INLINE bool next(Cursor& members, Step& step, RoleOf role_of) {
    string_view rest = members.rest();
    const Lead* leads = leads_.data();
    size_t guess = leads[step.lead].next[0];
    if (!leads[guess].starts(rest)) {
      guess = leads[step.lead].next[1];
      if (!leads[guess].starts(rest)) {
        auto [is_found, cursor, read] = learn(members, step.lead, role_of);
        members = cursor;
        step = read;
        return is_found;
      }
    }
    const Lead& lead = leads[guess];
    step = {{Kind::kString, false, {rest.data() + lead.key_start, lead.key_size}}, lead.role, guess};
    members.skip_to(rest.data() + lead.size);
    return true;
  }

 private:
  static constexpr size_t kMaxLeads = 256, kMaxBytes = 32;

  static uint64_t word_at(const char* p) { return load_at<uint64_t>(p); }

  // The bytes that lead from one value to the next, such as `, "Status": `.
  struct alignas(64) Lead {
    uint64_t first = 0, last = 0, mask = 0;  // its first and last eight bytes, which may overlap
    uint64_t middle[2] = {};
    size_t room = SIZE_MAX;  // what a comparison reads
    int32_t role = kAny;
    uint8_t size = 0, last_start = 0, key_start = 0, key_size = 0;
    uint8_t next[2] = {};  // the leads that came after it most lately

    LOGSCAN_INLINE bool starts(string_view text) const {
      const char* p = text.data();
      if (text.size() < room || (((word_at(p) ^ first) | (word_at(p + last_start) ^ last)) & mask)) return false;
      if (size > 16 && (word_at(p + 8) != middle[0] || word_at(p + last_start - 8) != middle[1])) return false;
      return byte(p[size]) > ' ';
    }
  };

  struct Learnt {
    bool is_found;
    Cursor members;
    Step step;
  };

  template <class RoleOf>
  __attribute__((noinline)) Learnt learn(Cursor members, size_t previous, RoleOf role_of) {
    string_view rest = members.rest();
    Step step{{}, kAny, previous};
    if (!members.next_key(step.key)) return {false, members, step};
    size_t size = rest.size() - members.rest().size(), room = std::max<size_t>(size + 1, 8);
    if (step.key.escaped || size > kMaxBytes || rest.size() < room || byte(rest[size]) <= ' ') {
      return {true, members, step};
    }
    if (leads_.size() == kMaxLeads) {
      *this = {};
      previous = SIZE_MAX;
    }
    uint8_t& slot = slot_of(rest, size);
    if (!slot) {
      slot = static_cast<uint8_t>(leads_.size());
      leads_.push_back(lead_of(rest.data(), size, room, step.key.raw, role_of(step.key.raw)));
    }
    if (previous != SIZE_MAX) leads_[previous].next[1] = std::exchange(leads_[previous].next[0], slot);
    return {true, members, {step.key, leads_[slot].role, slot}};
  }

  static Lead lead_of(const char* p, size_t size, size_t room, string_view key, int32_t role) {
    Lead lead;
    std::memset(&lead.mask, 0xFF, std::min<size_t>(size, 8));
    lead.size = static_cast<uint8_t>(size);
    lead.last_start = static_cast<uint8_t>(std::max<size_t>(size, 8) - 8);
    lead.first = word_at(p);
    lead.last = word_at(p + lead.last_start);
    if (size > 16) {
      lead.middle[0] = word_at(p + 8);
      lead.middle[1] = word_at(p + lead.last_start - 8);
    }
    lead.room = room;
    lead.role = role;
    lead.key_start = static_cast<uint8_t>(key.data() - p);
    lead.key_size = static_cast<uint8_t>(key.size());
    return lead;
  }

  // The slot of the lead that is the text's first `size` bytes, or the free one that it would take.
  uint8_t& slot_of(string_view text, size_t size) {
    for (size_t at = seeded_hash(text.substr(0, size), kOddMultiplier);; ++at) {
      uint8_t& slot = slots_[at % slots_.size()];
      if (!slot || (leads_[slot].size == size && leads_[slot].starts(text))) return slot;
    }
  }

  // The first matches nothing, and stands before an object's first member.
  std::vector<Lead> leads_ = std::vector<Lead>(1);
  std::array<uint8_t, 2 * kMaxLeads> slots_ = {};
};

}  // namespace logscan
