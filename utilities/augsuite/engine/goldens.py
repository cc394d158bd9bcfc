"""Stored answers: for each case, an archive of arrays and a manifest of what they were made from."""

from __future__ import annotations

import functools
import hashlib
import io
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from augsuite.cases import Case, Subvariant
from augsuite.domains import Domain, Inputs
from augsuite.engine import depths
from augsuite.engine.questions import Examiner, Question, ask, reading_of, with_operands
from augsuite.engine.sieve import Sieve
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

    def answer(self, subvariant: str, reading: str, question: Question) -> Answer | None:
        """None if the answer depends on the batch or the depths, and the golden was made for others."""
        key = _key(subvariant, reading, question)
        what = f"the golden for {question.specimen.name} in {self._manifest_path}"
        if key not in self._entries:
            raise GoldenError(f"{what} is missing; {_REMEDY}")
        entry, facts = self._entries[key], json.loads(question.fingerprint)
        ours, theirs = facts.get("setting", {}), entry.get("setting", {})
        if ours != theirs and ours.keys() == theirs.keys():
            return None
        for part in ("inputs", "params", "setting"):
            if entry.get(part) != facts.get(part):
                raise GoldenError(f"{what} is stale: it was made from other {part}; {_REMEDY}")
        return self._answers[key]


class Written(NamedTuple):
    manifest: Path | None  # None if no sample was left
    bad_files: dict[str, str]  # causes by path
    left_out: dict[int, str]


def write(root: Path, domain: Domain, case: Case, inputs: Inputs, files: Sequence[tuple[Path, Path | None]]) -> Written:
    """Make the goldens of one case from its reference, for the samples that it can take."""
    examiner = Examiner(domain, inputs.decoder)
    readings = dict.fromkeys(reading_of(domain, case, layout) for layout, _ in case.layouts or domain.layouts)
    pair = (case.depths or domain.depths)[0]
    items = [Item(number, *paths) for number, paths in enumerate(files)]
    # Where an answer depends on the batch, that is the whole folder. Otherwise one file at a time spares memory.
    batches = [items] if {"place", "batch"} & set(case.needs) else [[item] for item in items]

    def kept(values: Array) -> Array:
        return depths.stored_result(domain, case, values, pair[1]) if case.raw else domain.to_golden(values)

    def answered(subvariant: Subvariant, reading: str, batch: Sequence[Item]) -> list[tuple[Question, Answer]]:
        params = [subvariant.over({**case.params, **inputs.overrides})] * len(batch)
        specimens = with_operands(examiner.specimens(case, batch, subvariant.reading or reading), subvariant.operands)
        questions = ask(domain, case, specimens, params, pair)
        return [(question, examiner.answer(case, question, pair).map(kept)) for question in questions]

    written = Written(None, {}, {})
    entries: dict[str, Any] = {}
    arrays: dict[str, Any] = {}
    subvariants = [subvariant for subvariant in case.subvariants if inputs.keeps(case, subvariant)]
    for subvariant, reading, batch in itertools.product(subvariants, readings, batches):
        sieve = Sieve(batch)
        for question, answer in sieve.sift(functools.partial(answered, subvariant, reading)) or []:
            if (key := _key(subvariant.name, reading, question)) in entries:  # it only fills the batch
                continue
            entries[key] = {"file": question.specimen.name, **json.loads(question.fingerprint)}
            arrays |= _packed(answer, key)
        written.bad_files.update(sieve.bad_files)
        written.left_out.update(sieve.left_out)
    if not entries and (written.bad_files or written.left_out):
        return written

    archive = io.BytesIO()
    np.savez_compressed(archive, **arrays)
    manifest_path, archive_path = _paths(root, domain, case.name)
    manifest_path.parent.mkdir(parents=True, exist_ok=True)
    archive_path.write_bytes(archive.getvalue())
    # An entry to a line, so that a change of parameters reads well in a diff.
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(entry)}" for key, entry in entries.items())
    checksum = hashlib.sha256(archive.getvalue()).hexdigest()
    manifest_path.write_text(f'{{"format": {FORMAT}, "sha256": "{checksum}", "entries": {{\n{lines}\n}}}}\n')
    return written._replace(manifest=manifest_path)


def _paths(root: Path, domain: Domain, case_name: str) -> tuple[Path, Path]:
    return root / domain.name / f"{case_name}.json", root / domain.name / f"{case_name}.npz"


def _key(subvariant: str, reading: str, question: Question) -> str:
    return "-".join(filter(None, [subvariant, reading, str(question.specimen.number)]))


def _packed(answer: Answer, key: str) -> dict[str, Array]:
    values = answer.values
    if values.dtype == np.uint8:  # neighbours are alike, so their differences deflate far better
        values = np.diff(values, axis=0, prepend=np.uint8(0))
    ties = {f"{key}.at": answer.ties.at.astype(np.uint32), f"{key}.options": answer.ties.options} if answer.ties else {}
    if answer.ties and answer.ties.span:
        ties[f"{key}.span"] = np.array(True)
    return {key: values, **ties}


def _unpacked(arrays: Any, key: str) -> Answer:
    values = arrays[key]
    if values.dtype == np.uint8:
        values = np.cumsum(values, axis=0, dtype=np.uint8)
    if f"{key}.at" not in arrays:
        return Answer(values)
    return Answer(values, Ties(arrays[f"{key}.at"], arrays[f"{key}.options"], span=f"{key}.span" in arrays))
