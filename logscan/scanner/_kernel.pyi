"""The C++ kernel. Arrays go in and out as Arrow C data capsules; `logscan.scanner.strings` wraps them."""

import enum
from collections.abc import Sequence

SIMD: str

_FieldName = Sequence[tuple[str, bool]]

class Form(enum.Enum):
    TEXT = 0
    NUMBER = 1
    LINE = 2
    SOURCE = 3
    BLOCK = 4
    POSITION = 5

class Scanner:
    """Turns windows of raw bytes into rows. One thread may use it at a time."""

    def __init__(
        self,
        columns: Sequence[tuple[Form, _FieldName]],
        clauses: Sequence[Sequence[tuple[str, bool]]],
        max_event_bytes: int,
        /,
    ) -> None: ...
    def set_block(self, number: int, source: str, /) -> None: ...
    def feed(self, window: bytes, /) -> None: ...
    def finish(self, cut: bool, /) -> list[int]:
        """Ends a block, and gives the positions of its events that were too long."""
    @property
    def rows(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    def take(self) -> object:
        """The rows since the last call, as a struct array."""
    def take_event_count(self) -> int: ...
    def take_observations(self) -> list[tuple[set[str], int]]:
        """For each column, the spellings met and the count of values that were not numbers."""

def numbers(strings: object, /) -> object: ...
def field_values(events: object, names: Sequence[_FieldName], /) -> object: ...
def json_scalars(strings: object, path: Sequence[tuple[str, int]], /) -> object: ...
def json_quoted(strings: object, /) -> object: ...
def json_members(events: object, prefix: str, omitted: Sequence[str], /) -> object: ...
def census(events: object, depth: int, samples: int, /) -> list[tuple[str, int, list[str]]]: ...
