// Remembers the last few events that are no candidates, unread, in case a candidate follows and wants them as context.
#pragma once

#include "formats/format.h"

namespace logscan {

class Neighbours {
 public:
  // How far an event had been read when it was turned away.
  enum class Stage {
    kLine,    // a line, which may hold several events
    kFramed,  // one event's text, in which its format has yet to find the fields
    kEvent,
  };

  struct Held {
    Stage stage;
    Event event;
    bool may_have_codes;
  };

  void set_reach(size_t before, int64_t after) {
    is_on_ = true;
    slots_.resize(before);
    after_ = after;
  }
  bool is_on() const { return is_on_; }

  // A block that `continues` another may start with the context of that one's last candidate.
  void begin_block(bool continues) {
    count_ = 0;
    has_dropped_ = false;
    owed_ = continues ? after_ : 0;
  }

  // Whether the next event is context of the last candidate.
  bool is_owed() const { return owed_ > 0; }
  void pay() { --owed_; }
  void follow_candidate() { owed_ = after_; }

  LOGSCAN_INLINE void hold_text(Stage stage, string_view text, int64_t position) {
    if (Slot* slot = next_slot()) {
      slot->texts.append(text);
      slot->stage = stage;
      slot->event.position = position;
    }
  }

  void hold_event(const Event& event, bool may_have_codes) {
    Slot* slot = next_slot();
    if (!slot) return;
    static_cast<Held&>(*slot) = {Stage::kEvent, event, may_have_codes};
    Event& copy = slot->event;
    copy.line_start = nullptr;
    if (event.is_own_text()) copy.json = {};
    std::initializer_list<string_view*> views = {&copy.line, &copy.json, &copy.time, &copy.shown};
    for (string_view* view : views) slot->texts.append(*view);
    const char* p = slot->texts.data();
    for (string_view* view : views) {
      *view = {p, view->size()};
      p += view->size();
    }
    if (event.is_own_text()) copy.json = copy.line;
  }

  // Whether events have been forgotten since it was last asked.
  bool take_gap() { return std::exchange(has_dropped_, false); }

  // Calls visit(held) for each, oldest first, and forgets them.
  template <class Visit>
  void release(Visit visit) {
    for (; count_ > 0; --count_) {
      Slot& slot = slots_[(next_ + slots_.size() - count_) % slots_.size()];
      if (slot.stage != Stage::kEvent) slot.event.line = slot.texts;
      visit(slot);
    }
  }

 private:
  static constexpr size_t kKeptBytes = 64 * 1024;

  struct Slot : Held {
    Buffer texts;
  };

  LOGSCAN_INLINE Slot* next_slot() {
    if (count_ < slots_.size()) {
      ++count_;
    } else {
      has_dropped_ = true;
      if (slots_.empty()) return nullptr;
    }
    Slot& slot = slots_[next_];
    if (++next_ == slots_.size()) next_ = 0;
    if (slot.texts.size() > kKeptBytes) slot.texts = Buffer();
    slot.texts.truncate(0);
    return &slot;
  }

  std::vector<Slot> slots_;  // a ring
  size_t next_ = 0, count_ = 0;
  int64_t after_ = 0, owed_ = 0;
  bool is_on_ = false, has_dropped_ = false;
};

// Finds the fields of one event at a time, with a reader of its own. That spares reading them for every event that
// might become context.
class Rereader final : private Sink {
 public:
  // Whether the format reads an event's text alone just as it does among the others.
  static bool can_read(const FormatSpec& spec) {
    const std::string& name = spec.reader;
    return spec.envelopes.empty() &&
           (name == "timed" || name == "layout" || name == "access" || name == "logfmt" || name == "cef");
  }

  using NewFormat = std::function<std::unique_ptr<Format>(Sink&)>;
  using Visit = std::function<void(const Event&)>;

  Rereader(const NewFormat& new_format, const Sink& wanting) : wanting_(wanting), format_(new_format(*this)) {}

  void read(string_view text, int64_t position, Visit visit) {
    position_ = position;
    visit_ = std::move(visit);
    format_->feed(text);
    format_->end_event();
    if (visit_) accept({text, text, position});
  }

 private:
  bool admits(string_view, int64_t) override { return true; }
  void count(string_view, int64_t) override {}
  void may_start_at(int64_t) override {}
  void count_misfit() override {}
  bool wants(string_view name) const override { return wanting_.wants(name); }
  void accept(const Event& event) override {
    Event placed = event;
    placed.position = position_;
    if (Visit visit = std::exchange(visit_, nullptr)) visit(placed);
  }

  const Sink& wanting_;
  std::unique_ptr<Format> format_;
  int64_t position_ = 0;
  Visit visit_;
};

}  // namespace logscan
