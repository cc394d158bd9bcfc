"""Saving a report so that a reader finds the old file or the new one, whole."""

from __future__ import annotations

import itertools
import os
import secrets
import sys
from pathlib import Path


def save(path: Path, content: str | bytes) -> Path:
    """Return where the content went: to `path`, or beside it, with a warning, if that cannot be replaced."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        try:
            return draft.replace(path)
        except OSError as error:  # Windows and its file shares refuse while Excel has the file open
            others = (path.with_stem(f"{path.stem}_{number}") for number in itertools.count(2))
            beside = draft.replace(next(other for other in others if not os.path.lexists(other)))
            print(f"warning: {path} cannot be replaced ({error.strerror}), so see {beside}", file=sys.stderr)
            return beside
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # the draft's name means nothing to the user
    finally:
        draft.unlink(missing_ok=True)
