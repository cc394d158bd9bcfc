"""Asks git about a repository. Nothing here reads its remotes, whose addresses may hold credentials."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

# A hook sets these, and they would lead git to the hook's repository from any folder.
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


def ask(folder: Path, *words: str, timeout: float | None = 60) -> str | None:
    """Return what git prints there, or None if it is not installed or fails."""
    environment = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    command = ["git", "--no-optional-locks", *words]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout).removesuffix("\n")


def top_of(folder: Path) -> Path | None:
    top = ask(folder, "rev-parse", "--show-toplevel")
    return Path(top) if top else None


def commit_of(top: Path, revision: str) -> tuple[str, str] | None:
    """Return the hash and the subject, or None if the repository has no such commit."""
    if revision.startswith("-") or not (commit := ask(top, "rev-parse", "--verify", f"{revision}^{{commit}}")):
        return None
    return commit, ask(top, "log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%s", commit, "--") or ""


def changes(top: Path) -> list[tuple[Path, bool]] | None:
    """List the files that differ from the commit, and whether each is untracked. None if git cannot tell."""
    listed = ask(top, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    return None if listed is None else [(top / each[3:], each[:2] == "??") for each in listed.split("\0") if each]


def is_tracked(top: Path, path: Path) -> bool:
    return bool(ask(top, "--literal-pathspecs", "ls-files", "--", str(path)))


def is_ignored(top: Path, path: Path) -> bool:
    return ask(top, "check-ignore", "--", str(path)) is not None
