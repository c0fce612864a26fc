"""Every property that a function declares holds of it, on seeded values.

The calls come from compiled statements, so each is tested with the SQL and the constants that it really gets.
"""

import dataclasses
import functools
import itertools
import json
import operator
import random
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import generators
import pyarrow as pa
import pytest

from logscan.engine.duckdb.database import connect
from logscan.engine.duckdb.expressions import ExpressionWriter
from logscan.functions.conditions import attempt
from logscan.functions.masking import KEY_VARIABLE
from logscan.functions.table import TABLE
from logscan.language import compile_statement
from logscan.language.splunk import Environment, compile_splunk
from logscan.plan import types
from logscan.plan.expressions import (
    AggregateCall,
    Call,
    Column,
    Form,
    Lambda,
    Literal,
    Reference,
    SortKey,
    Template,
    as_written,
    references,
)
from logscan.plan.index_names import IndexNames
from logscan.plan.nodes import ALL_TIME
from logscan.plan.properties import Property
from logscan.plan.tree import substitute, walk
from logscan.planner.searches import search_in_kernel
from logscan.schema_infer.conversion import read_number

SLS = [
    "select lower(a), upper(a), trim(a), ltrim(a), rtrim(a), trim(a, b), ltrim(a, b), rtrim(a, b)",
    "select substr(a, n), substr(a, n, m), split(a, b), split(a, b, n), split_part(a, b, n), split(a, b)[n]",
    r"select regexp_extract(a, '\w+'), regexp_extract(a, '(.)(k|a.*)', 2), json_extract_scalar(a, '$.a')",
    "select a like b, a like b escape '#', starts_with(a, b), strpos(a, b), contains(split(a, ','), b)",
    "select regexp_like(a, 'o.|^f'), a in (b, c), coalesce(a, b, c), try(split_part(a, b, n)), if(a = b, c, d)",
    "select a = 'ok' and b = 'ok', a = 'ok' or b = 'ok', coalesce(a, length(b)), coalesce(a + b, length(c))",
    "select length(a) / 2.5e0, coalesce(c, a + b)",
    *(
        f"select trim(a) {operator} trim(b), a {operator} length(b), length(a) {operator} length(b), "
        f"a / 2e0 {operator} b / 2e0"
        for operator in ("=", "<", "<=", ">", ">=")
    ),
    "select count(*), count(a), sum(a / 2e0), sum(length(a)), avg(a), avg(length(a)), min(trim(a)), max(length(a))",
    "select bool_and(a = b), bool_or(a = b), arbitrary(a), grouping(b) group by b",
    *(f"select {name}(a), {name}(to_utf8(a))" for name in ("md5", "sha1", "sha256", "sha512", "xxhash64", "length")),
    "select mask(a), mask(a, 1, 2), mask(a, length(b) - 1), mask_hash(a), mask_keys(a, 'msg')",
    "select log.a from log",
    "select a[1], a[n + 1], a['a'], element_at(a, 2), element_at(a, n + 1), cardinality(a), a[1].a",
    "select element_at(a, trim(b)), map_keys(a), map_values(a), transform(a, x -> trim(x))",
    "select filter(a, x -> x like '%k%')",
    "select any_match(a, x -> x like '%k%'), cardinality(filter(a, x -> x like '%k%'))",
    "select from_unixtime(length(a), 'Asia/Tokyo'), row_number() over (), rank() over (), dense_rank() over ()",
    "select not a = b, trim(trim(trim(trim(trim(trim(trim(trim(trim(a))))))))) between 'a' and 'p'",
    *(
        f"select {n} + {n}, {n} - {n}, {n} * {n}, {n} / {n}, {n} % {n}, floor({n}), ceil({n}), cast({n} as double), "
        f"cast({n} as int), try_cast({n} as decimal(20, 1)), coalesce({n}, cast({n} as decimal(20, 3)))"
        for n in ("length(a)", "sqrt(a)", "cast(a as decimal(30, 2))")
    ),
    *(
        f"select to_unixtime({t}), date({t}), year({t}), date_trunc('hour', {t}), date_trunc('month', {t}), "
        f"{t} + interval '1' hour, {t} - interval '2' day, date({t}) + interval '1' day, date({t}) < {t}, "
        f"date_diff('minute', {t}, {t}), date_diff('week', {t}, {t}), date_format({t}, '%Y-%m-%d %H:%i')"
        for t in (f"from_unixtime(length(a) * 1234{zone})" for zone in ("", ", '+05:30'", ", 'Europe/Paris'"))
    ),
    'key a:fail b=ok c:#"ok"',
    "select is_subnet_of('0.0.0.0/0', a)",
    "* | parse-json a | where b = 'x' | project msg",
    "* | parse-json -path='$.a' -prefix='p' a",
    "* | parse-kv a, ',', ':' | parse-kv -regexp b, '(\\w+)\\W+(\\w+)'",
    "* | parse-csv -strict a as b, c",
]
SPLUNK = [
    "fail a=ok b=*k c=*_* | eval d=lower(a), e=upper(a), f=trim(a, b), g=ltrim(a, b), h=rtrim(a, b)",
    "* | eval d=substr(a, n), e=substr(a, n, m), f=tostring(a), g=coalesce(a, b), h=tonumber(a, 16)",
    '* | eval d=split(a, b), e=spath(a, "a"), f=spath(a, "b{}") | where d="ok" AND like(a, b)',
    '* | eval d=a + 1, e=a - b, f=a * b, g=a / b, h=floor(a), i=ceil(a), j=relative_time(a, "@d") | bin _time span=2s',
    "* | stats last(a) as a by b | join b [search * | eval c=1]",
]
LISTED = "select a like '%k%' or a like 'f_il' or a = '7' or a in ('a', 'Straße')"
ROWS = 400
WORDS = ["ok", "OK", "fail", "key", "k", "a", ",", "%", "_k", "", "Straße", "İ", "ǅ", "0x1F", 'a,"b""c"', "7", "7.0"]
NUMBERS = [0, 1, 2, 3, -1, -2, 2**53, 2**53 + 1]
NUMBER = pa.struct({"d": pa.float64(), "i": pa.decimal128(38, 0)})
FROM_SUBJECT = Property.PIECE | Property.RECASED | Property.UNESCAPED_PIECE | Property.REPUNCTUATED_PIECE
# These speak of arguments that are made from one another, which therefore cannot be drawn one by one.
OF_RELATED_ARGUMENTS = Property.PIECE_OF_LAST | Property.HAS_TOKENS | Property.MASKS | Property.WITHIN_HOUR
OF_RELATED_ARGUMENTS |= Property.AS_SOUGHT
CLOCK_CHANGES = [datetime(2026, 3, 29, 1), datetime(2026, 10, 25, 1)]


def declaring_calls():
    environment = Environment(IndexNames(), str, {})
    statements = [*map(compile_statement, SLS), *(compile_splunk(s, ALL_TIME, False, UTC, environment) for s in SPLUNK)]
    queries = [*(statement.query for statement in statements), search_in_kernel(compile_statement(LISTED).query)]
    found = {}
    for node in (node for query in queries for node in walk(query)):
        if isinstance(node, Call | AggregateCall) and node.template.properties:
            arguments = tuple(arg if isinstance(arg, Literal) else arg.type for arg in node.args)
            found.setdefault((node.name, node.template, arguments), node)
    return list(found.values())


@pytest.fixture(scope="module")
def calls():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(KEY_VARIABLE, "a key")
        yield declaring_calls()


def random_text(dice):
    kind = dice.random()
    if kind < 0.5:
        return dice.choice(WORDS)
    if kind < 0.6:
        return dice.choice(generators.NUMBERS)
    if kind < 0.7:
        return json.dumps([dice.choice([*WORDS, {"a": "ok"}]) for _ in range(dice.randrange(4))])
    return generators.text(dice) if kind < 0.8 else generators.json_object(dice)


def random_number(dice):
    whole = dice.choice(NUMBERS)
    return {"d": float(whole), "i": Decimal(whole)} if dice.random() < 0.7 else {"d": whole + 0.5, "i": None}


def random_time(dice):
    return dice.choice(CLOCK_CHANGES) + timedelta(minutes=dice.randint(-9, 9) * dice.choice([1, 17, 5000]))


def random_column(dice, type_):
    arrow_type, draw = {
        "boolean": (pa.bool_(), lambda: dice.random() < 0.5),
        "bigint": (pa.int64(), lambda: dice.randint(-3, 4)),
        "decimal": (pa.int64(), lambda: dice.choice(NUMBERS)),
        "double": (pa.float64(), lambda: dice.choice([0.0, -0.0, 0.5, 2.0, -3.0])),
        "timestamp": (pa.timestamp("us"), lambda: random_time(dice)),
        "date": (pa.date32(), lambda: date(2026, 1, 1) + timedelta(dice.randrange(99))),
        "interval": (pa.int64(), lambda: 3_600_000 * dice.randint(-50, 50)),
        "number": (NUMBER, lambda: random_number(dice)),
        "varbinary": (pa.binary(), lambda: random_text(dice).encode()),
        "array": (pa.list_(pa.string()), lambda: [random_text(dice) for _ in range(dice.randrange(4))]),
        "map": (pa.map_(pa.string(), pa.string()), lambda: {word: random_text(dice) for word in dice.sample(WORDS, 9)}),
    }.get(type_.name, (pa.string(), lambda: random_text(dice)))
    if type_.name == "array" and type_.elements[0].name == "array":
        keys = lambda: dice.sample(WORDS, 2)  # noqa: E731
        arrow_type, draw = pa.list_(arrow_type), lambda: [keys(), keys()]
    return pa.array([draw() if dice.random() < 0.9 else None for _ in range(ROWS)], arrow_type)


def run(values, columns, seed=0, rest=""):
    """The rows of the values, over a table in which the columns are random."""
    dice, writer = random.Random(seed), ExpressionWriter(str)
    table = {writer.name(column): random_column(dice, column.type) for column in columns}
    with connect(threads=1) as connection:
        connection.register("drawn", pa.table({"n": range(ROWS), **table}))
        selected = ", ".join(value if isinstance(value, str) else writer.write(value) for value in values)
        return connection.sql(f"SELECT {selected} FROM drawn {rest}").fetchall()


def with_columns(call):
    """The call with a column for each of its inputs, and those columns."""
    columns = {}

    def column_for(node):
        if isinstance(node, Reference):
            return columns.setdefault(node, Column(type=node.type))
        return None

    if call.template.properties & OF_RELATED_ARGUMENTS:
        return substitute(call, column_for), list(columns.values())
    args = tuple(arg if isinstance(arg, Literal | Lambda) else Column(type=arg.type) for arg in call.args)
    return dataclasses.replace(call, args=args), [arg for arg in args if isinstance(arg, Column)]


def texts_in(value, has_keys=False):
    if isinstance(value, dict):
        value = [*value, *value.values()] if has_keys else list(value.values())
    if isinstance(value, list):
        return [text for each in value for text in texts_in(each)]
    return [value] if isinstance(value, str) else []


def unescaped(text):
    def decoded(escapes):
        return re.sub("[\ud800-\udfff]", "\ufffd", json.loads(f'"{escapes[0]}"'))

    return re.sub(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+', decoded, text)


def folded(text):
    return text.replace("İ", "i").casefold()


def is_piece(call, result, whole):
    if call.type == types.EVENT:
        result = json.loads(result, parse_int=str, parse_float=str, strict=False)
    pieces, wholes = texts_in(result, call.type.name == "map"), texts_in(whole, has_keys=True)
    if call.has(Property.RECASED):
        return list(map(folded, pieces)) == list(map(folded, wholes))
    if call.has(Property.UNESCAPED_PIECE):
        once = list(map(unescaped, wholes))
        wholes += [*once, *map(unescaped, once)]  # A path may lead into JSON that is itself in a string.
    if call.has(Property.REPUNCTUATED_PIECE):
        pieces = [word for piece in pieces for word in re.findall(r"[\w-]+", piece)]
    return all(any(piece in text for text in wholes) for piece in pieces)


def exact(value):
    if isinstance(value, dict):
        return value["d"] if value["i"] is None else value["i"]
    return value


def ordered(value):
    return value if isinstance(value, str | date) else float(exact(value))


def is_like(value, pattern, escape=None):
    pieces = re.findall(f"(?s){re.escape(escape)}.|." if escape else "(?s).", pattern)
    regex = "".join({"%": ".*", "_": "."}.get(piece) or re.escape(piece[-1]) for piece in pieces)
    return re.fullmatch(regex, value, re.DOTALL)


def branch(args):
    return next((value for test, value in zip(args[:-1:2], args[1::2], strict=True) if test), args[-1])


def as_bytes(value):
    return value.encode() if isinstance(value, str) else value


def is_masked(call, result, subject):
    if call.has(Property.ONE_WAY):
        return not subject or "*" in result or re.fullmatch("[0-9a-f]{64}", result)
    try:
        return json.loads(result).get("msg") in ("***", None)
    except (ValueError, AttributeError):
        return result == subject or "***" in result


def as_seconds(moment):
    return moment if isinstance(moment, float) else moment.replace(tzinfo=UTC).timestamp()


def number_in(text):
    """The number that a plain decimal text spells. Any other text is not judged."""
    return float(text) if re.fullmatch(r"-?\d+(\.\d+)?(e[+-]?\d+)?", text) else None


OF_RESULTS = {
    **dict.fromkeys(FROM_SUBJECT, lambda call, result, args: is_piece(call, result, args[0])),
    Property.READS_ELEMENTS: lambda call, result, args: len(result) == len(json.loads(args[0], strict=False)),
    Property.READS_MEMBER: lambda call, result, args: args[0].lstrip().startswith("{"),
    Property.PIECE_OF_LAST: lambda call, result, args: is_piece(call, result, args[-1]),
    Property.SAME: lambda call, result, args: result == args[0],
    Property.CHOICE: lambda call, result, args: result in args,
    Property.BRANCHES: lambda call, result, args: result == branch(args),
    Property.LENGTH: lambda call, result, args: result == len(args[0]),
    # Any hash may hold a very short text by chance.
    Property.ONE_WAY: lambda call, result, args: len(args[0]) < 4 or as_bytes(args[0]) not in as_bytes(result),
    Property.MASKS: lambda call, result, args: is_masked(call, result, args[0]),
    Property.SAME_NUMBER: lambda call, result, args: exact(result) in (exact(args[0]), float(exact(args[0]))),
    Property.SAME_MOMENT: lambda call, result, args: abs(as_seconds(result) - args[0]) < 1,
    Property.SPELLS_NUMBER: lambda call, result, args: Decimal(result) == exact(args[0]),
    Property.NEGATES: lambda call, result, args: result is not args[0],
    Property.WITHIN_HOUR: lambda call, result, args: timedelta() <= args[0] - result <= timedelta(hours=1),
    Property.REMAINDER: lambda call, result, args: abs(result) < abs(args[1]),
    Property.READS_NUMBER: lambda call, result, args: number_in(args[0]) in (result["d"], None),
}
OF_TRUE_TESTS = {
    Property.ALL: lambda *args: all(args),
    Property.ANY: lambda *args: any(args),
    Property.AT_MOST: lambda left, right: ordered(left) <= ordered(right),
    Property.AT_LEAST: lambda left, right: ordered(left) >= ordered(right),
    Property.UNEQUAL: lambda left, right: exact(left) != exact(right),
    Property.AMONG: lambda value, *candidates: value in candidates,
    Property.CONTAINS: lambda whole, piece: any(piece in text for text in texts_in(whole)),
    Property.IN_SUBNET: lambda addresses, bits: bits in addresses and re.fullmatch("[46][01]*", bits),
    Property.LIKE: is_like,
    Property.MATCHES: lambda value, pattern: re.search(pattern, value),
    Property.HAS_TOKENS: lambda test, label, value, tokens: all(each in folded(value) for each in tokens.split()),
}
OF_FALSE_TESTS = {
    Property.ALL: lambda *args: False in args,
    Property.ANY: lambda *args: set(args) == {False},
}
# The argument that grows, whether the result rises with it, and the argument that must be above zero.
MOVES = {
    Property.RISES: (0, True, None),
    Property.FALLS: (0, False, None),
    Property.RISES_WITH_SECOND: (1, True, None),
    Property.FALLS_WITH_SECOND: (1, False, None),
    Property.RISES_WITH_THIRD: (2, True, None),
    Property.SCALES: (0, True, 1),
    Property.SCALES_SECOND: (1, True, 0),
}
OF_AGGREGATES = Property.COUNT | Property.MERGES_ITSELF | Property.MEAN | Property.FIRST | Property.LAST
TESTED_ALONE = Property.ANY_ELEMENT | Property.CATCHES_ERRORS | Property.COUNTS_NON_NUMBERS | Property.OF_KEYS
TESTED_ALONE |= Property.ROW_NUMBER | Property.TRANSFORMS | Property.PARSES | Property.OR_OF_ELEMENT
TESTED_ALONE |= Property.RANK | Property.SELECTS
TESTED_ALONE |= functools.reduce(operator.or_, MOVES) | Property.SHIFTS | Property.APPLIES
TESTED_ALONE |= Property.SEARCHES | Property.LITERALLY | Property.AS_SOUGHT


def counterexamples(call, seed):
    """For each property that some row put to the test, the rows that break it."""
    call, columns = with_columns(call)
    found = {}
    values = [arg for arg in call.args if not isinstance(arg, Lambda)]
    for result, *args in run([attempt(call), *values], columns, seed):
        for declared in call.template.properties:
            if declared in OF_RESULTS and result is not None:
                holds = OF_RESULTS[declared](call, result, args)
            elif declared in OF_TRUE_TESTS and result:
                holds = OF_TRUE_TESTS[declared](*args)
            elif declared in OF_FALSE_TESTS and result is False:
                holds = OF_FALSE_TESTS[declared](*args)
            else:
                continue
            rows = found.setdefault(declared, [])
            if not holds:
                rows.append((result, args))
    return found


def test_the_statements_reach_every_property_and_every_declaration_in_the_table(calls):
    assert {declared for call in calls for declared in call.template.properties} == set(Property)
    assert {*OF_RESULTS, *OF_TRUE_TESTS, *OF_AGGREGATES, *TESTED_ALONE} == set(Property)
    functions = (function for dialect in TABLE.values() for function in dialect.values())
    templates = (overload.build for function in functions for overload in function.overloads)
    assert {each for each in templates if isinstance(each, Template) and each.properties} <= {
        call.template for call in calls
    }


def test_scalar_properties_hold(calls):
    declared, tested = set(), set()
    for seed, call in enumerate(calls):
        if isinstance(call, Call) and call.template.properties & ~TESTED_ALONE:
            declared |= {(call.name, call.template.sql, each) for each in call.template.properties & ~TESTED_ALONE}
            for each, rows in counterexamples(call, seed).items():
                assert not rows, f"{call.name} is not {each.name} for {rows[0]}, with seed {seed}"
                tested.add((call.name, call.template.sql, each))
    assert tested == declared


def test_results_move_with_their_arguments_as_declared(calls):
    for seed, (call, columns) in enumerate(map(with_columns, calls)):
        for declared in MOVES.keys() & set(call.template.properties):
            place, rises, factor = MOVES[declared]
            if isinstance(call.args[place], Literal):
                continue
            other = Column(type=call.args[place].type)
            moved = dataclasses.replace(call, args=(*call.args[:place], other, *call.args[place + 1 :]))
            values = [
                call.args[place],
                other,
                attempt(call),
                attempt(moved),
                "1" if factor is None else call.args[factor],
            ]
            found = run(values, [*columns, other], seed)
            assert all(result is None for given, _, result, _, _ in found if given is None), call.name
            pairs = [[*map(ordered, row[:4])] for row in found if None not in row and row[4] > 0]
            pairs = [(result, later) for given, grown, result, later in pairs if given < grown]
            assert pairs and all(a <= b if rises else a >= b for a, b in pairs), f"{call.name} is not {declared.name}"


def test_a_shift_changes_at_most_once_a_day(calls):
    moment = Call("moment", (), Template("(TIMESTAMP '2026-10-01' + to_hours(3 * n))"), type=types.TIMESTAMP)
    for call in (call for call in calls if call.has(Property.SHIFTS)):
        found = run([moment, dataclasses.replace(call, args=(moment, *call.args[1:]))], [], rest="ORDER BY n")
        changes = [(at, abs((b - at) - (a - before))) for (before, a), (at, b) in itertools.pairwise(found)]
        assert [change for _, change in changes if change] == [timedelta(hours=1)]


def test_a_search_is_the_test_that_it_stands_for(calls):
    for call in (call for call in calls if call.has(Property.AS_SOUGHT)):
        call, columns = with_columns(call)
        search = Call(
            "search",
            (call.args[2], Literal(call.args[1].search.digest, type=types.VARCHAR)),
            Template("logscan_search($0, $1)"),
            type=types.BOOLEAN,
        )
        assert all(own == found for own, found in run([call, search], columns))
    for call, columns in (with_columns(call) for call in calls if call.has(Property.SEARCHES)):
        assert set(run([call, as_written(call)], columns)) == {(True, True), (False, False), (None, None)}


def test_a_literal_test_of_texts_asks_no_more(calls):
    for call, columns in (with_columns(call) for call in calls if call.has(Property.LITERALLY)):
        for result, value, *others in run([attempt(call), *call.args], columns):
            if types.is_text(call.args[0].type) and None not in others:
                assert value is not None or result is None
                assert result is not False or not (
                    is_like(value, *others) if call.has(Property.LIKE) else value in others
                )


def test_a_call_that_applies_a_lambda_gives_its_result(calls):
    for call in (call for call in calls if call.has(Property.APPLIES)):
        call, columns = with_columns(call)
        subject, function = call.args
        body = substitute(function.body, {function.parameters[0]: subject}.get)
        assert all(whole == inlined for whole, inlined in run([call, body], columns))


def test_a_call_that_transforms_gives_its_lambdas_result_for_each_element(calls):
    for call, columns in (with_columns(call) for call in calls if call.has(Property.TRANSFORMS)):
        array, function = call.args
        first = Call("first", (array,), Template("$0[1]"), type=array.type.elements[0])
        body = substitute(function.body, {function.parameters[0]: first}.get)
        found = run([attempt(call), array, attempt(body)], list({*columns, *references(function)}))
        assert all(len(whole) == len(given) and whole[0] == one for whole, given, one in found if whole)


def test_a_call_that_parses_is_one_that_counts(calls):
    for call in (call for call in calls if isinstance(call, Call)):
        assert call.has(Property.PARSES) == call.template.sql.startswith("logscan_nested")


def test_a_false_declaration_is_found():
    template = Template("regexp_replace(lower($0), '^0x', '')", properties=Property.RECASED)
    call = Call("lower", (Column(type=types.VARCHAR),), template, type=types.VARCHAR)
    assert counterexamples(call, seed=0)[Property.RECASED]


def test_any_element_needs_an_element_that_passes(calls):
    for call, columns in (with_columns(call) for call in calls if call.has(Property.ANY_ELEMENT)):
        each = Call("each", call.args, Template("list_transform($0, $1)"), type=types.array_of(types.BOOLEAN))
        passed = [elements for result, elements in run([call, each], columns) if result]
        assert passed and all(map(any, passed))


def test_a_selection_needs_only_the_elements_that_pass(calls):
    selections = [with_columns(call) for call in calls if call.has(Property.SELECTS)]
    assert selections
    for call, columns in selections:
        array, test = call.args
        passing = Call("passing", call.args, Template("list_filter($0, $1)"), type=array.type)
        results = run([call, dataclasses.replace(call, args=(passing, test))], columns)
        assert all(whole == of_passing for whole, of_passing in results)


def test_a_term_holds_of_its_field_or_of_an_element(calls):
    for call in (call for call in calls if call.has(Property.OR_OF_ELEMENT)):
        own, elements, test = call.args
        for values in ([], ["fail"], ["no", "ok"], ["no"]):
            joined = Literal("".join(f"\x1f,{value}" for value in values) or None, type=types.VARCHAR)
            subject = Column(type=types.UNCAST)
            replaced = {elements: joined, dataclasses.replace(elements, form=Form.TEXT): subject}.get
            each = [substitute(test.body, {test.parameters[0]: Literal(v, type=types.UNCAST)}.get) for v in values]
            for whole, of_field, *passed in run(
                [substitute(call, replaced), substitute(own, replaced), *each], [subject]
            ):
                assert (not whole or of_field or any(passed)) if values else bool(whole) == bool(of_field)


def test_a_call_that_catches_errors_gives_null_for_them(calls):
    value = Column(type=types.VARCHAR)
    failing = Call("failing", (value,), Template("CAST($0 AS BOOLEAN)", raises=True), type=types.BOOLEAN)
    for call in (call for call in calls if call.has(Property.CATCHES_ERRORS)):
        assert (None, "fail") in run([dataclasses.replace(call, args=(failing,)), value], [value])


def test_only_a_counting_read_is_told_to_count():
    for counted in (True, False):
        call = read_number(Column(type=types.UNCAST), counted)
        assert call.has(Property.COUNTS_NON_NUMBERS) == counted == call.template.sql.endswith(", 1)")


def test_aggregates_follow_from_their_parts(calls):
    place = SortKey(Call("n", (), Template("n"), type=types.BIGINT))
    for seed, call in enumerate(call for call in calls if call.template.properties & OF_AGGREGATES):
        call, columns = with_columns(dataclasses.replace(call, filter=None, order=(place,)))
        ((whole,),) = run([call], columns, seed)
        parts = [part for (part,) in run([call], columns, seed, "GROUP BY n % 7")]
        values = [value for (value,) in run(call.args or ["n"], columns, seed, "ORDER BY n")]
        present = [value for value in values if value is not None]
        if call.has(Property.COUNT):
            assert whole == sum(parts) == len(present)
        if call.has(Property.MERGES_ITSELF):
            merged = call.template.sql.replace("$*", "part")
            with connect(threads=1) as connection:
                assert connection.execute(f"SELECT {merged} FROM unnest(?) t(part)", [parts]).fetchall() == [(whole,)]
        if call.has(Property.MEAN):
            assert whole == pytest.approx(sum(present) / len(present))
        if call.has(Property.FIRST):
            assert whole == values[0]
        if call.has(Property.LAST):
            assert whole == values[-1]


def test_an_aggregate_of_keys_is_the_same_for_any_rows(calls):
    for call, (key,) in (with_columns(call) for call in calls if call.has(Property.OF_KEYS)):
        halves = [dict(run([key, call], [key], rest=f"WHERE n % 2 = {half} GROUP BY 1")) for half in (0, 1)]
        shared = halves[0].keys() & halves[1].keys()
        assert shared and all(halves[0][value] == halves[1][value] for value in shared)


def test_a_rank_depends_on_no_later_row(calls):
    for call in (call for call in calls if call.has(Property.RANK)):
        ranked = f"{call.template.sql.replace('$*', '')} OVER (ORDER BY n // 3, CASE WHEN n >= 30 THEN {{}} END)"
        tied, parted = (sorted(run(["n", ranked.format(later)], [])) for later in ("0", "n"))
        ranks = [rank for _, rank in tied]
        assert tied[:30] == parted[:30] and ranks == sorted(ranks) and len(set(ranks)) == len(ranks[::3])


def test_a_row_number_counts_the_rows_of_its_window(calls):
    for call in (call for call in calls if call.has(Property.ROW_NUMBER)):
        numbered = f"{call.template.sql.replace('$*', '')} OVER (ORDER BY n DESC)"
        assert all(place == ROWS - n for n, place in run(["n", numbered], []))
