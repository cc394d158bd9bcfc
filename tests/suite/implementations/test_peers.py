"""A peer agrees with the references or differs as it declares, and declares nothing else."""

import shutil
import sys
import textwrap

import cv2
import numpy as np
import pytest

import augsuite
from augsuite import bundled, implementations
from augsuite.engine.run_job import JobRunner
from augsuite.errors import UsageError
from augsuite.references.image import jpeg_and_yuv, resampling, warps
from augsuite.results import Status

QA = ("--qa_mode", 1, "--bit_depths", "U8", "F32")
ONE = ("--case_list", "brightness", "--layouts", "PKD3", "--bit_depths", "U8")
PICTURES = bundled.ROOT / "TEST_IMAGES"


def folder_of(path, *pictures):
    path.mkdir()
    for picture in pictures:
        shutil.copy(PICTURES / "eight_images_mixed_src1" / picture, path)
    return path


@pytest.fixture
def trials(make_plan, tmp_path):
    """Each job's op and outcome. None may fail."""

    def run(*arguments, suite="image"):
        planned = make_plan(*arguments, suite=suite)
        try:
            job_runner = JobRunner(planned.settings)
        except UsageError as error:
            pytest.skip(str(error))
        done = [(job.variant, job_runner.run(job)) for group in planned.groups(tmp_path) for job in group]
        assert [(v, o.reason) for v, o in done if o.status not in (Status.PASSED, Status.SKIPPED)] == []
        names = {case.number: f"{suite}_{case.name}" for case in augsuite.domains.load(suite).cases}
        return [(names[variant.case], outcome) for variant, outcome in done]

    return run


def unneeded(peer, done):
    return [d for d in peer.differences if not any(op == d.op and d.why in outcome.reason for op, outcome in done)]


def on_gpu(*values):
    return pytest.param(*values, marks=pytest.mark.gpu)


@pytest.mark.parametrize(
    ("name", "backend", "passes"),
    [
        ("opencv", "host", 450),
        ("pillow", "host", 3),
        ("torchvision", "host", 300),
        on_gpu("torchvision", "gpu", 300),
        on_gpu("npp", "gpu", 300),
    ],
)
def test_an_image_peer_agrees_or_differs_as_it_declares(trials, tmp_path, name, backend, passes):
    arguments = (*QA, "--impl", name, "--backend", backend)
    done = trials(*arguments)
    assert sum(outcome.status is Status.PASSED for _, outcome in done) >= passes
    peer = implementations.load(name, backend, 1)
    if rare := {difference.op.removeprefix("image_") for difference in unneeded(peer, done)}:
        larger = folder_of(tmp_path / "larger", "1_img150x150.jpg", "2_img224x224.jpg", "3_img301x199.jpg")
        done += trials(*arguments, "--input_path1", larger, "--layouts", "PKD3", "PLN1", "--case_list", *rare)
    if "gaussian_filter" in rare:  # coarse weights need a sharp edge to show
        done += trials(*arguments, "--size", 480, 640, "--layouts", "PKD3", "--case_list", "gaussian_filter")
    if "resize_mirror_normalize" in rare:  # a rounding between its steps shows once it is magnified
        done += trials(*arguments, "--param", "std_dev=0.25", "--case_list", "resize_mirror_normalize")
    # NPP's batch calls are not its first way, and OpenCV 4 changed its warps from one release to the next.
    if name != "opencv" or cv2.getVersionMajor() >= 5:
        assert [difference for difference in unneeded(peer, done) if "batch call" not in difference.why] == []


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


def _other_cubic(monkeypatch):
    def weight(t, a=-0.75):
        return np.where(t <= 1, (a + 2) * t**3 - (a + 3) * t**2 + 1, a * (t - 1) * (t - 2) ** 2 * (t < 2))

    monkeypatch.setitem(resampling.FILTERS, "bicubic", resampling.FILTERS["bicubic"]._replace(weight=weight))


def _soft_edge(monkeypatch):
    def sample(src, x, y, doubt, *others, original=warps.sample, **keywords):
        return original(np.pad(src, ((1, 1), (1, 1), (0, 0))), x + 1, y + 1, doubt, *others, **keywords)

    monkeypatch.setattr("augsuite.references.image.warps.sample", sample)


def _raised_black(monkeypatch):
    def to_rgb(src, *arguments, original=jpeg_and_yuv._to_rgb, **keywords):
        height = len(src) * 2 // 3
        return original(np.vstack([np.maximum(src[:height], 16), src[height:]]), *arguments, **keywords)

    monkeypatch.setattr(jpeg_and_yuv, "_to_rgb", to_rgb)


@pytest.mark.skipif(cv2.getVersionMajor() < 5, reason="the warps of OpenCV 4 round their positions as well")
@pytest.mark.parametrize(
    ("change", "selection"),
    [
        (_other_cubic, ("resize", "--variants", "Bicubic")),
        (_soft_edge, ("rotate", "warp_affine", "warp_perspective", "lens_correction", "--variants", "Bilinear")),
        (_raised_black, ("yuv_to_rgb",)),
    ],
    ids=["cubic", "edge", "black"],
)
def test_opencv_passes_once_the_reference_has_its_maths(trials, tmp_path, monkeypatch, change, selection):
    pictures = folder_of(tmp_path / "one", "1_img150x150.jpg")
    arguments = ("--qa_mode", 1, "--impl", "opencv", "--input_path1", pictures, "--bit_depths", "U8", "--case_list")
    before = trials(*arguments, *selection)
    change(monkeypatch)
    after = trials(*arguments, *selection)
    statuses = [new.status for (_, old), (_, new) in zip(before, after, strict=True) if "other maths" in old.reason]
    assert set(statuses) == {Status.PASSED}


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
