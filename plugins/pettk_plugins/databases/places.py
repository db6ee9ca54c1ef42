"""What a name given as `--data` or `--out` stands for."""

import re
from pathlib import Path
from typing import Any

_URL = re.compile(r"[a-z][a-z0-9_+]+://", re.IGNORECASE)
_SQLITE = b"SQLite format 3\0"


def is_url(source: Any) -> bool:
    return isinstance(source, str) and bool(_URL.match(source))


def is_sqlite(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(_SQLITE)) == _SQLITE
    except OSError:
        return False
