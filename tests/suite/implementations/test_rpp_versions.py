"""RPP after 2.0, against stand-ins that are compiled here."""

import ctypes
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from augsuite import domains, implementations
from augsuite.implementations.elf import defines
from augsuite.implementations.rpp import Rpp
from augsuite.plan.jobs import SUITES
from augsuite.results import Status

HERE = Path(__file__).parent
ONE_VARIANT = ("--layouts", "PKD3", "--bit_depths", "U8")
BOX = ("box_filter", "--variants", 3, *ONE_VARIANT)
TENSORS = "RppPtr_t srcPtr, RpptDescPtr srcDescPtr, RppPtr_t dstPtr, RpptDescPtr dstDescPtr"
ROIS = "RpptROIPtr rois,\n RpptRoiType roiType, rppHandle_t rppHandle"

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


def build(target, source, *flags):
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", target, *flags, "-lm"], check=True)
    return target


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    return {
        "plain": build(folder / "plain", HERE / "fake_rpp.c", "-Wl,-soname,librpp.so.2"),
        "border": build(folder / "border", HERE / "fake_rpp.c", "-DWITH_BORDER", "-Wl,-soname,librpp.so.2"),
        "unified": build(folder / "unified", HERE / "fake_rpp_3.c", "-Wl,-soname,librpp.so.3"),
    }


@pytest.fixture
def install(builds, tmp_path):
    """Lays a build out as an installed RPP, with a header if there is something to declare."""

    def lay_out(kind, version, declared=""):
        prefix = tmp_path / f"{kind}{version}"
        (prefix / "lib").mkdir(parents=True)
        if declared:
            (prefix / "include" / "rpp").mkdir(parents=True)
            (prefix / "include" / "rpp" / "rppt_some.h").write_text(f"/* RppStatus rppt_no(int); */\n{declared}")
        return shutil.copy(builds[kind], prefix / "lib" / f"librpp.so{version}")

    return lay_out


@pytest.fixture
def tested(outcomes):
    return lambda library, *flags, **suite: outcomes("--qa_mode", 1, "--impl", library, "--case_list", *flags, **suite)


def variable(library, name):
    return ctypes.c_int.in_dll(ctypes.CDLL(str(library)), name)


def test_every_case_with_a_number_of_rpp_s_is_bound(install):
    rpp = Rpp(install("unified", ".3.2.0"), 1)
    cases = [f"{suite}_{case.name}" for suite in SUITES for case in domains.load(suite).cases if case.number < 200]
    assert len(cases) > 100
    assert [case for case in cases if not rpp.has(case)] == []


COLOR = "--bit_depths U8 --layouts PKD3 --sweep 4"
GREY = "--bit_depths U8 --layouts PLN1 --sweep 4"
BOTH = "--bit_depths U8 --layouts PKD3 PLN1 --sweep 6"


@pytest.mark.parametrize(
    ("suite", "flags"),
    [
        *(("image", f"{case} {COLOR}") for case in ("brightness", "hue", "saturation", "posterize", "solarize")),
        *(("image", f"{case} {GREY}") for case in ("snow", "tone_map", "fisheye")),
        *(("image", f"{case}_dropout {BOTH}") for case in ("channel", "coarse", "cutout", "grid")),
        *(("image", f"{case} --variants 3 5 {GREY}") for case in ("box_filter", "median_filter", "erode", "dilate")),
        ("image", f"emboss --variants kernelSize3 kernelSize5 {GREY}"),
        ("image", f"sobel_filter --variants kernelSize3_gradientY kernelSize3_gradientXY {BOTH} --roi 3 5 16 9"),
        ("image", f"random_erase {BOTH}"),
        ("image", "histogram_equalize --bit_depths U8 --layouts PLN1 --roi 3 5 16 9"),
        ("image", "yuv_to_rgb yuv_to_rgb_cubic_v yuv_to_rgb_linear_v --bit_depths U8 --sweep 12"),
        ("voxel", "add_scalar --layouts PLN1"),
        ("audio", "down_mixing audio_tensor_add_tensor audio_tensor_mul_scalar --sweep 4"),
        ("misc", "log1p --bit_depths I16"),
        ("misc", "5 6 7 8 9 10 11 --num_dims 2 --bit_depths F32 U8 I8 U16 I16 U32 I32"),
    ],
)
def test_the_arguments_lead_a_right_rpp_3_to_pass(install, tested, suite, flags):
    library = install("unified", ".3.2.0")
    variable(library, "nv12_on_host").value = 1
    done = tested(library, *flags.split(), suite=suite)
    assert [each.reason for each in done if each.status not in (Status.PASSED, Status.SKIPPED)] == []
    skipped = [each.reason for each in done if each.status is Status.SKIPPED]
    assert len(skipped) < len(done)
    assert [why for why in skipped if not re.search("packed RGB only|does not take uint8|RPP's filters", why)] == []


def test_what_rpp_does_on_the_gpu_alone_is_skipped(install, tested):
    done = tested(install("unified", ".3.2.0"), "yuv_to_rgb", "--bit_depths", "U8")
    assert {each.status for each in done} == {Status.SKIPPED}
    assert "it does not run on the host (status -27)" in done[0].reason


def box_filter(border):
    return f"RppStatus rppt_box_filter_host({TENSORS}, Rpp32u kernelSize, {border}{ROIS});"


@pytest.mark.parametrize(
    ("installed", "flags", "status", "reason"),
    [
        (("plain", ".2.1.0"), ("brightness", *ONE_VARIANT), Status.PASSED, ""),
        (("plain", ".2.1.0"), BOX, Status.SKIPPED, "rppt_box_filter_host in RPP 2.1 cannot be known without"),
        (("border", ".2.2.1"), BOX, Status.SKIPPED, "cannot be known without its headers"),
        (("border", ".2.2.1", box_filter("RpptImageBorderType borderType, ")), BOX, Status.PASSED, ""),
        # The black border of 2.0 is no excuse.
        (("plain", ".2.1.0", box_filter("")), BOX, Status.FAILED, "values are wrong"),
        (("plain", ".2.1.0", box_filter("Rpp32f *gain, ")), BOX, Status.SKIPPED, "it takes 9 arguments, not 8"),
        (("plain", ".2.1.0", box_filter("").replace("32u", "32f")), BOX, Status.SKIPPED, "its argument 5 is Rpp32f"),
        (("unified", ""), BOX, Status.PASSED, ""),
        (("unified", ".2.0.0"), BOX, Status.PASSED, ""),
        (("unified", ".3.9.0"), BOX, Status.SKIPPED, "rppt_box_filter in RPP 3.9 cannot be known"),
        (("unified", ".3.2.0"), (*BOX, "--param", "border=constant"), Status.SKIPPED, "no border but replicate"),
        (("unified", ".3.2.0"), ("blend", *ONE_VARIANT), Status.SKIPPED, "this build of RPP has no rppt_blend"),
    ],
)
def test_a_function_is_called_only_if_its_form_is_known(install, tested, installed, flags, status, reason):
    (outcome,) = tested(install(*installed), *flags)
    assert outcome.status is status
    assert reason in outcome.reason
    assert "black" not in outcome.reason


def test_a_later_function_under_a_name_with_host_is_not_guessed_at(tmp_path, tested):
    (tmp_path / "more.c").write_text("int rppt_snow_host(void) { return 0; }")
    library = build(tmp_path / "librpp.so.2.2.0", HERE / "fake_rpp.c", tmp_path / "more.c")
    (outcome,) = tested(library, "snow", *ONE_VARIANT)
    assert "rppt_snow_host in RPP 2.2 cannot be known" in outcome.reason


def test_a_later_version_is_not_asked_for_the_faults_of_2_0(install, outcomes):
    flags = "--qa_mode", 1, "--impl", "rpp", "--case_list", "rotate", "--variants", "Nearest", *ONE_VARIANT
    for version, is_declined in ((".2.0.0", False), (".2.1.0", True)):
        done = outcomes(*flags, "--sweep", 300, "--rpp_lib", install("plain", version))
        reasons = " ".join(reason for outcome in done for reason in (outcome.reason, *outcome.declined.values()))
        assert ("rpp_compat imitates faults" in reasons) == is_declined


@pytest.fixture
def timing(make_plan):
    inputs = "--input_path1", make_plan("--qa_mode", 1).folder, "--batch_size", 3
    return "--test_type", 1, "--num_runs", 2, *inputs, *ONE_VARIANT


@pytest.mark.parametrize(("version", "is_timed"), [(".2.0.0", True), (".2.1.0", False)])
def test_a_fault_of_2_0_excuses_no_other_version(install, outcomes, timing, version, is_timed):
    (outcome,) = outcomes(*timing, "--case_list", "gamma_correction", "--baseline", install("plain", version))
    assert len(outcome.timing.baselines) == is_timed


@pytest.mark.parametrize("case", ["brightness", "lut"])  # one call for the batch, and one for each sample
def test_two_builds_with_one_soname_are_compared(install, outcomes, timing, case):
    new, old = install("border", ".2.2.0"), install("plain", ".2.0.0")
    (outcome,) = outcomes(*timing, "--case_list", case, "--impl", new, "--baseline", old, "--threads", 2)
    assert [baseline.name for baseline in outcome.timing.baselines] == [str(old)]
    before = variable(old, "calls").value
    assert before > 2 < variable(new, "calls").value
    outcomes("--qa_mode", 1, *ONE_VARIANT, "--case_list", "brightness", "--impl", new)
    assert variable(old, "calls").value == before


def test_a_library_that_only_uses_rpp_is_not_rpp(builds, tmp_path):
    (tmp_path / "mine.c").write_text("int rppCreate(void); int rppCreated(void) { return rppCreate(); }")
    mine = build(tmp_path / "libmine.so", tmp_path / "mine.c", builds["plain"])
    assert defines(mine, "rppCreated")
    assert implementations.is_peer(str(builds["plain"]))
    (tmp_path / "empty.so").touch()
    (tmp_path / "cut.so").write_bytes(builds["plain"].read_bytes()[:500])
    for other in (mine, *(tmp_path / name for name in ("mine.c", "empty.so", "cut.so", "missing.so", ""))):
        assert not implementations.is_peer(str(other))
