// Colour codes and runs of NULs, which only `__line__` keeps.
#pragma once

#include <deque>

#include "text.h"

namespace logscan {

// The size of what a terminal would obey at p, or 0. Where JSON has escaped it, only colours count.
inline size_t terminal_code_size(const char* p, const char* end) {
  bool is_escaped = unicode_escape(p, end) == 0x1B;
  if (!is_escaped && *p != '\x1B') return 0;
  const char* at = p + (is_escaped ? 6 : 1);
  if (!is_escaped && end - at >= 2 && at[0] == '(' && at[1] == 'B') return 3;  // part of the reset that `tput` writes
  if (at == end || *at != '[') return 0;
  ++at;
  while (at < end && *at >= '0' && *at <= '?') ++at;
  if (at == end) return 0;
  bool is_final = is_escaped ? *at == 'm' : fold(*at) >= 'a' && fold(*at) <= 'z';
  return is_final ? at + 1 - p : 0;
}

inline const char* skip_nuls(const char* p, const char* end) {
  while (p < end && *p == '\0') ++p;
  return p;
}

// The first code or run of NULs from p on, or empty text. One NUL inside a line is no run.
inline string_view next_code(string_view text, const char* p) {
  auto may_start = [](auto load, const char* at) {
    return (load(at) == '\x1B') | (load(at) == '\0') | ((load(at) == '\\') & (load(at + 1) == 'u'));
  };
  const char* end = end_of(text);
  for (; p < end; ++p) {
    p = find_far(p, end - 1, may_start);
    if (*p == '\0') {
      const char* after = skip_nuls(p, end);
      if (after - p > 1 || p == text.data() || p[-1] == '\n' || after == end || *after == '\n')
        return between(p, after);
    } else if (size_t size = terminal_code_size(p, end)) {
      const char* first = p;
      while (*p == '\\' && first > text.data() && first[-1] == '\\') --first;
      if ((p - first) % 2 == 0) return {p, size};
    }
  }
  return {};
}

// A search test for the `b[` in `\u001b[`, which is rarer than a backslash. It reads one byte ahead.
constexpr auto may_end_escaped_esc = [](auto load, const char* at) {
  return ((load(at) | '\x20') == 'b') & (load(at + 1) == '[');
};

// Whether the text is printable ASCII with no `\u`, and so has no codes and needs no repair. A short one may be too.
LOGSCAN_INLINE bool is_surely_plain(string_view text) {
  if (text.size() <= kLanes) return false;
  auto odd_lanes = [](const char* at) {
    Vec bytes = Vec::load(at), next = Vec::load(at + 1);
    return (bytes.within(' ', '~') == 0) | ((bytes == '\\') & (next == 'u'));
  };
  const char* last = end_of(text) - kLanes - 1;
  Vec odd = odd_lanes(last);
  for (const char* p = text.data(); p < last; p += kLanes) odd = odd | odd_lanes(p);
  return !odd.bits() && text.back() >= ' ' && text.back() <= '~';
}

inline bool has_codes(string_view text) { return !next_code(text, text.data()).empty(); }

// The text without them, in `out`.
inline string_view without_codes(string_view text, Buffer& out) {
  out.truncate(0);
  const char *p = text.data(), *end = end_of(text);
  for (string_view code; !(code = next_code(text, p)).empty();) {
    out.append(between(p, code.data()));
    p = end_of(code);
    // The bytes on either side of a code must not join into a character that the log never had.
    if (p < end && (byte(*p) & 0xC0) == 0x80) {
      out.push_back('\xFF');
      ++p;
    }
    while ((p == end || *p == '\n') && out.size() && out.back() == '\r') out.truncate(out.size() - 1);
  }
  return out.append(between(p, end));
}

// The lines that a format was given without their codes, until the events that they are in get them back.
class CodedLines {
 public:
  void add(int64_t position, string_view plain, string_view coded) {
    lines_.push_back({position, std::string(plain), std::string(coded)});
  }
  void clear() { lines_.clear(); }

  // Whether the event at this position may have one. Events must come in order.
  LOGSCAN_INLINE bool may_be_in(int64_t position) {
    while (!lines_.empty() && lines_.front().position < position) lines_.pop_front();
    return !lines_.empty();
  }

  // The event's text as the log had it, or empty text if that is no different.
  string_view restore(string_view event, int64_t position) {
    restored_.truncate(0);
    size_t waiting = lines_.size();
    for (const char *p = event.data(), *end = end_of(event); p < end;) {
      string_view line = between(p, find_newline(p, end));
      bool is_next = !lines_.empty() && lines_.front().plain == line;
      if (is_next && (p != event.data() || lines_.front().position == position)) {
        restored_.append(lines_.front().coded);
        lines_.pop_front();
      } else {
        restored_.append(line);
      }
      if (end_of(line) < end) restored_.push_back('\n');
      p = next_or_end(end_of(line), end);
    }
    return lines_.size() == waiting ? string_view() : restored_;
  }

 private:
  struct Line {
    int64_t position;
    std::string plain, coded;
  };

  std::deque<Line> lines_;
  Buffer restored_;
};

}  // namespace logscan
