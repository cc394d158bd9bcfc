"""Stored answers: for each case, an archive of arrays and a manifest of what they were made from."""

from __future__ import annotations

import hashlib
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from augsuite.cases import Case, Subvariant
from augsuite.domains import Domain, Inputs
from augsuite.engine.questions import Examiner, Question
from augsuite.errors import GoldenError
from augsuite.jobs import Item
from augsuite.references import Answer, Array, Ties

FORMAT = 1
_REMEDY = "`augsuite goldens` makes it anew"


class Goldens:
    """The goldens of one case. Raises GoldenError unless they are whole."""

    def __init__(self, root: Path, domain: Domain, case_name: str) -> None:
        self._manifest_path, archive_path = _paths(root, domain, case_name)
        try:
            manifest, archive = json.loads(self._manifest_path.read_bytes()), archive_path.read_bytes()
            if manifest["format"] != FORMAT:
                raise GoldenError(f"{self._manifest_path} has format {manifest['format']}, not {FORMAT}; {_REMEDY}")
            if hashlib.sha256(archive).hexdigest() != manifest["sha256"]:
                raise GoldenError(f"the golden {archive_path} is damaged: its checksum is wrong; {_REMEDY}")
            self._entries: dict[str, dict[str, Any]] = {key: dict(entry) for key, entry in manifest["entries"].items()}
            with np.load(io.BytesIO(archive), allow_pickle=False) as arrays:
                self._answers = {key: _unpacked(arrays, key) for key in self._entries}
        except OSError as error:
            raise GoldenError(f"the golden {error.filename} is missing: {error.strerror}; {_REMEDY}") from None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise GoldenError(f"the golden {self._manifest_path} is damaged: {error!r}; {_REMEDY}") from None

    def answer(self, subvariant: Subvariant, question: Question) -> Answer:
        key = _key(subvariant, question)
        what = f"the golden for {question.item.path.name} in {self._manifest_path}"
        if key not in self._entries:
            raise GoldenError(f"{what} is missing; {_REMEDY}")
        for part, value in json.loads(question.fingerprint).items():
            if self._entries[key].get(part) != value:
                raise GoldenError(f"{what} is stale: it was made from other {part}; {_REMEDY}")
        return self._answers[key]


def write(root: Path, domain: Domain, case: Case, inputs: Inputs, files: Sequence[tuple[Path, Path | None]]) -> Path:
    """Make the goldens of one case from its reference, and return the path of their manifest."""
    examiner = Examiner(domain, inputs.decoder)
    readings = dict.fromkeys(domain.reading(layout) for layout, _ in case.layouts or domain.layouts)
    entries: dict[str, Any] = {}
    arrays: dict[str, Any] = {}
    for subvariant in case.subvariants:
        for reading in readings:
            for number, paths in enumerate(files):
                params = {**case.params, **inputs.overrides}
                question = examiner.ask(case, subvariant, params, Item(number, *paths), reading)
                key = _key(subvariant, question)
                entries[key] = {"file": paths[0].name, **json.loads(question.fingerprint)}
                arrays |= _packed(examiner.answer(case, question).map(domain.to_golden), key)

    archive = io.BytesIO()
    np.savez_compressed(archive, **arrays)
    manifest_path, archive_path = _paths(root, domain, case.name)
    manifest_path.parent.mkdir(parents=True, exist_ok=True)
    archive_path.write_bytes(archive.getvalue())
    # An entry to a line, so that a change of parameters reads well in a diff.
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(entry)}" for key, entry in entries.items())
    checksum = hashlib.sha256(archive.getvalue()).hexdigest()
    manifest_path.write_text(f'{{"format": {FORMAT}, "sha256": "{checksum}", "entries": {{\n{lines}\n}}}}\n')
    return manifest_path


def _paths(root: Path, domain: Domain, case_name: str) -> tuple[Path, Path]:
    return root / domain.name / f"{case_name}.json", root / domain.name / f"{case_name}.npz"


def _key(subvariant: Subvariant, question: Question) -> str:
    return "-".join(filter(None, [subvariant.name, question.reading, str(question.item.number)]))


def _packed(answer: Answer, key: str) -> dict[str, Array]:
    values = answer.values
    if values.dtype == np.uint8:  # neighbours are alike, so their differences deflate far better
        values = np.diff(values, axis=0, prepend=np.uint8(0))
    ties = {f"{key}.at": answer.ties.at.astype(np.uint32), f"{key}.options": answer.ties.options} if answer.ties else {}
    return {key: values, **ties}


def _unpacked(arrays: Any, key: str) -> Answer:
    values = arrays[key]
    if values.dtype == np.uint8:
        values = np.cumsum(values, axis=0, dtype=np.uint8)
    return Answer(values, Ties(arrays[f"{key}.at"], arrays[f"{key}.options"]) if f"{key}.at" in arrays else None)
