// The first step to a template, and the only one that every message takes: its tokens with a digit become one mark each.
#pragma once

#include <vector>

#include "text.h"

namespace logscan::patterns {

// A variable, until a template is written out. UTF-8 has no such byte.
constexpr char kVariable = '\xFF';

inline bool has_suffix(string_view text, string_view suffix) {
  return text.size() >= suffix.size() && text.substr(text.size() - suffix.size()) == suffix;
}

// The last statement of a script that is headed by comments, as in a slow query log, where those before it only set
// the session up. A statement ends with a line's last `;`. It is empty if there is none before any further comments.
inline string_view last_statement(const char* p, const char* end) {
  string_view last;
  for (const char *start = nullptr, *stop; p < end; p = skip_space(stop, end)) {
    stop = find_newline(p, end);
    while (is_space(stop[-1])) --stop;
    if (stop[-1] == ';') {
      last = between(start ? start : p, stop);
      start = nullptr;
    } else if (*p == '#') {
      if (!last.empty()) break;
    } else if (!start) {
      start = p;
    }
  }
  return last;
}

// A token is a run of ASCII letters, digits, `_`, `-` and `/`, with the single dots inside it and the colons between
// its digits.
class Skeleton {
 public:
  // The skeleton of the first line that is not blank, or of a script's last statement. It lasts until the next call.
  LOGSCAN_INLINE string_view of(string_view text) {
    const char* first = skip_space(text.data(), end_of(text));
    string_view said = between(first, find_newline(first, end_of(text)));
    if (starts_with(said, "# ")) {
      if (string_view statement = last_statement(first, end_of(text)); !statement.empty()) said = statement;
    }
    size_t size = load(said);
    const char* line = line_.data();
    char* out = out_.data();
    size_t copied = 0;
    for (size_t block = 0, start = 0; block * kBlock <= size; ++block) {
      const Marks& marks = marks_[block];
      size_t base = block * kBlock;
      auto last_start = [&](uint64_t starts) { return starts ? base + 63 - __builtin_clzll(starts) : start; };
      for (uint64_t ends = marks.ends; ends; ends &= ends - 1) {
        size_t end = base + __builtin_ctzll(ends), begin = last_start(marks.starts & ~ends & (ends - 1));
        if (byte(line[end - 1]) >= 'n' && names_error({line + begin, end - begin})) continue;
        if (line[begin] == '/' && line[begin + 1] == '/') begin += 2;  // a URL's
        out = copy(line + copied, begin - copied, out);
        *out++ = kVariable;
        copied = end;
      }
      start = last_start(marks.starts);
    }
    return between(out_.data(), copy(line + copied, size - copied, out));
  }

 private:
  static constexpr size_t kBlock = 4 * kLanes, kStride = 2 * kLanes;

  // A bit for each byte of a block: where any token starts, and the byte after each token that has a digit.
  struct Marks {
    uint64_t starts, ends;
  };

  // As AmazonS3Exception does, whose digit is no variable.
  static bool names_error(string_view token) { return has_suffix(token, "Exception") || has_suffix(token, "Error"); }

  // Both buffers have room to spare, so a copy may overshoot.
  LOGSCAN_INLINE static char* copy(const char* from, size_t size, char* to) {
    std::memcpy(to, from, kStride);
    for (size_t done = kStride; done < size; done += kStride) std::memcpy(to + done, from + done, kStride);
    return to + size;
  }

  // Copies the line to where zeros follow it, marks its tokens, and gives its size.
  LOGSCAN_INLINE size_t load(string_view line) {
    if (line_.size() < line.size() + 2 * kBlock) {
      line_.resize(2 * (line.size() + kBlock));
      out_.resize(line_.size());
      marks_.resize(line_.size() / kBlock);
    }
    std::memcpy(line_.data(), line.data(), line.size());
    std::memset(line_.data() + line.size(), 0, kBlock + kLanes);
    uint64_t in_token = 0, after_digit = 0, after_dot = 0, carry = 0;
    for (size_t block = 0; block * kBlock <= line.size(); ++block) {
      const char* p = line_.data() + block * kBlock;
      auto bits = [p](auto test) {
        return Vec::bits_of(test(Vec::load(p)), test(Vec::load(p + kLanes)), test(Vec::load(p + 2 * kLanes)),
                            test(Vec::load(p + 3 * kLanes)));
      };
      uint64_t digits = bits([](Vec v) { return v.within('0', '9'); });
      uint64_t joints = bits([](Vec v) { return (v == '.') | (v == ':'); });
      uint64_t others = bits([](Vec v) { return (v | ' ').within('a', 'z') | v.within('-', '/') | (v == '_'); });
      uint64_t dots = joints & others, tokens = digits | (others & ~dots);
      char next = p[kBlock];
      uint64_t next_digit = is_digit(next), next_token = next_digit | (fold(next) >= 'a' && fold(next) <= 'z') |
                                                         (next == '-') | (next == '/') | (next == '_');
      tokens |= (dots & ~(dots << 1 | after_dot) & (tokens >> 1 | next_token << 63)) |
                (joints & (digits << 1 | after_digit) & (digits >> 1 | next_digit << 63));
      // Adding a digit's bit sends a carry to the end of its token.
      auto sum = static_cast<unsigned __int128>(tokens) + digits + carry;
      marks_[block] = {tokens & ~(tokens << 1 | in_token), static_cast<uint64_t>(sum) & ~tokens};
      carry = static_cast<uint64_t>(sum >> 64);
      in_token = tokens >> 63;
      after_digit = digits >> 63;
      after_dot = dots >> 63;
    }
    return line.size();
  }

  std::vector<char> line_, out_;
  std::vector<Marks> marks_;
};

}  // namespace logscan::patterns
