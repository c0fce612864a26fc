// Runs a regular expression on a line, and finds the groups that RE2 would: those of the first match by priority.
//
// Backtracking is quickest for log lines, which leave few choices open. It gets a budget of steps that is linear in the
// line. If that runs out, all the choices are followed together instead (Pike's method), which is linear for any
// pattern. Both try choices in the same order, so they agree.
#pragma once

#include <optional>

#include "formats/known_starts.h"

namespace logscan {

// Whether an assertion, such as ^, holds at p.
LOGSCAN_INLINE bool holds(const RegexProgram::Instruction& assertion, string_view text, const char* p) {
  if (assertion.op != Op::kBoundary) return p == (assertion.op == Op::kStart ? text.data() : end_of(text));
  auto is_word = [](char c) { return is_digit(c) || c == '_' || (fold(c) >= 'a' && fold(c) <= 'z'); };
  bool is_boundary = (p > text.data() && is_word(p[-1])) != (p < end_of(text) && is_word(*p));
  return is_boundary == (assertion.a == 1);
}

class Backtracker {
 public:
  // It fills only the slots of the wanted groups. The program must outlive it.
  Backtracker(const RegexProgram& program, const std::vector<bool>& wanted)
      : steps_(program.instructions().size()), slots_(program.slots()) {
    for (size_t at = 0; at < steps_.size(); ++at) prepare(program, at, wanted);
    for (size_t slot = 0; slot < slots_; slot += 2) {
      if (wanted.at(slot / 2)) wanted_starts_.push_back(static_cast<int>(slot));
    }
  }

  // Whether the text matches, or nothing if the budget ran out first.
  // With kMeasures, it sets `reach` to an offset after which no byte mattered.
  template <bool kMeasures = false>
  std::optional<bool> match(string_view text, Slots& slots, size_t* reach = nullptr) {
    const Step* at = steps_.data();
    const char *p = text.data(), *end = end_of(text);
    int64_t budget = kStepsPerByte * static_cast<int64_t>(text.size() + steps_.size());
    Save *save = saves_.get(), *last_save = save + kMaxDepth - Step::kMaxSaves;
    Choice *choice = choices_.get(), *last_choice = choice + kMaxDepth;
    while (--budget > 0) {
      if (kMeasures) *reach = std::max(*reach, static_cast<size_t>(p - text.data() + at->bytes));
      if (end - p >= at->bytes && at->fits(word_at(p, end))) {
        if (at->saves) {
          if (save >= last_save) return {};
          for (int i = 0; i < Step::kMaxSaves; ++i) save[i] = {at->slots[i], p + at->offsets[i]};
          save += at->saves;
        }
        p += at->bytes;
        const Step& step = *std::exchange(at, at->next);
        if (step.op == Op::kMany) {
          const char* start = p;
          p = step.set->skip(p, end);
          budget -= p - start;
          if (p > start && step.may_give_back) {
            if (choice == last_choice) return {};
            *choice++ = {at, p, step.needs_one ? step.set->take(start, end) : start, save};
          }
          if (p > start || !step.needs_one) continue;
        } else if (step.op == Op::kSplit) {
          if (!at->is_viable(p, end)) {
            at = step.other;
          } else if (step.other->is_viable(p, end)) {
            if (choice == last_choice) return {};
            *choice++ = {step.other, p, nullptr, save};
          }
          continue;
        } else if (step.op == Op::kJump) {
          continue;
        } else if (step.op == Op::kOne) {
          if ((p = step.set->take(p, end))) continue;
        } else if (step.op == Op::kFew) {
          for (; p && !at->is_viable(p, end); --budget) p = step.set->take(p, end);
          if (kMeasures && !p) *reach = text.size();
          if (const char* next = p ? step.set->take(p, end) : nullptr) {
            if (choice == last_choice) return {};
            *choice++ = {step.other, next, nullptr, save};
          }
          if (p) continue;
        } else if (step.op == Op::kMatch) {
          slots.resize(slots_);
          for (int slot : wanted_starts_) slots[slot] = slots[slot + 1] = -1;
          for (const Save* each = saves_.get(); each < save; ++each) slots[each->slot] = each->p - text.data();
          return true;
        } else if (holds(*step.last, text, p)) {
          continue;
        }
      }
      while (choice > choices_.get() && choice[-1].run_start && !shorten(choice[-1], end)) --choice;
      if (choice == choices_.get()) return false;
      std::tie(at, p, save) = std::tie(choice[-1].at, choice[-1].p, choice[-1].save);
      if (!choice[-1].run_start) --choice;
    }
    return {};
  }

 private:
  using Instruction = RegexProgram::Instruction;
  static constexpr int64_t kStepsPerByte = 32;
  static constexpr size_t kMaxDepth = 2048;

  // The instructions from one on, done at once: first saves, forward jumps and up to eight certain bytes or digits,
  // which are tested as one word; and then one more instruction.
  struct Step {
    static constexpr int kMaxBytes = 8, kMaxSaves = 2;
    uint64_t expected = 0, digit_carries = 0, mask = 0;
    int bytes = 0, saves = 0;
    Op op = Op::kJump;
    bool needs_one = false, may_give_back = false;  // of a run
    const CharacterSet* set = nullptr;
    const Step *next = nullptr, *other = nullptr;
    const Instruction* last = nullptr;
    int slots[kMaxSaves] = {}, offsets[kMaxSaves] = {};
    NextBytes viable;

    // A digit differs from '0' by 0 to 9, which stays below 16 when 6 is added.
    LOGSCAN_INLINE bool fits(uint64_t word) const {
      uint64_t difference = word ^ expected;
      return !((difference | (difference + digit_carries)) & mask);
    }
    LOGSCAN_INLINE bool is_viable(const char* p, const char* end) const {
      return viable[p == end ? kTextEnd : byte(*p)];
    }

    // Adds a character to the word, if it is one that a word can test and there is room.
    bool add(const CharacterSet& character) {
      int only = character.only_byte();
      if (bytes == kMaxBytes || (only < 0 && !character.is_digits())) return false;
      int shift = 8 * bytes++;
      expected |= static_cast<uint64_t>(only < 0 ? '0' : only) << shift;
      digit_carries |= static_cast<uint64_t>(only < 0 ? 6 : 0) << shift;
      mask |= static_cast<uint64_t>(only < 0 ? 0xF0 : 0xFF) << shift;
      return true;
    }
  };

  struct Save {
    int slot;
    const char* p;
  };

  // Where to go on if what was tried fails. A run that could be shorter stays a choice until it cannot.
  struct Choice {
    const Step* at;
    const char *p, *run_start;
    Save* save;
  };

  void prepare(const RegexProgram& program, size_t number, const std::vector<bool>& wanted) {
    const Instruction *first = program.instructions().data(), *at = first + number;
    auto step_at = [&](const Instruction* instruction) { return steps_.data() + (instruction - first); };
    Step& step = steps_[number];
    step.viable = at->viable;
    while (true) {
      if (at->op == Op::kSave && wanted.at(at->a / 2)) {
        step.next = step_at(at);
        if (step.saves == Step::kMaxSaves) return;
        step.slots[step.saves] = at->a;
        step.offsets[step.saves++] = step.bytes;
      } else if (at->op == Op::kJump && at->a > 0) {
        at += at->a - 1;
      } else if (at->op != Op::kSave && !(at->op == Op::kOne && step.add(program.set_of(*at)))) {
        break;
      }
      ++at;
    }
    step.needs_one = at->op == Op::kOne && at[1].op == Op::kMany && at[1].a == at->a;
    if (step.needs_one) ++at;
    step.last = at;
    step.op = at->op;
    step.may_give_back = at->may_give_back;
    if (at->op <= Op::kFew) step.set = &program.set_of(*at);
    step.next = step_at(at + (at->op == Op::kSplit || at->op == Op::kJump ? at->a : 1));
    step.other = step_at(at + (at->op == Op::kSplit ? at->b : 0));
  }

  LOGSCAN_INLINE static uint64_t word_at(const char* p, const char* end) {
    uint64_t word = 0;
    if (end - p >= Step::kMaxBytes) {
      std::memcpy(&word, p, sizeof word);
      return word;
    }
    for (int i = 0; p + i < end; ++i) word |= uint64_t{byte(p[i])} << 8 * i;
    return word;
  }

  // Whether p is in the middle of a character. One starts at `start`.
  static bool is_inside_character(const char* start, const char* p, const char* end) {
    const char* lead = p;
    while (lead > start && p - lead < 3 && (byte(*lead) & 0xC0) == 0x80) --lead;
    return lead < p && lead + utf8_sequence(lead, end).size > p;
  }

  // Gives back a run's characters up to one that could start what follows. That costs no more than taking them did.
  static bool shorten(Choice& run, const char* end) {
    while (run.p > run.run_start) {
      if (run.at->viable[byte(*--run.p)] && !is_inside_character(run.run_start, run.p, end)) return true;
    }
    return false;
  }

  std::vector<Step> steps_;  // one from each instruction
  size_t slots_;
  std::vector<int> wanted_starts_;
  std::unique_ptr<Save[]> saves_{new Save[kMaxDepth]};  // those on the way that is being tried, in order
  std::unique_ptr<Choice[]> choices_{new Choice[kMaxDepth]};
};

class PikeMatcher {
 public:
  bool match(const RegexProgram& program, string_view text, Slots& slots) {
    const std::vector<Instruction>& instructions = program.instructions();
    reached_at_.assign(instructions.size(), -1);
    own_.assign(program.slots(), -1);
    next_.clear();
    add_threads(program, 0, text, 0);
    bool has_matched = false;
    for (size_t offset = 0; !next_.instructions.empty();) {
      std::swap(current_, next_);
      next_.clear();
      bool is_at_end = offset == text.size();
      Character character = is_at_end ? Character{0, 0} : character_at(text.data() + offset, end_of(text));
      offset += character.size;
      for (size_t thread = 0; thread < current_.instructions.size(); ++thread) {
        int at = current_.instructions[thread];
        const Instruction& instruction = instructions[at];
        auto saved = current_.slots.begin() + static_cast<ptrdiff_t>(thread * own_.size());
        if (instruction.op == Op::kMatch) {
          slots.assign(saved, saved + static_cast<ptrdiff_t>(own_.size()));
          has_matched = true;
          break;  // The threads after this one have less priority.
        }
        if (is_at_end || !program.set_of(instruction).has(character.code)) continue;
        std::copy_n(saved, own_.size(), own_.begin());
        add_threads(program, instruction.op == Op::kOne ? at + 1 : at, text, static_cast<int64_t>(offset));
      }
    }
    return has_matched;
  }

 private:
  using Instruction = RegexProgram::Instruction;

  // The instructions that wait for a character, by priority, and the slots of each.
  struct Threads {
    std::vector<int> instructions;
    Slots slots;
    void clear() {
      instructions.clear();
      slots.clear();
    }
  };

  struct Task {
    enum Kind { kVisit, kAddThread, kRestoreSlot } kind;
    int number;  // of the instruction, or of the slot
    int64_t saved = 0;
  };

  // Adds a thread for each instruction that can be reached from `first` without taking a character.
  void add_threads(const RegexProgram& program, int first, string_view text, int64_t offset) {
    const char* p = text.data() + offset;
    for (tasks_.push_back({Task::kVisit, first}); !tasks_.empty();) {
      Task task = tasks_.back();
      tasks_.pop_back();
      if (task.kind == Task::kRestoreSlot) {
        own_[task.number] = task.saved;
      } else if (task.kind == Task::kAddThread) {
        next_.instructions.push_back(task.number);
        next_.slots.insert(next_.slots.end(), own_.begin(), own_.end());
      } else if (std::exchange(reached_at_[task.number], offset) != offset) {
        const Instruction& instruction = program.instructions()[task.number];
        if (instruction.viable[p == end_of(text) ? kTextEnd : byte(*p)]) visit(instruction, task.number, text, p);
      }
    }
  }

  // The last task that is added is done first.
  void visit(const Instruction& instruction, int at, string_view text, const char* p) {
    Task wait{Task::kAddThread, at}, go_on{Task::kVisit, at + 1};
    switch (instruction.op) {
      case Op::kOne:
      case Op::kMatch:
        tasks_.push_back(wait);
        break;
      case Op::kMany:
        tasks_.insert(tasks_.end(), {go_on, wait});
        break;
      case Op::kFew:
        tasks_.insert(tasks_.end(), {wait, go_on});
        break;
      case Op::kSplit:
        tasks_.insert(tasks_.end(), {{Task::kVisit, at + instruction.b}, {Task::kVisit, at + instruction.a}});
        break;
      case Op::kJump:
        tasks_.push_back({Task::kVisit, at + instruction.a});
        break;
      case Op::kSave:
        tasks_.insert(tasks_.end(), {{Task::kRestoreSlot, instruction.a, own_[instruction.a]}, go_on});
        own_[instruction.a] = p - text.data();
        break;
      default:
        if (holds(instruction, text, p)) tasks_.push_back(go_on);
    }
  }

  Threads current_, next_;
  Slots own_;                        // of the thread that is being followed
  std::vector<int64_t> reached_at_;  // for each instruction, the last offset at which a thread came to it
  std::vector<Task> tasks_;
};

// One thread's matcher. The slots of groups that are not wanted mean nothing, and the program must outlive it.
class Matcher {
 public:
  Matcher(const RegexProgram& program, const std::vector<bool>& wanted)
      : program_(program), backtracker_(program, wanted), known_(program) {}

  LOGSCAN_INLINE bool match(string_view text, Slots& slots) {
    std::optional<bool> answer = known_.is_worthwhile() ? by_start(text, slots) : backtracker_.match(text, slots);
    return answer ? *answer : pike_.match(program_, text, slots);
  }

 private:
  std::optional<bool> by_start(string_view text, Slots& slots) {
    if (const KnownStarts::Outcome* known = known_.find(text)) {
      if (known->matches) slots = known->slots;
      return known->matches;
    }
    size_t reach = 0;
    std::optional<bool> answer = backtracker_.match<true>(text, slots, &reach);
    if (answer) known_.add(text, reach + 1, *answer, slots);
    return answer;
  }

  const RegexProgram& program_;
  Backtracker backtracker_;
  KnownStarts known_;
  PikeMatcher pike_;
};

}  // namespace logscan
