"""A peer agrees with the references or differs as it declares, and declares nothing else."""

import contextlib
import dataclasses
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import augprim as ap
import augsuite
from augsuite import bundled, implementations
from augsuite.conventions import CONVENTIONS
from augsuite.engine.run_job import JobRunner
from augsuite.errors import UsageError
from augsuite.implementations import PreparedCall, Request
from augsuite.implementations.peers import Op, Peer
from augsuite.results import Status

QA = ("--qa_mode", 1, "--bit_depths", "U8", "F32")
ONE = ("--case_list", "brightness", "--layouts", "PKD3", "--bit_depths", "U8")
PICTURES = bundled.ROOT / "TEST_IMAGES"


@pytest.fixture
def trials(make_plan, tmp_path):
    """Each job's op and outcome. None may fail."""

    def run(*arguments, suite="image", edges=False):
        planned = make_plan(*arguments, suite=suite, edges=edges)
        try:
            job_runner = JobRunner(planned.settings)
        except UsageError as error:
            pytest.skip(str(error))
        done = [(job.variant, job_runner.run(job)) for group in planned.groups(tmp_path) for job in group]
        names = {case.number: f"{suite}_{case.name}" for case in augsuite.domains.load(suite).cases}
        if bad := [
            f"{names[v.case]} {v.subvariant} {v.input_layout} {v.depth_tag}: {o.reason}"
            for v, o in done
            if o.status.is_bad
        ]:
            pytest.fail("\n".join(bad), pytrace=False)
        return [(names[variant.case], outcome) for variant, outcome in done]

    return run


def unneeded(peer, done):
    return [d for d in peer.differences if not any(op == d.op and d.why in outcome.reason for op, outcome in done)]


def on_gpu(*values):
    return pytest.param(*values, marks=pytest.mark.gpu)


@pytest.mark.parametrize(
    ("name", "backend", "passes"),
    [
        ("opencv", "host", 535),
        ("pillow", "host", 24),
        ("torchvision", "host", 470),
        on_gpu("torchvision", "gpu", 470),
        on_gpu("npp", "gpu", 300),
    ],
)
def test_an_image_peer_agrees_or_differs_as_it_declares(trials, name, backend, passes):
    done = trials(*QA, "--impl", name, "--backend", backend)
    assert sum(outcome.status is Status.PASSED for _, outcome in done) >= passes


@pytest.mark.parametrize("how", ["first way", "last way", "equal sizes"])
@pytest.mark.parametrize(
    ("name", "backend", "passes"),
    [
        ("albucore", "host", 46),
        ("cykooz", "host", 36),
        ("dali", "host", 135),
        on_gpu("dali", "gpu", 135),
        on_gpu("cvcuda", "gpu", 300),
    ],
)
def test_each_way_of_a_fast_peer_agrees_or_differs_as_it_declares(trials, monkeypatch, name, backend, passes, how):
    try:
        ops = implementations.load(name, backend, 1).ops
    except UsageError as error:
        pytest.skip(str(error))
    bind = Peer.bind

    def last_way(peer, request):
        prepared = bind(peer, request)
        return dataclasses.replace(prepared, ways=prepared.ways[-1:])

    if how == "last way":
        monkeypatch.setattr(Peer, "bind", last_way)
    inputs = ("--size", 48, 64, "--batch_size", 6) if how == "equal sizes" else ()
    cases = [op.removeprefix("image_") for op in ops]
    done = trials(*QA, "--impl", name, "--backend", backend, "--threads", 2, *inputs, "--case_list", *cases)
    passed = [op for op, outcome in done if outcome.status is Status.PASSED]
    assert set(passed) == set(ops) and len(passed) >= passes


WARPS = ("rotate", "warp_affine", "remap")
RESIZES = ("resize", "resize_crop_mirror", "resize_mirror_normalize", "pixelate")


@pytest.mark.parametrize(
    ("name", "backend", "cases"),
    [
        ("opencv", "host", (*WARPS, *RESIZES, "warp_perspective", "lens_correction", "box_filter", "color_twist")),
        ("pillow", "host", ("resize",)),
        ("cykooz", "host", ("resize",)),
        ("albucore", "host", ("brightness", "crop_mirror_normalize")),
        # On the host, torch 2.13 resizes floats to one column wrongly if it antialiases.
        ("torchvision", "host", (*WARPS, "box_filter", "gaussian_filter", "histogram_equalize")),
        on_gpu("torchvision", "gpu", (*WARPS, "box_filter", "gaussian_filter", "histogram_equalize")),
    ],
)
def test_its_marks_hold_in_a_sweep(trials, name, backend, cases):
    selection = ("--layouts", "PKD3", "PLN1", "--case_list", *cases)
    done = trials(*QA, "--impl", name, "--backend", backend, "--sweep", 20, *selection)
    checked = [op for op, outcome in done if outcome.status is Status.PASSED]
    assert all(checked.count(f"image_{case}") > 3 for case in cases)


@pytest.mark.parametrize(
    ("name", "selection", "declined"),
    [
        ("opencv", "color_to_greyscale", "takes no empty sample"),
        ("opencv", "brightness", "takes floats from 0 to 1"),
        ("opencv", "tensor_min", "what NaN gives"),
        ("opencv", "remap --variants Nearest", "below 32,767"),
        ("opencv", "channel_dropout", ""),
        ("opencv", "emboss --variants 9", ""),
        ("torchvision", "solarize", "takes floats from 0 to 1"),
        ("torchvision", "tensor_max", ""),
        ("torchvision", "channel_dropout", ""),
        ("torchvision", "remap --variants Nearest", ""),
        ("torchvision", "resize --variants Nearest", ""),
    ],
)
def test_on_the_edge_inputs_it_passes_or_declines(trials, name, selection, declined):
    flags = f"--qa_mode 1 --impl {name} --bit_depths F32 --layouts PKD3 --case_list {selection}"
    done = [outcome for _, outcome in trials(*flags.split(), edges=True)]
    assert done[0].status is Status.PASSED
    assert declined in " ".join(reason for outcome in done for reason in outcome.declined.values())


@pytest.mark.parametrize(
    ("case", "body", "convention"),
    [
        ("solarize", "np.where(image >= 255 * threshold, 255 - image, image)", "solarize_bound=exact"),
        ("tensor_max", "image.max().reshape(1)", "nan_extremes=kept"),
    ],
)
def test_plain_numpy_needs_its_convention(outcomes, tmp_path, case, body, convention):
    source = f"@augsuite.per_sample\ndef image_{case}(image, threshold=0):\n    return {body}"
    (tmp_path / "plain.py").write_text(f"import augsuite, numpy as np\n{source}")
    depth = "U8" if case == "solarize" else "F32"
    flags = "--qa_mode", 1, "--impl", tmp_path / "plain.py", "--layouts", "PLN1", "--bit_depths", depth
    for marks, fails in (((), True), (("--convention", convention), False)):
        done = outcomes(*flags, "--case_list", case, *marks, edges=True)
        assert any(outcome.status.is_bad for outcome in done) == fails
    assert done[0].status is Status.PASSED


@pytest.mark.parametrize(
    ("name", "backend", "passes"), [("librosa", "host", 8), ("torchaudio", "host", 8), on_gpu("torchaudio", "gpu", 7)]
)
def test_an_audio_peer_agrees_or_differs_as_it_declares(trials, name, backend, passes):
    arguments = ("--qa_mode", 1, "--impl", name, "--backend", backend)
    done = trials(*arguments, suite="audio")
    assert sum(outcome.status is Status.PASSED for _, outcome in done) >= passes
    peer = implementations.load(name, backend, 1)
    if rare := {difference.op.removeprefix("audio_") for difference in unneeded(peer, done)}:
        done += trials(*arguments, "--case_list", *rare, "--sweep", 150, suite="audio")
    assert unneeded(peer, done) == []


@pytest.mark.parametrize(
    ("name", "convention", "selection"),
    [
        ("opencv", "cubic_a", ("resize", "--variants", "Bicubic")),
        ("opencv", "between_steps", ("resize_mirror_normalize", "--param", "std_dev=0.2")),
        ("opencv", "between_steps", ("color_twist", "--param", "brightness=4")),
        ("opencv", "hsv", ("hue",)),
        ("opencv", "hsv", ("saturation",)),
        ("opencv", "blur_weights", ("gaussian_filter", "--variants", 7, 9, "--size", 480, 640)),
        ("opencv", "grey_weights", ("sobel_filter", "--variants", "kernelSize3_gradientXY", "--size", 200, 300)),
        ("opencv", "equalize_ycbcr", ("histogram_equalize",)),
        ("opencv", "footroom", ("yuv_to_rgb",)),
        ("pillow", "resize_edge", ("hq_resize", "--variants", "Linear")),
        ("pillow", "resize_passes", ("resize", "--variants", "Lanczos", "--sweep", 10)),
        ("torchvision", "hq_filter", ("hq_resize", "--variants", "Cubic")),
        ("torchvision", "warp_halves", ("remap", "--variants", "NearestNeighbor")),
        ("torchvision", "grey_weights", ("color_to_greyscale",)),
        ("torchvision", "equalize_table", ("histogram_equalize",)),
    ],
)
def test_a_peer_fails_without_a_convention_that_it_declares(trials, outcomes, monkeypatch, name, convention, selection):
    arguments = (*QA, "--impl", name, "--layouts", "PKD3", "PLN1", "--case_list", *selection)
    assert Status.PASSED in {outcome.status for _, outcome in trials(*arguments)}
    monkeypatch.setitem(CONVENTIONS, convention, CONVENTIONS[convention]._replace(matters=lambda facts: False))
    assert Status.FAILED in {outcome.status for outcome in outcomes(*arguments)}


@pytest.mark.parametrize(
    "case",
    ["resize", "pixelate", "box_filter", "gaussian_filter", "sobel_filter", "rotate", "warp_affine", "remap"],
)
def test_the_preset_is_right_for_plain_calls_of_opencv(trials, outcomes, case):
    kernels = Path(__file__).with_name("plain_opencv.py")
    arguments = (*QA, "--impl", kernels, "--layouts", "PKD3", "PLN1", "--case_list", case, "--sweep", 10)
    assert Status.PASSED in {outcome.status for _, outcome in trials(*arguments, "--convention", "opencv")}
    if case in ("resize", "pixelate") or case.endswith("filter"):  # the warps' conventions depend on the release
        assert Status.FAILED in {outcome.status for outcome in outcomes(*arguments)}


@pytest.mark.parametrize(
    ("op", "dtype", "params", "declines"),
    [
        ("rotate", np.uint8, {"interpolation": "nearest"}, True),
        ("remap", np.uint8, {"interpolation": "nearest"}, True),
        ("resize", np.uint8, {"interpolation": "bilinear"}, True),
        ("resize", np.uint8, {"interpolation": "gaussian"}, True),
        ("resize", np.uint8, {"interpolation": "bicubic"}, False),
        ("resize", np.float32, {"interpolation": "bicubic"}, True),
        ("color_jitter", np.uint8, {}, True),
        ("emboss", np.float32, {}, True),
        ("emboss", np.uint8, {}, False),
    ],
)
def test_a_peer_declines_rpp_compat_where_it_changes_the_result(op, dtype, params, declines):
    peer = Peer("some", {f"image_{op}": Op(print)}, (), lambda function, request: PreparedCall([], print))
    batch = ap.batch([np.zeros((4, 5, 3), dtype)])
    request = Request(f"image_{op}", [batch], [{**params, "rpp_compat": True}], [()], batch, optional=["rpp_compat"])
    with pytest.raises(NotImplementedError, match="RPP") if declines else contextlib.nullcontext():
        peer.bind(request)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package that registers the peer `fake`, whose brightness is too high by some levels."""

    def install(declaration, excess):
        record = tmp_path / "fake_peer-1.dist-info"
        record.mkdir()
        (record / "METADATA").write_text("Metadata-Version: 2.1\nName: fake-peer\nVersion: 1\n")
        (record / "entry_points.txt").write_text("[augsuite.implementations]\nfake = fake_peer\n")
        source = f"""
            import augsuite

            {declaration}
            @augsuite.per_sample
            def image_brightness(image, *, alpha, beta):
                return alpha * image.astype(float) + beta + {excess}
        """
        (tmp_path / "fake_peer.py").write_text(textwrap.dedent(source))
        monkeypatch.syspath_prepend(tmp_path)

    yield install
    sys.modules.pop("fake_peer", None)


@pytest.mark.parametrize(
    ("declaration", "excess", "status"),
    [
        ("", 0, Status.PASSED),
        ("", 2, Status.FAILED),
        ("@augsuite.differs('it is brighter')", 0, Status.PASSED),
        ("@augsuite.differs('it is brighter', dtype='uint8', channels=3)", 2, Status.SKIPPED),
        ("@augsuite.differs('it is brighter', beta=-60)", 2, Status.SKIPPED),
        ("@augsuite.differs('it is brighter', dtype='float32')", 2, Status.FAILED),
        ("@augsuite.differs('it is brighter')", 60, Status.FAILED),
    ],
)
def test_a_registered_peer_under_test_and_as_a_baseline(install, outcomes, kernel, declaration, excess, status):
    install(declaration, excess)
    (tested,) = outcomes("--qa_mode", 1, *ONE, "--impl", "fake")
    assert tested.status is status
    assert (tested.reason == "other maths: it is brighter") == (status is Status.SKIPPED)

    timing = ("--test_type", 1, "--num_runs", 1, "--input_path1", PICTURES / "three_images_mixed_src1")
    (timed,) = outcomes(*ONE, *timing, "--batch_size", 3, "--impl", kernel(), "--baseline", "fake")
    if status is Status.FAILED:
        assert not timed.timing.baselines and "fake was left out" in timed.reason
    else:
        assert timed.timing.baselines[0].note == ("it is brighter" if declaration else "")


def test_a_difference_needs_a_reason():
    with pytest.raises(TypeError, match="reason"):
        augsuite.differs(lambda: None)
