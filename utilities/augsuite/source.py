"""The record of what a run tested: its commit, and its file's version and hash. `plan.sources` finds it out."""

from __future__ import annotations

import dataclasses
import re
from dataclasses import dataclass
from typing import Any

_DIGITS = 12


@dataclass(frozen=True)
class Source:
    """The code behind an implementation. What is not known is empty, and no field holds a remote's address."""

    name: str = ""  # as given to --impl or --baseline
    commit: str = ""  # the whole hash, or the text of --commit if no repository knows that
    subject: str = ""
    dirty: bool = False  # the repository had changes that were not committed
    repository: str = ""  # its top folder
    path: str = ""  # of the file, the library or the package
    version: str = ""
    sha256: str = ""  # of a shared library

    @classmethod
    def from_json(cls, stored: dict[str, Any] | None) -> Source:
        given, defaults = stored or {}, dataclasses.asdict(cls())
        return cls(**{name: type(default)(given.get(name, default)) for name, default in defaults.items()})

    @property
    def label(self) -> str:
        """The commit in short, as "0123456789ab" or "0123456789ab+changes"."""
        return self.commit and short(self.commit) + "+changes" * self.dirty

    @property
    def words(self) -> str:
        """All that tells this code from other code of its name, on a line."""
        commit = self.commit and f"commit {self.label}" + f" ({self.subject})" * bool(self.subject)
        others = self.version and f"version {self.version}", self.sha256 and f"sha256 {self.sha256[:_DIGITS]}"
        return ", ".join(filter(None, [commit, *others]))


def is_hash(commit: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{7,64}", commit))


def short(commit: str) -> str:
    return commit[:_DIGITS] if is_hash(commit) else commit
