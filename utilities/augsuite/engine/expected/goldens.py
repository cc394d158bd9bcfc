"""Reads and writes goldens: for each case, an archive of arrays and a manifest of what they were made from."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import json
import os
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from augsuite import bundled, interrupts, npy, saving
from augsuite.cases import Case, Subvariant
from augsuite.conventions import RPP, Choices, Mark, spelled
from augsuite.domains import Domain, Inputs
from augsuite.engine.expected.reference_runner import ReferenceRunner, choices_for, defaults_for
from augsuite.engine.inputs import depth_conversion
from augsuite.engine.inputs.read_samples import SampleReader
from augsuite.engine.inputs.sample_inputs import SampleInputs, read_mode_of, resolve_inputs
from augsuite.engine.inputs.skip_bad_samples import BadSampleFilter
from augsuite.errors import GoldenError, UsageError
from augsuite.plan.jobs import Item, Variant
from augsuite.references import Answer, Array, Ties
from augsuite.reports import own_files

FORMAT = 2  # 1 records no conventions
_LAST_OF_FIRST_RELEASE = 200
# What json, zipfile and NumPy raise for bytes that are not what they should be.
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


class OtherMaths(Exception):
    """A sound golden that was made with other maths than is asked for, so that the reference must serve."""


class Goldens:
    """The goldens of one case, unpacked as they are asked for. Raises GoldenError unless they are whole."""

    def __init__(self, root: Path, domain: Domain, case: Case) -> None:
        self._domain, self._case = domain, case
        self._manifest_path, self._archive_path = _paths(root, domain, case.name)
        self._remedy = f"`augsuite goldens {domain.name} --case_list {case.name}` makes it anew"
        if root != bundled.GOLDENS:
            self._remedy += f", given this run's {'--cases, ' * bool(case.declared_at)}inputs and --output_path {root}"
        if case.number > _LAST_OF_FIRST_RELEASE and not case.declared_at and _is_first_release(self._manifest_path):
            raise OtherMaths("checked by the reference, as the goldens are of a release that lacked this case")
        with self._reading(self._manifest_path):
            manifest = json.loads(self._manifest_path.read_bytes())
            if manifest["format"] not in range(1, FORMAT + 1):
                need = ", and needs a later release of augsuite" if manifest["format"] > FORMAT else ""
                raise self._error(self._manifest_path, f"has format {manifest['format']}, not {FORMAT}{need}")
            checksum, self._is_first_format = manifest["sha256"], manifest["format"] == 1
            self._entries: dict[str, dict[str, Any]] = {key: dict(entry) for key, entry in manifest["entries"].items()}
            names = (entry["file"] for entry in self._entries.values())
            self._is_outdated = self._is_first_format and domain.reads_otherwise(set(names))
        with self._reading(self._archive_path):
            if _checksum(self._archive_path) != checksum:
                raise self._error(self._archive_path, "is damaged: its checksum is not the one in its manifest")
            npy.check_archive(self._archive_path)
            self._arrays = np.load(self._archive_path, allow_pickle=False)
            weakref.finalize(self, self._arrays.close)
        known = {_stem(each.name, read_mode) for each in case.subvariants for read_mode in _read_modes(domain, case)}
        if gone := sorted({key.rpartition("-")[0] for key in self._entries} - known):
            raise self._error(self._manifest_path, f"is stale: the case no longer has the variant {gone[0]!r}")

    def answer(
        self, variant: Variant, read_mode: str, given: SampleInputs, choices: Choices, like: Callable[[], Answer]
    ) -> Answer | None:
        """Return None where the golden is for another batch or depth, or the kernel has conventions of its own.

        Raises OtherMaths where it is the golden that departs from the defaults. The output is laid out in the golden's
        shape, so that must be the shape of the reference's result, `like`.
        """
        key = _key(variant.subvariant, read_mode, given)
        what = f"for {given.sample.name} in {self._manifest_path}"
        entry, facts = self._entries.get(key, {}), json.loads(given.fingerprint)
        if self._is_outdated and entry.get("inputs") != facts["inputs"]:
            raise OtherMaths("checked by the reference, as the golden's release made other samples of these files")
        if key not in self._entries:
            raise self._error(what, f"is missing: there is no entry {key!r}, so the input or the variant is new")
        ours, theirs = facts.get("setting", {}), entry.get("setting", {})
        with self._reading(self._manifest_path):
            if ours != theirs and ours.keys() == theirs.keys():
                return None
            recorded = RPP if self._is_first_format else Mark("", tuple(entry["conventions"].items()))
        for part in ("inputs", "params", "setting"):
            if entry.get(part) != facts.get(part):
                raise self._error(what, f"is stale: it was made from other {part}")
        made_with = choices_for(self._domain, self._case, given.params, variant.depths, [recorded])
        if made_with != choices:
            if other := {name: value for name, value in made_with.items() if choices.get(name) != value}:
                raise OtherMaths(f"checked by the reference, as the golden was made with {spelled(other)}")
            return None
        with self._reading(self._archive_path):
            answer = _unpacked(self._arrays, key)
        if answer.values.shape != (shape := like().shape):
            raise self._error(what, f"is damaged or stale: it has the shape {answer.values.shape}, not {shape}")
        return answer

    @contextlib.contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise self._error(path, "is missing") from None
        except OSError as error:
            raise self._error(path, f"cannot be read: {error.strerror or error}") from None
        except _DAMAGE as error:
            raise self._error(path, f"is damaged: {type(error).__name__}: {error}") from None

    def _error(self, which: Path | str, fault: str) -> GoldenError:
        return GoldenError(f"the golden {which} {fault}; {self._remedy}")


class Written(NamedTuple):
    manifest: Path | None  # None if no sample was left
    bad_files: dict[str, str]  # causes by path
    left_out: dict[int, str]


def write(
    root: Path, domain: Domain, case: Case, inputs: Inputs, files: Sequence[tuple[Path, Path | None]], mark: Mark
) -> Written:
    """Make the goldens of one case from its reference and the mark's conventions, for the samples that it can take."""
    reader, references = SampleReader(domain, inputs.decoder), ReferenceRunner(domain)
    read_modes = _read_modes(domain, case)
    pair = domain.depths_of(case)[0]
    items = [Item(number, *paths) for number, paths in enumerate(files)]
    # Where an answer depends on the batch, that is the whole folder. Otherwise one file at a time spares memory.
    batches = [items] if {"place", "batch"} & set(case.needs) else [[item] for item in items]

    def kept(values: Array) -> Array:
        if case.storage.raw:
            return depth_conversion.stored_result(domain, case, values, pair[1])
        return domain.values.to_golden(values)

    def choices(given: SampleInputs) -> Choices:
        return choices_for(domain, case, given.params, pair, [mark])

    def answered(subvariant: Subvariant, read_mode: str, batch: Sequence[Item]) -> list[tuple[SampleInputs, Answer]]:
        params = [subvariant.over({**case.params, **inputs.overrides})] * len(batch)
        samples = reader.samples(case, batch, subvariant.read_mode or read_modes[read_mode], subvariant.operands)
        batch_inputs = resolve_inputs(domain, case, samples, params, pair)
        return [(given, references.answer(case, given, pair, choices(given)).map(kept)) for given in batch_inputs]

    written = Written(None, {}, {})
    entries: dict[str, Any] = {}
    arrays: dict[str, Any] = {}
    subvariants = [each for each in case.subvariants if inputs.keeps(case, each) and not each.formats]
    for subvariant, read_mode, batch in itertools.product(subvariants, read_modes, batches):
        sample_filter = BadSampleFilter(batch)
        for given, answer in sample_filter.run(functools.partial(answered, subvariant, read_mode)) or []:
            if (key := _key(subvariant.name, read_mode, given)) in entries:  # it only fills the batch
                continue
            made_with = {**defaults_for(domain, case, given.params, pair), **choices(given)}
            entries[key] = {"file": given.sample.name, **json.loads(given.fingerprint), "conventions": made_with}
            arrays |= _packed(answer, key)
        written.bad_files.update(sample_filter.bad_files)
        written.left_out.update(sample_filter.left_out)
    if not entries and (written.bad_files or written.left_out):
        return written

    manifest_path, archive_path = _paths(root, domain, case.name)
    _save_pair(manifest_path, _folders(root, inputs), entries, archive_path, arrays)
    return written._replace(manifest=manifest_path)


def require_replaceable(
    root: Path, domain: Domain, case: Case, inputs: Inputs, files: Sequence[tuple[Path, Path | None]]
) -> None:
    """Raise UsageError unless the case's files in `root` are goldens of the same folders, or of samples still here."""
    manifest_path, archive_path = _paths(root, domain, case.name)
    if not own_files.has_content(manifest_path, own_files.GOLDEN_MANIFEST):
        own_files.refuse_to_replace(filter(os.path.isfile, (manifest_path, archive_path)), "--output_path")
        return
    try:
        manifest = json.loads(manifest_path.read_bytes())
        if manifest["format"] > FORMAT:
            raise UsageError(f"{manifest_path} is of a later release of augsuite: give another --output_path")
        end = -1 if "batch" in case.needs else None  # the last digest is then that of the whole batch
        missing = {tuple(entry["inputs"][:end]): entry["file"] for entry in manifest["entries"].values()}
    except _DAMAGE:
        return  # it serves nobody, and making it anew is the remedy
    if manifest.get("folders") == _folders(root, inputs):
        return
    reader = SampleReader(domain, inputs.decoder)
    subvariants = [each for each in case.subvariants if inputs.keeps(case, each) and not each.formats]
    for (number, paths), subvariant, read_mode in itertools.product(
        enumerate(files), subvariants, _read_modes(domain, case).values()
    ):
        read = functools.partial(
            reader.samples, case, read_mode=subvariant.read_mode or read_mode, operands=subvariant.operands
        )
        for sample in BadSampleFilter([Item(number, *paths)]).run(read) or []:
            missing.pop(sample.digests, None)
    for name in missing.values():
        raise UsageError(
            f"{manifest_path} holds goldens of other inputs, such as {name}: "
            f"give another --output_path, or delete it and {archive_path.name}"
        )


def _folders(root: Path, inputs: Inputs) -> list[str]:
    """List the input folders, relative to the goldens so that the two move together. Generated inputs have a name."""
    return [
        Path(os.path.relpath(folder.resolve(), root.resolve()) if folder.exists() else folder).as_posix()
        for folder in (inputs.folder, inputs.second_folder)
        if folder
    ]


def _save_pair(
    manifest_path: Path, folders: list[str], entries: dict[str, Any], archive_path: Path, arrays: dict[str, Any]
) -> None:
    """Neither file is replaced until both are whole on the disk."""
    with saving.draft_of(manifest_path) as manifest, saving.draft_of(archive_path) as archive:
        with archive.open("wb") as file:
            np.savez_compressed(file, **arrays)
        saving.flush(archive)
        # An entry to a line, so that a change of parameters reads well in a diff.
        lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(entry)}" for key, entry in entries.items())
        head = f'"format": {FORMAT}, "sha256": "{_checksum(archive)}", "folders": {json.dumps(folders)}'
        text = f'{{{head}, "entries": {{\n{lines}\n}}}}\n'
        with saving.writing(manifest_path):
            manifest.write_text(text)
            saving.flush(manifest)
            with contextlib.suppress(FileNotFoundError):
                manifest_path.open("r+b").close()  # what would stop the second step must stop the first
        with interrupts.deferred():
            archive.replace(archive_path)
            with saving.writing(manifest_path):
                manifest.replace(manifest_path)


def _is_first_release(manifest_path: Path) -> bool:
    """Say whether a manifest is missing from a folder that has others of the first format."""
    for other in () if manifest_path.exists() else manifest_path.parent.glob("*.json"):
        with contextlib.suppress(OSError, *_DAMAGE):
            if json.loads(other.read_bytes())["format"] == 1:
                return True
    return False


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_modes(domain: Domain, case: Case) -> dict[str, str]:
    """Map the read modes that keys have to those that samples are read by. A raw golden is of one depth."""
    depth = domain.depths_of(case)[0][0] if case.storage.raw else ""
    layouts = [layout for layout, _ in domain.layouts_of(case)]
    return {read_mode_of(domain, case, layout): read_mode_of(domain, case, layout, depth) for layout in layouts}


def _paths(root: Path, domain: Domain, case_name: str) -> tuple[Path, Path]:
    return root / domain.name / f"{case_name}.json", root / domain.name / f"{case_name}.npz"


def _key(subvariant: str, read_mode: str, given: SampleInputs) -> str:
    return f"{_stem(subvariant, read_mode)}-{given.sample.number}".removeprefix("-")


def _stem(subvariant: str, read_mode: str) -> str:
    return "-".join(filter(None, [subvariant, read_mode]))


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
    at, options = arrays[f"{key}.at"], arrays[f"{key}.options"]
    if at.dtype != np.uint32 or options.shape[1:] != at.shape or (at >= values.size).any():
        raise ValueError(f"the ties of {key} do not fit its values")
    return Answer(values, Ties(at, options, span=f"{key}.span" in arrays))
