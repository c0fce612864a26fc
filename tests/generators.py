"""Seeded logs that are as awkward as JSON allows, and then some."""

import json

KEYS = ["a", "A", "b", "B", "a.b", "b.a", "msg", "Msg", "message", "é", "", "a_rather_long_key_of_many_bytes", "\ufffd"]
WORDS = [
    "fail",
    "FAIL",
    "ok",
    "/a/b",
    "x#y",
    'q"t',
    "b\\s",
    "tab\t",
    "café",
    "😀",
    "\u212aey",
    "key",
    "aſk",
    "%_",
    " ",
    "\ufffd",
]
NUMBERS = ["0", "-0", "7", "1.50", "-2.5e3", "1e400", "9007199254740993", "18446744073709551617", "0.1", "1" * 29]
SPLINTERS = [
    b'"',
    b"\\",
    b"{",
    b"}",
    b"[",
    b"]",
    b",",
    b":",
    b"\n",
    b"\r",
    b" ",
    b"\xff",
    b"\xc3",
    b"\\u",
    b"\\ud83d",
    b"\0",
]


def text(dice):
    return "".join(dice.choices(WORDS, k=dice.choice([1, 1, 2, 3, 12])))


def quoted(dice, value):
    """A JSON string in which any character may be escaped."""
    chance = dice.choice([0, 0, 0, 0.1, 0.5])

    def spell(character):
        if dice.random() >= chance:
            return json.dumps(character, ensure_ascii=False)[1:-1]
        if character == "/" and dice.random() < 0.7:
            return "\\/"
        units = character.encode("utf-16-be").hex(" ", 2).split()
        return "".join(f"\\u{dice.choice([unit, unit.upper()])}" for unit in units)

    return f'"{"".join(map(spell, value))}"'


def json_value(dice, depth):
    kind = dice.choices(range(6), [6, 3, 1, 2 * (depth > 0), depth > 0, 2 * (depth > 0)])[0]
    return [
        lambda: quoted(dice, text(dice)),
        lambda: dice.choice([dice.choice(NUMBERS), quoted(dice, dice.choice(NUMBERS))]),
        lambda: dice.choice(["null", "true", "false"]),
        lambda: json_object(dice, depth - 1),
        lambda: f"[{','.join(json_value(dice, depth - 1) for _ in range(dice.randrange(3)))}]",
        lambda: quoted(dice, json_object(dice, depth - 1)),
    ][kind]()


def json_object(dice, depth=2):
    gap = dice.choice(["", "", " ", " \t"])
    pairs = (f"{quoted(dice, key)}:{gap}{json_value(dice, depth)}" for key in dice.choices(KEYS, k=dice.randrange(7)))
    return "{" + f",{gap}".join(pairs) + "}"


def log(dice, events):
    def line():
        return dice.choices([json_object(dice), text(dice), "", "\ufeff" + json_object(dice)], [20, 2, 1, 1])[0]

    return "".join(line() + dice.choice(["\n", "\n", "\r\n"]) for _ in range(events)).encode()


def mangled(dice, data):
    data = bytearray(data)
    for _ in range(dice.randrange(1 + len(data) // 100)):
        start = dice.randrange(len(data) + 1)
        data[start : start + dice.choice([0, 1, 1, 9])] = dice.choice([b"", *SPLINTERS])
    return bytes(data[: dice.choice([None, dice.randrange(len(data) + 1)])])


def cut_up(dice, data):
    cuts = sorted(dice.randrange(len(data) + 1) for _ in range(dice.choice([0, 1, 5, 200])))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
