"""Where logscan keeps its own files: under LOGSCAN_HOME, or in the platform's user directories."""

import os
from pathlib import Path

import platformdirs


def cache_directory() -> Path:
    """A directory private to the user, for files that can be made again. Raises OSError if it cannot be made."""
    home = os.environ.get("LOGSCAN_HOME")
    path = Path(home, "cache") if home else platformdirs.user_cache_path("logscan")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.mkdir(mode=0o700, exist_ok=True)
    return path
