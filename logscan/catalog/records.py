"""Small JSON files, each written whole, so that any number of processes can use them with no lock."""

from __future__ import annotations

import io
import json
from pathlib import Path
from typing import Any

from logscan.errors import SourceError
from logscan.home import made_private
from logscan.scanner.storage.local import write_whole

VERSION = 1


def save(path: Path, record: dict[str, Any], replace: bool = True) -> bool:
    text = json.dumps({"version": VERSION, **record}, indent=2) + "\n"
    try:
        made_private(path.parent)
        return write_whole(path, io.BytesIO(text.encode()), replace)
    except OSError as error:
        raise SourceError(f"Cannot write {path}: {error.strerror}. LOGSCAN_HOME can name another place.") from None


def load(path: Path, *keys: str) -> list[Any] | None:
    """The values of these keys, or None if there is no such file."""
    try:
        record = json.loads(path.read_bytes())
        if record["version"] > VERSION:
            raise NewerRecord(f"{path} has format version {record['version']}, which needs a newer logscan.")
        return [record[key] for key in keys]
    except FileNotFoundError:
        return None
    except (OSError, ValueError, LookupError, TypeError):
        raise SourceError(f"{path} is damaged. Delete it, and add what it described again.") from None


class NewerRecord(SourceError):
    pass
