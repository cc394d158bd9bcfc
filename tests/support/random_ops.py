"""Trials of the ops that take a seed. Every back end must give the interpreter's very bits."""

from seeded_calls import DEPTH_PAIRS, LAYOUT_PAIRS, Call, Variant


def _call(op, fixed, **ranges):
    def draw(rng):
        drawn = {name: rng.uniform(*to) if isinstance(to, tuple) else rng.choice(to) for name, to in ranges.items()}
        return drawn | {"seed": int(rng.integers(2**63))}

    return Call(op, fixed, draw)


_DROPS = {"rain_percentage": (0, 5), "rain_height": [1, 6, 45], "slant_angle": (-90, 90), "alpha": (0, 1)}
_CALLS = [
    _call("jitter", {}, kernel_size=[1, 3, 9, 2**31 - 1]),
    _call("noise", {"noise_type": "salt_and_pepper"}, noise_probability=(0, 1), salt_value=(0, 1)),
    _call("noise", {"noise_type": "gaussian"}, mean=(-0.2, 0.2), std_dev=(0, 0.5)),
    _call("noise", {"noise_type": "shot"}, shot_noise_factor=[0, 1e-9, 0.5, 30, 80, 1e6]),
    _call("fog", {}, intensity_factor=(0, 0.5), gray_factor=(0, 1)),
    _call("rain", {"rain_width": 1}, **_DROPS),
    _call("rain", {"rain_width": 11}, **_DROPS),
    _call("spatter", {}, spatter_color=[[65, 50, 23], [0, 255, 7.5]]),
    _call("noise", {"noise_type": "gaussian", "rpp_compat": True}, mean=(-0.2, 0.2), std_dev=(0, 0.5)),
]
VARIANTS = [Variant(call, LAYOUT_PAIRS[n % 5], DEPTH_PAIRS[(n + 1) % 8]) for n, call in enumerate(_CALLS)]
