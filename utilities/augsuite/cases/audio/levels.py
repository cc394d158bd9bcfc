"""Cases that change each value of a clip by itself."""

from __future__ import annotations

import math

from augsuite.cases import Tolerance, each
from augsuite.cases.audio.clips import power_spectrogram
from augsuite.cases.audio.common import case, variant, zero_or
from augsuite.cases.draws import between
from augsuite.references import audio

_ONE_ROUNDING = Tolerance({"F32": 0}, "the result and its golden each round once", relative={"F32": 2.0**-23})

CASES = (
    case(
        1,
        "to_decibels",
        reference=audio.to_decibels,
        params={"cut_off_db": math.log(1e-20), "multiplier": math.log(10), "reference_magnitude": 1.0},
        subvariants=(
            variant(),
            variant(
                "spectrogram",
                {"cut_off_db": each(-200.0, -80.0, -60.0), "multiplier": 10.0, "reference_magnitude": 0.0},
                source=power_spectrogram,
            ),
        ),
        fuzz={
            "cut_off_db": between(-200, 0),
            "multiplier": between(1, 20),
            "reference_magnitude": zero_or(between(2**-7, 10)),
        },
        tolerance=Tolerance({"F32": 1e-4}, "a few float32 roundings of values up to 200"),
    ),
    case(
        8,
        "audio_tensor_add_tensor",
        reference=audio.audio_tensor_add_tensor,
        params={"src2": each(2.0, -0.5, 0.125)},
        fuzz={"src2": between(-4, 4)},
        tolerance=_ONE_ROUNDING,
    ),
    case(
        9,
        "audio_tensor_mul_scalar",
        reference=audio.audio_tensor_mul_scalar,
        params={"scalar_value": each(2.0, -0.75, 10.0)},
        fuzz={"scalar_value": between(-4, 4)},
        tolerance=_ONE_ROUNDING,
    ),
)
