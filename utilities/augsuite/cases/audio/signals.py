"""The cases of silence and of another rate."""

from __future__ import annotations

from augsuite.cases import RppGolden, Tolerance, each
from augsuite.cases.audio.clips import several_channels
from augsuite.cases.audio.common import RATES, case, variant, zero_or
from augsuite.cases.draws import between, one_of, shared, whole
from augsuite.references import audio

CASES = (
    case(
        0,
        "non_silent_region_detection",
        reference=audio.non_silent_region_detection,
        params={"cut_off_db": -60.0, "window_length": 2048, "reference_power": 0.0, "reset_interval": 8192},
        subvariants=(
            variant(),
            variant("cutOff20", {"cut_off_db": -20.0}),
            variant("shortWindow", {"cut_off_db": each(-30.0, -45.0, -12.0), "window_length": each(101, 256, 1)}),
            variant("referencePower", {"reference_power": each(1.0, 1e8, 50.0), "reset_interval": -1}),
        ),
        fuzz={
            "cut_off_db": between(-80, 0),
            "window_length": whole(1, 2500),
            "reference_power": zero_or(between(2**-10, 4)),
            "reset_interval": shared(one_of(-1, 1, 100, 8192)),
        },
        depths=(("F32", "I32"),),
        raw=True,
        reduces=True,
        rpp=RppGolden(
            constants={
                "": ((0, 35840), (0, 33680), (0, 34160)),
                "cutOff20": ((3397, 29952), (5665, 22084), (3408, 27422)),
            }
        ),
        tolerance=Tolerance({"I32": 0}, "exact, but a power within 1e-4 of the threshold may count either way"),
    ),
    case(
        6,
        "resample",
        reference=audio.resample,
        params={"in_rate": 16000, "out_rate": 18400, "quality": 50},
        subvariants=(
            variant(),
            variant("down", {"in_rate": each(48000, 44100, 22050), "out_rate": 16000, "quality": 100}),
            variant("stereo", {"out_rate": each(11025, 16000, 17000), "quality": 0}, source=several_channels),
        ),
        fuzz={"in_rate": RATES, "out_rate": RATES, "quality": shared(whole(0, 100))},
        rpp=RppGolden(
            slot=(41216,),
            tolerance=Tolerance({"F32": 3e-4}, "RPP's position is a float32 sum"),
            fault="its position is summed in float32, and drifts",
        ),
        tolerance=Tolerance({"F32": 2e-5}, "a float32 sum of up to 128 taps, each interpolated in a table"),
    ),
)
