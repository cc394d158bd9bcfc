"""The layouts, tolerances and sub-variants that the image families share."""

from augsuite.cases import Subvariant, Tolerance

RGB_LAYOUTS = (("PKD3", "PKD3"), ("PKD3", "PLN3"), ("PLN3", "PLN3"), ("PLN3", "PKD3"))
ALL_LAYOUTS = (*RGB_LAYOUTS, ("PLN1", "PLN1"))

_F16_ROUNDING = 2.0**-12  # half the spacing of float16 just below 1


def _limits(levels: int, float32: float) -> dict[str, float]:
    return {"U8": levels, "I8": levels, "F16": _F16_ROUNDING + float32, "F32": float32}


def arithmetic(why: str, *, float32: float = 2e-6, per_pixel: float = 0.0) -> Tolerance:
    """An error of `float32` before the store, which in integers can round a near-tie the other way."""
    return Tolerance(_limits(1, float32), why, per_pixel)


FLOAT32 = arithmetic("a few float32 roundings")
MOVED = Tolerance(_limits(0, 2.0**-23), "values are only moved; a change of depth rounds once")
INTERPOLATED = arithmetic("a float32 position loses precision as the picture grows", per_pixel=2.0**-22)

_INTERPOLATION_NAMES = {"nearest": "NearestNeighbor"}


def interpolations(*kinds: str) -> tuple[Subvariant, ...]:
    return tuple(
        Subvariant(
            f"interpolationType{_INTERPOLATION_NAMES.get(kind, kind.title())}",
            {"interpolation": kind},
            MOVED if kind == "nearest" else None,
        )
        for kind in kinds
    )


KERNEL_SIZES = tuple(Subvariant(f"kernelSize{size}", {"kernel_size": size}) for size in (3, 5, 7, 9))

SHORT_OF_THE_EDGE = "RPP's bilinear sampling never reads the last row and column, which rpp_compat imitates"
