// Finds the level that a line of text shows.
//
// A logger writes it in the line's header, among times, numbers and names, and before the message. So the tokens are
// read from the left until they turn into prose. A word in capitals or in brackets is then the level. Any other must
// be set off as a field is, or come straight after the time.
#pragma once

#include "formats/format.h"
#include "scan/colours.h"
#include "scan/severity.h"

namespace logscan {

class LineLevel {
 public:
  // The level as the event spells it, or empty text. It lasts until the next call.
  string_view of(string_view event) {
    if (string_view level = after_date(event); !level.empty()) return level;
    string_view start = event.substr(0, kHeaderBytes), line = start.substr(0, start.find('\n'));
    bool is_coloured = line.find('\x1b') != npos;
    string_view level = in_header(is_coloured ? without_colours(line) : line);
    // The byte filter counts on a value being a piece of the event.
    if (is_coloured && line.find(level) == npos) return {};
    if (level.empty() && line.size() < start.size()) return in_second_line(line, event.substr(line.size() + 1));
    return level;
  }

 private:
  static constexpr size_t npos = string_view::npos, kHeaderBytes = 512;
  static constexpr int kMaxNames = 7, kMaxWordsInARow = 2;

  // What the header has had so far.
  struct Header {
    bool has_stamp = false;  // a time, or another token of digits
    bool has_tag = false;    // a name and a colon, after which the message usually starts
    int names = 0, words_in_a_row = 0, numbers_in_a_row = 0;
  };

  static bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
  static bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
  static bool is_letter(char c) { return is_lower(fold(c)); }
  static bool is_separator(char c) { return is_space(c) || c == ':' || c == '|' || c == ',' || c == ';'; }
  static bool is_opener(char c) { return c == '[' || c == '(' || c == '<'; }
  static bool is_closer(char c) { return c == ']' || c == ')' || c == '>'; }
  static bool is_in_capitals(string_view word) { return std::none_of(word.begin(), word.end(), is_lower); }
  static bool is_one_of(char c, string_view set) { return set.find(c) != npos; }
  static bool ends_with(string_view text, string_view end) {
    return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
  }

  // `list` has a space before and after each of its words, which are in lower case.
  static bool is_listed(string_view word, string_view list) {
    char padded[16] = {' '};
    if (word.size() + 2 > sizeof padded) return false;
    std::transform(word.begin(), word.end(), padded + 1, fold);
    padded[word.size() + 1] = ' ';
    return list.find(string_view(padded, word.size() + 2)) != npos;
  }

  static string_view first_word(string_view text) {
    text = without_leading_space(text);
    return between(text.data(), std::find_if_not(text.data(), end_of(text), is_letter));
  }

  string_view without_colours(string_view line) {
    plain_.truncate(0);
    for (const char *p = line.data(), *end = end_of(line); (p = after_colours(p, end)) < end; ++p) plain_.push_back(*p);
    return plain_;
  }

  // A shortcut for the commonest header: a time in digits, and then a level in capitals and a space.
  static string_view after_date(string_view event) {
    const char *p = event.data(), *end = p + std::min(event.size(), size_t{48});
    if (p == end || !is_digit(*p)) return {};
    // From `+` to `:` are the digits and what is written between them.
    for (int letters = 0; p < end; ++p) {
      if ((*p >= '+' && *p <= ':') || *p == ' ') continue;
      if (!((*p == 'T' || *p == 'Z') && is_digit(p[-1]) && ++letters <= 2)) break;
    }
    const char* start = p;
    while (p < end && is_upper(*p)) ++p;
    if (p == start || p == end || *p != ' ' || start[-1] != ' ') return {};
    string_view token = between(start, p);
    return token == "INFO" || token == "DEBUG" || token == "WARN" || token == "ERROR" || token == "WARNING" ? token : "";
  }

  static string_view in_header(string_view line) {
    Header header;
    const char *p = line.data(), *end = end_of(line);
    while ((p = std::find_if_not(p, end, [](char c) { return is_separator(c); })) < end && *p != '"') {
      const char* start = p;
      if (is_opener(*p) || *p == '{') {
        if (opens_object(between(p, end))) return {};
        const char* close = closer_of(p, end);
        if (string_view level = in_brackets(*p, between(p + 1, close), header); !level.empty()) return level;
        if (close - p > 1 && std::any_of(p, close, is_digit)) header.has_stamp = true;
        header.words_in_a_row = header.numbers_in_a_row = 0;
        p = next_or_end(close, end);
        if (p < end && *p == ':' && header.names) header.has_tag = true;
        continue;
      }
      p = std::find_if(p, end, [](char c) { return is_separator(c) || is_opener(c); });
      string_view before = between(line.data(), start), token = between(start, p), after = between(p, end);
      if (string_view label = error_label(before, between(start, end), header); !label.empty()) return label;
      if (string_view level = in_token(before, token, after, header); !level.empty()) return level;
      if (!pass(token, after, header)) return {};
    }
    return {};
  }

  static const char* closer_of(const char* p, const char* end) {
    char opener = *p, closer = opener == '(' ? ')' : static_cast<char>(opener + 2);
    for (int depth = 0; p < end; ++p) {
      if (*p == opener) ++depth;
      if (*p == closer && --depth == 0) break;
    }
    return p;
  }

  // Whether what follows a token ends it as a column, where one space would only end a word.
  static bool ends_column(string_view after) {
    return starts_with(after, "\t") || starts_with(after, "|") || starts_with(after, "  ") ||
           starts_with(after, " - ") || starts_with(after, " |") || starts_with(after, " \t");
  }

  // Adds a token to the header. Returns false if it shows that the message has begun.
  static bool pass(string_view token, string_view after, Header& header) {
    bool is_number = std::all_of(token.begin(), token.end(), [](char c) { return is_digit(c); });
    header.numbers_in_a_row = is_number && starts_with(after, " ") ? header.numbers_in_a_row + 1 : 0;
    bool is_word = std::all_of(token.begin(), token.end(), [](char c) { return is_letter(c); });
    if (!is_word) {
      header.words_in_a_row = 0;
      if (is_stamp(token)) {
        header.has_stamp |= std::any_of(token.begin(), token.end(), is_digit);
        return true;
      }
    } else if (is_word_of_time(token, header)) {
      return true;
    }
    if (starts_with(after, ":")) {
      if (is_word && header.words_in_a_row && is_of_sentences(token)) return false;
      if (is_word && is_listed(token, " status state result outcome response code type reason ")) return false;
      header.has_tag |= starts_with(after, ": ");
      header.words_in_a_row = 0;
      if (!is_word && !starts_with(after, ": ")) return true;  // the name goes on, as in `host:port`
    } else if (is_word && starts_with(after, " ") && !ends_column(after) && !starts_with(after, " [")) {
      if (is_of_sentences(token)) return false;
      header.words_in_a_row += weight_of(token, header);
      if (header.words_in_a_row > kMaxWordsInARow && !(header.names == 0 && starts_with_tag(after))) return false;
    } else {
      header.words_in_a_row = 0;
    }
    return ++header.names <= kMaxNames;
  }

  // How many words in a row this one counts as.
  static int weight_of(string_view word, const Header& header) {
    if (!std::all_of(word.begin() + 1, word.end(), is_lower)) return 0;  // in capitals or camel case, it is a name
    if (header.has_tag) return kMaxWordsInARow + 1;
    // `Scheduler` or `billing` is a logger if it stands alone, and otherwise starts a sentence.
    return is_upper(word[0]) || ends_with(word, "ing") ? kMaxWordsInARow : 1;
  }

  // Whether a token is digits and punctuation, with at most the letters of a time such as `2026-03-04T10`.
  static bool is_stamp(string_view token) {
    if (is_letter(token[0]) || byte(token[0]) >= 0x80) return false;
    return std::count_if(token.begin(), token.end(), is_letter) <= (is_digit(token[0]) ? 4 : 0);
  }

  static bool is_word_of_time(string_view word, const Header& header) {
    if (word.size() < 2) return false;
    if (is_in_capitals(word)) {
      bool is_zone = word.size() <= 4 && (word.back() == 'T' || word == "UTC" || word == "MSK");
      return word == "AM" || word == "PM" || (is_zone && header.has_stamp && !header.names && !is_of_sentences(word));
    }
    return is_upper(word[0]) &&
           is_listed(word,
                     " jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun january february "
                     "march april june july august september october november december monday tuesday wednesday "
                     "thursday friday saturday sunday ");
  }

  // Whether a word is more likely in a message than the name of a host, a thread or a logger.
  static bool is_of_sentences(string_view word) {
    if (word.size() > 4 && ends_with(word, "ed")) return true;
    return is_listed(word,
                     " a an the no not any is are was has had got to of on in at as by for from with and or if this "
                     "set saw sent found status state result code level get put post head http sql ");
  }

  // Whether syslog's `app[pid]:` or `app:` comes next.
  static bool starts_with_tag(string_view text) {
    text = without_leading_space(text);
    string_view tag = text.substr(0, text.find(' '));
    return ends_with(tag, ":") && is_lower(tag[0]) && !level_word(tag.substr(0, tag.size() - 1));
  }

  static string_view in_brackets(char opener, string_view inside, const Header& header) {
    inside = trimmed(inside);
    if (inside.empty()) return {};
    bool is_aside = opener == '(' || opener == '{';
    if (const LevelWord* word = level_word(inside)) {
      // MySQL's levels, after its thread's number.
      if (inside == "Note" || inside == "System") return header.has_stamp && !is_aside ? inside : "";
      if (word->is_everyday && word->text == "system") return {};
      return is_in_capitals(inside) || !(is_aside || word->is_everyday || header.words_in_a_row) ? inside : "";
    }
    if (opener != '[') return {};
    // `[E]`, and Tornado's `[E 260304 10:00:00 web:12]`.
    bool is_before_time = inside.size() > 3 && inside[1] == ' ' && is_digit(inside[2]) && inside.find(':') != npos;
    if ((inside.size() == 1 || is_before_time) && is_one_of(inside[0], "DIWEF") && !header.words_in_a_row) {
      return inside.substr(0, 1);
    }
    auto is_gap = [](char c) { return is_separator(c) || c == '/' || is_opener(c) || is_closer(c); };
    for (const char *p = inside.data(), *end = end_of(inside); (p = std::find_if_not(p, end, is_gap)) < end;) {
      string_view part = between(p, std::find_if(p, end, is_gap));
      p = end_of(part);
      const LevelWord* word = level_word(part);
      if (!word || word->is_everyday) continue;
      // Apache's `[core:error]`.
      bool is_after_module = p == end && part.data()[-1] == ':' && inside.find(' ') == npos && header.has_stamp &&
                             !header.names && std::count(inside.begin(), inside.end(), ':') == 1;
      if (is_in_capitals(part) || is_after_module) return part;
    }
    return {};
  }

  // The label that the text starts with, as in `PHP Parse error:`, or Go's `fatal error:`.
  static string_view error_label(string_view before, string_view text, const Header& header) {
    if (header.words_in_a_row) return {};
    bool is_php = ends_with(before, "PHP ");
    for (const LevelWord& label : kErrorLabels) {
      size_t size = label.text.size();
      if (text.size() <= size || text[size] != ':' || !equal_folded(text.substr(0, size), label.text)) continue;
      if (is_php || !label.is_everyday) return text.substr(0, size);
    }
    return {};
  }

  static string_view in_token(string_view before, string_view token, string_view after, const Header& header) {
    if (std::none_of(token.begin(), token.end(), [](char c) { return is_letter(c); })) return {};
    if (const LevelWord* word = level_word(token)) return is_level(*word, before, token, after, header) ? token : "";
    if (is_upper(token[0]) && starts_with_letter(token, after, header)) return token.substr(0, 1);
    if (std::all_of(token.begin(), token.end(), is_letter)) return {};
    // Monolog's `app.ERROR:`, and syslog's `daemon.err`.
    if (size_t dot = token.rfind('.'); dot != npos && dot > 0) {
      string_view level = token.substr(dot + 1);
      const LevelWord* word = level_word(level);
      if (!word || word->is_everyday) return {};
      if (is_in_capitals(level) && starts_with(after, ": ")) return level;
      if (starts_with(after, " ") && header.has_stamp && is_facility(token.substr(0, dot))) return level;
      return {};
    }
    // `*ERROR*`, `|-WARN`, `ERR!`, `=ERROR REPORT`, `INFO/Worker` and `10:00:00,120-INFO-main`.
    const char* first = std::find_if(token.data(), end_of(token), is_letter);
    string_view lead = between(token.data(), first), level = first_word(between(first, end_of(token)));
    string_view rest = between(end_of(level), end_of(token));
    const LevelWord* word = level_word(level);
    if (!word || word->is_everyday || !is_in_capitals(level)) return {};
    if (lead.empty()) return is_one_of(rest[0], "!/]>") || rest == "-" ? level : "";
    return is_one_of(lead.back(), "*-=") && (rest.empty() || is_one_of(rest[0], "*-=")) ? level : "";
  }

  static bool is_facility(string_view name) {
    if (name.size() == 6 && starts_with(name, "local")) return is_digit(name[5]);
    return is_listed(name, " kern user mail daemon auth syslog lpr news uucp cron authpriv ftp ");
  }

  // Whether a level's word stands as a level does.
  static bool is_level(const LevelWord& word, string_view before, string_view token, string_view after,
                       const Header& header) {
    bool has_colon = starts_with(after, ": ") || after == ":";
    bool is_first = !header.names;
    if (is_in_capitals(token)) {
      if (word.text == "system" || word.text == "note") return false;
      if (word.text == "log") return has_colon;  // PostgreSQL's
      bool is_in_sentence = header.words_in_a_row && (trimmed(after).empty() || links_sentence(after));
      if (!word.is_everyday) return !is_in_sentence;
      // As an outcome, such a word comes after other words, or last.
      if (header.words_in_a_row || header.has_tag || trimmed(after).empty()) return false;
      return !starts_with(after, ":") || is_first;
    }
    // .NET's console writes `fail: Category[0]`.
    if (word.is_everyday) return token == "fail" && has_colon && is_first;
    if (header.words_in_a_row || ends_with(before, "::")) return false;
    if (has_colon || ends_column(after)) return true;
    if (starts_with(after, ",") || starts_with(after, ";"))
      return is_first && header.has_stamp && after.size() > 1 && after[1] != ' ';
    if (!is_first || !starts_with(after, " ")) return false;
    string_view next = first_word(after);
    if (next.empty()) return header.has_stamp;
    if (is_upper(next[0])) return is_lower(token[0]) || header.has_stamp;
    if (!header.has_stamp || links_sentence(after)) return false;
    if (word.text == "info" || word.text == "warn" || word.text == "debug") return true;
    return is_lower(token[0]) && !ends_with(next, "ing");  // not `error connecting to`
  }

  // Whether the text goes on with a sentence that the word before began, as in `error in` or `debug mode`.
  static bool links_sentence(string_view after) {
    string_view next = first_word(after), rest = between(end_of(next), end_of(after));
    if (next.empty() || is_upper(next[0]) || ends_column(after) || !(rest.empty() || is_space(rest[0]))) return false;
    return is_listed(next,
                     " in on of at for from while when with during about is was has occurred found code rate count "
                     "level mode log logs logging message response id ");
  }

  // Whether the token's first letter is the level.
  static bool starts_with_letter(string_view token, string_view after, const Header& header) {
    char letter = token[0];
    string_view rest = token.substr(1);
    // glog's `E0304 10:00:00.123456`, which may have a year.
    if ((rest.size() == 4 || rest.size() == 8) && std::all_of(rest.begin(), rest.end(), is_digit)) {
      return is_one_of(letter, "IWEF") && after.size() > 3 && after[0] == ' ' && is_digit(after[1]) && after[3] == ':';
    }
    if (header.names || !is_one_of(letter, "VDIWEFA")) return false;
    // Android's `E/Tag( 123):`, and Telegraf's `E!`.
    if (starts_with(rest, "/")) return rest.size() > 2 && (starts_with(after, ": ") || after.find("): ") < 40);
    if (rest == "!") return header.has_stamp;
    bool has_step = letter == 'D' && rest.size() == 1 && is_digit(rest[0]);
    if (!(rest.empty() || has_step) || !header.has_stamp || !starts_with(after, " ")) return false;
    // Android's letter comes after two ids. MongoDB's is before a component in capitals, or a dash.
    if (header.numbers_in_a_row >= 2 && after.find(':') != npos) return true;
    string_view next = without_leading_space(after);
    next = next.substr(0, next.find(' '));
    return letter != 'A' && !next.empty() && (is_in_capitals(next) || next[0] == '[' || next.back() == ':');
  }

  // java.util.logging writes the time, the class and the method, and then `SEVERE: message` below.
  static string_view in_second_line(string_view first, string_view second) {
    string_view level = first_word(second.substr(0, 16));
    const LevelWord* word = level_word(level);
    if (!word || level.data() != second.data() || !is_in_capitals(level)) return {};
    if (!starts_with(second.substr(level.size()), ":")) return {};
    first = trimmed(first);
    string_view before_method = first.substr(0, first.rfind(' '));
    string_view source = before_method.substr(before_method.rfind(' ') + 1);
    bool has_class = !source.empty() && is_letter(source[0]) && source.find('.') != npos;
    bool has_half_day = source == "AM" || source == "PM" || ends_with(before_method, "M " + std::string(source));
    return has_class || has_half_day ? level : "";
  }

  Buffer plain_;
};

}  // namespace logscan
