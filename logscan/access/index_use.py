"""What an index with certain fields can do for one scan."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from logscan.access.narrowing import CONSTANT_FORMS
from logscan.access.scan_plan import ScanPlan
from logscan.access.survivors import conditions_on, tested_columns
from logscan.catalog import sidecar
from logscan.catalog.sidecar import Coverage, IndexBlock, Traits, folded
from logscan.common.times import ALL_TIME
from logscan.plan.athena_names import matches_more
from logscan.plan.expressions import LEVEL_FIELD, MADE_FROM_TEXT, Field, Form, dotted
from logscan.planner.index_hints import HasTokens, HasWords, Hint, InRange, OfAnyValue, OneOf, hints_of
from logscan.scanner import _kernel

_NAMED_FORMS = (Form.TEXT, Form.ELEMENTS, *MADE_FROM_TEXT)
_WHOLE_FORMS = (Form.EVENT, Form.TEXT_FIELDS, Form.LINE, Form.PLAIN_LINE)


class IndexUse:
    def __init__(self, plan: ScanPlan, coverage: Coverage, has_times: bool, traits: Traits | None) -> None:
        """`traits` are the object's. Most matter only if the scan is Splunk's."""
        self.traits = traits
        self.knows_arrays = not traits or traits.knows_arrays
        self._coverage = coverage
        self._numbers = {folded(name): sidecar.FIRST_FIELD + n for n, name in enumerate(coverage.fields)}
        self._fixed = {Form.POSITION: sidecar.POSITION}
        self._fixed |= {Form.TIME: sidecar.TIME, Form.NANOS: sidecar.NANOS} if has_times else {}
        self._columns: dict[Field, int | None] = {}
        request = plan.request
        self._scan = plan.scan_id
        self.period = request.period if has_times else ALL_TIME
        self.missing = [field for _, field in request.columns if not self._has(field)]
        self.is_whole = not self.missing and self.period == request.period
        """Whether no raw bytes are needed."""
        self.conditions = conditions_on(plan, self._has)
        self.hints = [hint for test in plan.conditions for hint in hints_of(test) if self._can_test(hint)]
        forms = {field.form for field in self.missing}
        self.only_shows = (
            0 < len(self.conditions) == len(plan.conditions)
            and self.period == request.period
            and forms <= {*_WHOLE_FORMS, Form.MEMBER, Form.LEVEL, Form.LEVEL_HINT}
            and not forms.isdisjoint(_WHOLE_FORMS)
        )
        """Whether raw bytes are needed only to show the whole events that the index found."""

    def column_of(self, field: Field) -> int | None:
        try:
            return self._columns[field]
        except KeyError:
            return self._columns.setdefault(field, self._find_column(field))

    def _find_column(self, field: Field) -> int | None:
        if field.form == Form.LEVEL:
            return self._numbers.get(folded(LEVEL_FIELD))
        if field.form not in _NAMED_FORMS:
            return self._fixed.get(field.form)
        # The columns have the pairs as the other dialects read them, which is not quite Splunk's way.
        if self.traits and self.traits.has_text_fields and dotted(field.name) not in self.traits.everywhere:
            return None
        # Nor do they have Athena's other spellings, which matter only to an event that lacks the name as it is written.
        traits = self.traits or Traits()
        if matches_more(field.name, traits.format) and dotted(field.name) not in traits.everywhere:
            return None
        if folded(dotted(field.name)) == folded(LEVEL_FIELD) or self.predates(field):
            return None
        return None if any("." in part.text for part in field.name) else self._numbers.get(folded(dotted(field.name)))

    def predates(self, field: Field) -> bool:
        """Whether the index has the field, but cannot tell if the events that lack it have it inside an array."""
        name = folded(dotted(field.name))
        if self.knows_arrays or field.form != Form.ELEMENTS or len(field.name) == 1 or name not in self._numbers:
            return False
        assert self.traits
        return name not in map(folded, self.traits.everywhere)

    def is_settled(self, field: Field) -> bool:
        """Whether the object's traits give its one value."""
        if self.traits and field.form == Form.FORMAT:
            return bool(self.traits.format)
        absent = self.traits.absent if self.traits else ()
        return bool(absent) and field.form in _NAMED_FORMS and dotted(field.name) in absent

    @cached_property
    def tested_columns(self) -> list[tuple[str, Field]]:
        return tested_columns(self._scan, self.conditions)

    def may_match(self, block: IndexBlock, tokens: Callable[[], bytes], has_arrays: Callable[[Field], bool]) -> bool:
        if not self.hints:
            return True

        def holds(hint: Hint) -> bool:
            if isinstance(hint, OfAnyValue):
                if not self._can_test(hint) or all(map(holds, hint.hints)):
                    return True
                # An earlier index's summaries are of an array's text, not of its elements.
                return not self.knows_arrays and self._has(hint.elements) and has_arrays(hint.elements)
            if isinstance(hint, OneOf):
                return any(all(map(holds, hints)) for hints in hint.alternatives)
            if isinstance(hint, HasWords):
                return not self._coverage.full_text or _kernel.may_hold_words(tokens(), hint.text)
            column = self.column_of(hint.field)
            # A block's summaries are of the usual spellings only.
            if not self._can_test(hint) or (
                block.has_variants and not self._is_in_full_text(hint) and column != sidecar.TIME
            ):
                return True
            if isinstance(hint, HasTokens):
                return _kernel.may_hold_tokens(tokens(), hint.text)
            assert column is not None
            span = block.span if column == sidecar.TIME else block.ranges[column - sidecar.FIRST_FIELD]
            return span is not None and span.least <= hint.greatest and hint.least <= span.greatest

        return all(map(holds, self.hints))

    def _has(self, used: object) -> bool:
        return isinstance(used, Field) and (
            used.form in CONSTANT_FORMS or self.column_of(used) is not None or self.is_settled(used)
        )

    def _can_test(self, hint: Hint) -> bool:
        if isinstance(hint, OfAnyValue):
            return not self.predates(hint.elements) and any(map(self._can_test, hint.hints))
        if isinstance(hint, OneOf):
            return all(any(map(self._can_test, hints)) for hints in hint.alternatives)
        if isinstance(hint, HasWords):
            return self._coverage.full_text
        return self.column_of(hint.field) is not None or self._is_in_full_text(hint)

    def _is_in_full_text(self, hint: HasTokens | InRange) -> bool:
        """The full text has one layer of escapes undone, so a value that lies deeper may be spelt otherwise there."""
        if not (self._coverage.full_text and isinstance(hint, HasTokens)):
            return False
        if self.traits and self.traits.has_text_fields:
            return False
        return len(hint.field.name) == 1 and "\\" not in hint.text
