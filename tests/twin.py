"""The kernel's rules, written slowly and plainly. It works on whole byte strings and has no shortcuts."""

import itertools
import re

SPACE = b" \t\r\n"
STRING = re.compile(rb'"((?:[^"\\]|\\.)*)"', re.DOTALL)
BARE = re.compile(rb"[^,}\] \t\r\n]+")
ESCAPE = re.compile(
    r'\\u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})|\\u([0-9a-fA-F]{4})|\\(["\\/bfnrt])'
)
CODE = re.compile(rb"\x1b\[[0-?]*[A-Za-z]|\x1b\(B|(?<!\\)((?:\\\\)*)\\u001[bB]\[[0-?]*m|\0{2,}|\A\0|\0\Z")
LITERAL = re.compile(rb"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def events(data, max_bytes):
    """Each event's position and bytes, and the positions of those that are too long."""
    found, too_long, position = [], [], 0
    for line in data.split(b"\n"):
        event = line.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r")
        if len(line) > max_bytes:
            too_long.append(position)
        elif CODE.search(event):
            found += coded_events(position, event)
        elif event.strip(SPACE):
            found += back_to_back(position, event) if re.search(rb"\}[{ ]", event) else [(position, event)]
        position += len(line) + 1
    return found, too_long


class Plain(bytes):
    """An event with no codes. `logged` is its line as the log had it."""


def coded_events(position, line):
    """The events of a line with colour codes or NULs, in which a hole may have ended one line and begun another."""
    opening = line.lstrip(b"\0")[:2]
    holes = [hole.end() for hole in re.finditer(rb"(?<=[^\0])\0{8,}", line) if line[hole.end() :][:2] == opening]
    found = []
    for start, end in itertools.pairwise([0, *holes, len(line)]):
        plain = CODE.sub(lambda code: code[1] or b"", line[start:end]).rstrip(b"\r")
        events = back_to_back(position + start, plain) if plain.strip(SPACE) else []
        if len(events) == 1:
            events = [(position + start, Plain(plain))]
            events[0][1].logged = line[start:end]
        found += events
    return found


def back_to_back(position, line):
    first = line.lstrip(SPACE)
    whole = members(first) is not None and value_at_start(first)
    rest = first[len(whole) :].lstrip(SPACE) if whole else b""
    if members(rest) is None:
        return [(position, line)]
    end = len(line) - len(first) + len(whole)
    return [(position, line[:end]), *back_to_back(position + len(line) - len(rest), rest)]


def repaired(raw):
    return raw.decode(errors="replace")


def unescaped(raw):
    def character(match):
        high, low, unit, short = match.groups()
        if high:
            return bytes.fromhex(high + low).decode("utf-16-be")
        if unit:
            return bytes.fromhex(unit).decode("utf-16-be", errors="replace")
        return {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}.get(short, short)

    return ESCAPE.sub(character, repaired(raw))


def value_at_start(text):
    """The bytes of the value that `text` starts with, or None if it does not end."""
    if text.startswith(b'"'):
        return (match := STRING.match(text)) and match[0]
    if not text.startswith((b"{", b"[")):
        match = BARE.match(text)
        return match[0] if match and match.end() < len(text) else None
    depth = position = 0
    while position < len(text):
        if text[position] == ord('"'):
            if not (match := STRING.match(text, position)):
                return None
            position = match.end()
            continue
        depth += (text[position] in b"{[") - (text[position] in b"}]")
        position += 1
        if depth == 0:
            return text[:position]
    return None


def members(text):
    """Each key, its value's bytes (None if cut), and the text from the value on. None if `text` is no object."""
    if re.match(rb"\{[ \t\r\n]*\}", text):
        return []
    found, lead = [], b"{"
    while text.startswith(lead) and (key := STRING.match(text := text[1:].lstrip(SPACE))):
        text = text[key.end() :].lstrip(SPACE)
        if not text.startswith(b":"):
            break
        text = text[1:].lstrip(SPACE)
        value = value_at_start(text)
        found.append((unescaped(key[1]), value, text))
        if value is None:
            break
        text, lead = text[len(value) :].lstrip(SPACE), b","
    return found or None


def text_of(value):
    return None if value == b"null" else unescaped(value[1:-1]) if value.startswith(b'"') else repaired(value)


def pattern_of(text, exact, is_athena=False):
    pattern = re.escape(text).replace("_", "[_-]" if is_athena else "_")
    return pattern if exact else f"(?ai:{pattern})"


def matches(text, name):
    """Every value that the name could mean, in the order of the event, with whether its spelling was exact."""
    taken = set()
    for key, value, rest in members(text) or []:
        for length in range(1, len(name) + 1):
            parts = (pattern_of(*part) for part in name[:length])
            is_exact = key == ".".join(part[0] for part in name[:length])
            if not re.fullmatch(r"\.".join(parts), key) or (length, is_exact) in taken:
                continue
            taken.add((length, is_exact))
            if length == len(name):
                yield from [(is_exact, value)] if value else []
                continue
            inner = text_of(value).encode().lstrip(SPACE) if value and value.startswith(b'"') else rest
            yield from ((is_exact and exact, found) for exact, found in matches(inner, name[length:]))


def field(event, name):
    if members(event.lstrip(SPACE)) is None:
        ((part, exact, *_), *others) = name
        return repaired(event) if not others and (part if exact else part.lower()) == "message" else None
    return (value := best_match(event.lstrip(SPACE), name)) and text_of(value)


def best_match(text, name):
    found = list(matches(text, name))
    return next((value for exact, value in found if exact), found[0][1] if found else None)


def flattened(array):
    """The bytes of each element that is no array, at any depth."""
    while (array := array.lstrip(SPACE + b"[],")) and (value := value_at_start(array)):
        if value[:1] in b'"{' or LITERAL.fullmatch(value):
            yield value
        array = array[len(value) :]


def elements(text, name, is_in_array=False):
    """The texts that a name has in the arrays of an event, or of one of its elements."""
    text = text.lstrip(SPACE)
    if value := best_match(text, name):
        spread = list(map(text_of, flattened(value))) if value.startswith(b"[") else []
        return spread or ([text_of(value)] if is_in_array and value != b"null" else [])
    found = []
    for length in range(1, len(name)):
        value = best_match(text, name[:length]) or b""
        if value.startswith(b'"[') and b"{" in value:
            held = text_of(value).encode().rstrip(SPACE)
            value = held if value_at_start(held) == held else b""
        for element in flattened(value) if value.startswith(b"[") else ():
            found += elements(text_of(element).encode() if element[:1] == b'"' else element, name[length:], True)
    return found


def number(text):
    if text is None or not NUMBER.fullmatch(text) or abs(float(text)) == float("inf"):
        return None
    is_exact = re.fullmatch(r"[+-]?0*[0-9]{1,28}", text)
    return {"d": float(text), "i": int(text) if is_exact else None}


def event_time(event, names, parse):
    """The best of the names' values: a full time, a date with a clock, a date, a small number. `parse` reads one."""
    texts = [text for name in names if (text := field(event, name)) is not None]
    timed = [text for text in texts if parse(text)]
    small = [text for text in timed if abs(parse(text)[0]) < 100_000_000]
    serial = [text for text in timed if NUMBER.fullmatch(text.strip()) and 25569 <= float(text) < 73051]
    dates = [text for text in timed if text in serial or re.fullmatch(r"\d{4}[-/].{3,5}|\d{8}", text)]
    full = [text for text in timed if text not in small + dates]
    dates = [text for text in dates if text not in small]
    if clocks := [text.strip() for text in texts if re.match(r"\d\d?:", text.strip())]:
        dates = [f"{text.strip()} {clocks[0]}" for text in texts if ":" not in text]
    return next(filter(None, map(parse, full + dates + small)), None)


def spans(events, starts, span_bytes):
    """The spans of events, each a position and a time or None. Only at one of `starts` may a later span begin."""
    groups = []
    for position, time in events:
        if not groups or (position in starts and position - groups[-1][0] >= span_bytes):
            groups.append((position, []))
        groups[-1][1].append(time)
    found = []
    for position, times in groups:
        known = [time for time in times if time] or [(0, 0)]
        found.append((position, len(times), times.count(None), *min(known), *max(known)))
    return found
