"""Reads the files of a batch, and pairs them where an op has two inputs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from augsuite.cases import Case, Operands, Shape, Unsuitable
from augsuite.domains import Domain
from augsuite.engine.cache import Cache
from augsuite.engine.inputs.sample_inputs import Sample, UnreadableSample, UnsuitableSample, digest, made_for
from augsuite.errors import Unreadable
from augsuite.plan.jobs import Item, Settings
from augsuite.references import Array

_DECODINGS = 2  # of one sample in one read mode: its two inputs


class SampleReader:
    """Decodes each file once, and keeps the latest."""

    def __init__(self, domain: Domain, decoder: str, cache_bytes: int = Settings.cache_bytes, stretch: int = 1) -> None:
        self._domain = domain
        self._decoder = decoder
        self._samples: Cache[tuple[Array, str]] = Cache(cache_bytes, lambda kept: kept[0].nbytes)
        self._stretch, self._read_modes = stretch, set[str]()

    def samples(
        self, case: Case, items: Sequence[Item], read_mode: str, operands: Operands | None = None
    ) -> list[Sample]:
        made: dict[int, Sample] = {}
        for item in items:
            if item.number not in made:
                made[item.number] = made_for(case, self._sample(item, read_mode, case.sources.count), operands)
        return [made[item.number] for item in items]

    def _sample(self, item: Item, read_mode: str, count: int) -> Sample:
        named = Sample(item.number, item.name or item.path.name, (), path=item.path)
        try:
            first, first_digest = self._read(item.path, read_mode)
        except Unsuitable as reason:
            raise UnsuitableSample(named, reason) from None
        alone = named._replace(sources=(first,), digests=(first_digest,), shape_read=first.shape)
        if count == 1:
            return alone
        remark = ""
        if item.second_path is None:
            second, second_digest = first[::-1], f"{first_digest} reversed"
        else:
            second, second_digest = self._read(item.second_path, read_mode)
            if second.shape != first.shape:
                second, second_digest = _scaled(second, first.shape), f"{second_digest} scaled"
                remark = f"its second input, {item.second_path.name}, is scaled to its size"
        return alone._replace(sources=(first, second), digests=(first_digest, second_digest), remark=remark)

    def _read(self, path: Path, read_mode: str) -> tuple[Array, str]:
        def decode() -> tuple[Array, str]:
            try:
                sample = self._domain.read(path, read_mode, self._decoder)
            except Unreadable as error:
                raise UnreadableSample(path, error) from None
            return sample, digest(sample)

        self._read_modes.add(read_mode)
        self._samples.most = _DECODINGS * self._stretch * len(self._read_modes)
        return self._samples.get((path, read_mode), decode)


def _scaled(sample: Array, shape: Shape) -> Array:
    """Scale by the nearest value, in whole numbers, so that a golden's input is the same on every machine."""
    for axis, (old, new) in enumerate(zip(sample.shape, shape, strict=True)):
        sample = sample.take((2 * np.arange(new) + 1) * old // (2 * new), axis)
    return sample
