"""Takes out of an event the fields by which a hidden one would come back: from a parse, a pack or an overlap."""

from __future__ import annotations

from logscan.functions.table import kernel_call
from logscan.language.remainder import ABSENT
from logscan.language.spl.document import Parse
from logscan.plan import types
from logscan.plan.edits import Edit, Pattern
from logscan.plan.expressions import Call, Column, Expr, Template
from logscan.plan.tree import find_all
from logscan.transform.hiding.leaks import Leaks
from logscan.transform.hiding.lineage import LINE, TIDYING
from logscan.transform.hiding.traces import ALL, Trace, field_at, is_of_layout, scrub
from logscan.transform.hiding.twins import Twins

_OVERLAP = Template("(contains($0, $1) OR contains($1, $0))")


class Drops:
    def __init__(self, leaks: Leaks, twins: Twins, hides_message: bool) -> None:
        assert leaks.document.scan is not None
        self._leaks, self._twins, self._hides_message = leaks, twins, hides_message
        self._lineage, self._scan = leaks.lineage, leaks.document.scan

    def without_earlier_drops(self, parsed: Column, parse: Parse) -> Expr:
        """A parse brings back no field that has been hidden, unless that field is what it reads.

        Nor does it give a field that is hidden inside its source, as by `project-away body.password`.
        """
        read = [origin.name for origin in self._lineage.first_sources(parse.source)]
        patterns = [
            removal.pattern.in_any_case()
            for removal, _, is_final in self._leaks.hidings
            if removal.order < parsed.id
            and (is_final or LINE.name in read)
            and not any(map(removal.pattern.in_any_case().matches, read))
        ]
        for outer in sorted({f"{origin.name}." for origin in self._lineage.origins(parse.source)}):
            for removal, _, is_final in self._leaks.hidings:
                if is_final and (name := removal.pattern.text.lower()).startswith(outer):
                    patterns.append(Pattern(parse.prefix + name.removeprefix(outer), "wildcard"))
        edit = Edit(None, patterns, [pattern.text for pattern in patterns if "." in pattern.text])
        return kernel_call("$edit", parsed, "edit", edit, "", False, type=types.EVENT) if patterns else parsed

    def without_later_drops(self, column: Column, twin: Expr) -> Expr:
        """`pack-fields` may have packed a field before it was hidden."""
        if column not in (packs := dict(self._leaks.document.packs)):
            return twin
        later = [hiding for hiding in self._leaks.hidings if hiding.removal.order > column.id]
        names = [hiding.removal.pattern.text for hiding in later]
        secrets = {origin for hiding in later for origin in hiding.origins & self._leaks.secrets}
        names += sorted(origin.name for origin in secrets)
        trimmed, packed = packs[column]
        old = {node for hiding in later for value in hiding.removal.old for node in find_all(value, Column)}
        for each in packed:
            if each.value in old or secrets & self._lineage.origins(each.value, TIDYING):
                names.append(each.name)
        keys = tuple(filter(None, (key for name in names for key in (name, name.removeprefix(trimmed)))))
        return scrub(twin, Trace(keys, ABSENT, {}), ALL) if keys else twin

    def without_copies(self, event: Expr) -> Expr:
        for hidden, copy in self._leaks.overlaps.copies_of(self._leaks.hidden):
            test = Call(
                "$overlap", (field_at(self._scan, hidden), field_at(self._scan, copy)), _OVERLAP, type=types.BOOLEAN
            )
            edit = Edit(None, [Pattern(copy, "folded")])
            without = kernel_call("$edit", event, "edit", edit, "", False, type=types.EVENT)
            choice = Template("CASE WHEN $0 THEN $1 ELSE $2 END", strict=False)
            event = self._twins.named(Call("$without_copy", (test, without, event), choice, type=types.EVENT))
        return self._without_pieces(event) if self._hides_message else event

    def _without_pieces(self, event: Expr) -> Expr:
        """The fields that a layout took from a hidden `message` go with it, but for the level and the time."""
        args: list[Expr] = []
        for layout in self._leaks.overlaps.in_message:
            names = [name for _, name in layout.fields if name not in ("level", layout.time_field)]
            edit = Edit(None, [Pattern(name, "folded") for name in names])
            args += [
                is_of_layout(self._scan, layout),
                kernel_call("$edit", event, "edit", edit, "", False, type=types.EVENT),
            ]
        cases = " ".join(f"WHEN ${number} THEN ${number + 1}" for number in range(0, len(args), 2))
        choice = Template(f"CASE {cases} ELSE ${len(args)} END", strict=False)
        return self._twins.named(Call("$without_pieces", (*args, event), choice, type=types.EVENT))
