"""`@augsuite.case`: a user's reference becomes a full case."""

import subprocess
import sys
import textwrap

import pytest

from augsuite.cli.nightly import plan_night

HEAD = "import numpy as np\nimport augsuite\n"
DIM = """
@augsuite.case("image", params={"share": [0.3, 0.8]}, fuzz={"share": (0, 1)}, pointwise=True)
def dim(src, *, share):
    return src * (1 - share)
"""
DIM_KERNEL = """
@augsuite.per_sample
def image_dim(image, *, share):
    result = image.astype("float32") * (1 - share)
    {}
    return result
"""
ONE = "--qa_mode", 1, "--layouts", "PKD3", "--bit_depths", "U8"


@pytest.fixture
def write(tmp_path):
    def write(*parts, name="mine.py"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(HEAD + "".join(map(textwrap.dedent, parts)))
        return path

    return write


def statuses(done):
    return {row["status"] for row in done.rows}


def test_a_case_in_the_impl_file_gets_every_layout_and_depth_and_a_sweep(run, write):
    kernel = """
    import augprim as ap
    def image_dim(src, *, share, **others):
        alpha = [1 - each for each in share] if isinstance(share, list) else 1 - share
        return ap.image.brightness(src, alpha=alpha, beta=0, **others)
    """
    done = run("--qa_mode", 1, "--impl", write(DIM, kernel), "--case_list", "dim", "--sweep", 5)
    assert (done.status, len(done.rows), statuses(done)) == (0, 38, {"PASSED"})
    assert {row["oracle"] for row in done.rows} == {"reference"}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("result[:, 256:] = 0", "column 256"),
        ("result = np.floor(result)", "rounding=truncate"),
        ("result = result[..., ::-1]", "channels"),
        ("result = image.copy() if share == 1 else result", "share=1"),
    ],
)
def test_a_fault_is_found_on_the_edge_inputs_and_named(outcomes, write, fault, words):
    found = outcomes(*ONE, "--impl", write(DIM, DIM_KERNEL.format(fault)), "--case_list", "dim", edges=True)
    (reason,) = (outcome.reason for outcome in found if outcome.status == "FAILED")
    assert words in reason


def test_the_saved_call_fails_until_the_kernel_is_mended(run, write):
    cases, kernel = write(DIM, name="cases.py"), write(DIM_KERNEL.format("result[-1] = 0"))
    done = run(*ONE, "--cases", cases, "--impl", kernel, "--case_list", "dim")
    (script,) = done.folder.glob("FAILURES/*.py")
    assert (done.status, subprocess.run([sys.executable, script], check=False).returncode) == (1, 1)
    write(DIM_KERNEL.format(""))
    assert subprocess.run([sys.executable, script], check=False).returncode == 0
    assert statuses(run("--rerun_failed", done.folder)) == {"PASSED"}


OTHER_SUITES = {
    "voxel": ("np.cumsum(a, axis=0) * gain - b[..., ::-1]", ["--layouts", "PLN3"]),
    "audio": ("np.diff(a, prepend=0) * gain + b", []),
    "misc": ("np.abs(a) / 4 * gain - b / 4", ["--num_dims", 3]),
}


@pytest.mark.parametrize("suite", OTHER_SUITES)
@pytest.mark.parametrize("sign", ["", "-"])
def test_the_other_suites_take_cases_of_two_inputs(outcomes, write, suite, sign):
    formula, flags = OTHER_SUITES[suite]
    file = write(f"""
    @augsuite.case({suite!r}, fuzz={{"gain": (-1, 1)}})
    def mix(a, b, gain=0.5):
        return {formula}

    @augsuite.per_sample
    def {suite}_mix(a, b, *, gain):
        a, b, gain = a.astype("float32"), b.astype("float32"), {sign}gain
        return {formula}
    """)
    found = outcomes("--qa_mode", 1, "--impl", file, "--case_list", "mix", *flags, suite=suite, edges=True)
    assert {outcome.status for outcome in found} == ({"PASSED", "FAILED"} if sign else {"PASSED"})


def test_a_sound_may_be_reduced_to_a_number(outcomes, write):
    file = write("""
    peak = augsuite.case("audio", name="peak", within=0)(lambda clip: np.abs(clip).max())
    audio_peak = augsuite.per_sample(peak)
    """)
    found = outcomes("--qa_mode", 1, "--impl", file, "--case_list", "peak", suite="audio", edges=True)
    assert {outcome.status for outcome in found} == {"PASSED"}


def test_variants_channels_and_sizes_may_change(run, write):
    file = write("""
    @augsuite.case("image", variants={"step": [2, 3], "how": ["max"]}, layouts=["PKD3>PLN1"], depths="U8", within=0)
    def Thin(src, *, step, how, weights=(1, 0, 0)):
        if src.shape[1] < step:
            raise NotImplementedError("too narrow")
        return getattr(src * weights, how)(axis=2)[::step, ::step]

    @augsuite.per_sample
    def image_Thin(image, *, step, how, weights):
        return image[::step, ::step, 0]
    """)
    done = run("--qa_mode", 1, "--impl", file, "--case_list", "thin", edges=True)
    assert [row["qa_name"] for row in done.rows] == [f"Thin_u8_Tensor_PKD3_to_PLN1_step{n}_howMax" for n in (2, 3)]
    assert done.status == 0 and all("too narrow" in row["reason"] for row in done.rows)


@pytest.mark.parametrize(("within", "error", "status"), [(4, 3, "PASSED"), (4, 6, "FAILED"), (None, 0.01, "FAILED")])
def test_within_is_in_levels_at_every_depth(outcomes, write, within, error, status):
    file = write(f"""
    @augsuite.case("image", within={within})
    def half(src):
        return src / 2

    @augsuite.per_sample
    def image_half(image):
        return image / 2 + {error} / (255 if image.dtype.kind == "f" else 1)
    """)
    depths = ["F32"] if within is None else ["U8", "F32"]
    found = outcomes(
        "--qa_mode", 1, "--impl", file, "--case_list", "half", "--layouts", "PLN1", "--bit_depths", *depths
    )
    assert {outcome.status for outcome in found if not outcome.is_declined} == {status}


def test_a_keyword_with_a_conventions_name_follows_the_marks(outcomes, write):
    file = write("""
    def shifted(src, border):
        return np.pad(src, ((0, 0), (1, 0), (0, 0)), {"replicate": "edge", "constant": "constant"}[border])[:, :-1]

    @augsuite.case("image")
    def shift(src, *, border="replicate"):
        return shifted(src, border)

    @augsuite.per_sample
    def image_shift(image, *, border):
        return shifted(image, "constant")
    """)
    (failed,) = outcomes(*ONE, "--impl", file, "--case_list", "shift")
    assert "matches with border=constant" in failed.reason
    (passed,) = outcomes(*ONE, "--impl", file, "--case_list", "shift", "--convention", "border=constant")
    assert passed.status == "PASSED"


@pytest.mark.parametrize(
    ("keywords", "signature", "body", "words"),
    [
        ("", "src, *, gain", "src", "params has no value for gain"),
        ("params={'gian': 1}", "src, *, gain=1", "src", "unexpected keyword argument 'gian'"),
        ("fuzz={'other': (0, 1)}", "src", "src", "fuzz has other"),
        ("fuzz={'gain': (2, 1)}", "src, *, gain=1", "src", "a pair (lowest, highest)"),
        ("", "src, *, seed=1", "src", "cannot be called seed"),
        ("name='resize'", "src", "src", "has the name of resize in augsuite"),
        ("name='a b'", "src", "src", "ASCII letters"),
        ("number=21", "src", "src", "from 1000 up"),
        ("within=-1", "src", "src", "from 0 up"),
        ("layouts=['NHWC']", "src", "src", "layouts has 'NHWC'"),
        ("", "src", "None", "returned nothing"),
        ("", "src", "src[..., :2]", "returned the shape"),
        ("", "src", "src / 0 * 0", "returned NaN"),
        ("", "src", "src[9999]", "raised IndexError in line 5"),
    ],
)
def test_a_mistake_in_the_case_is_named_and_no_kernel_is_blamed(run, write, keywords, signature, body, words):
    case = f"@augsuite.case('image', {keywords})\ndef own({signature}):\n    return {body}\n"
    file = write(case, "def image_own(src, *, out, **others):\n    return out\n")
    done = run(*ONE, "--impl", file, "--case_list", "own", "--jobs", 0)
    assert done.status == 2 and f"{file}:3: " in done.err and words in done.err


def test_a_file_without_cases_runs_only_in_the_workers(run, kernel, tmp_path):
    file = kernel()
    with open(file, "a") as text:
        text.write(f"open({str(tmp_path / 'pids')!r}, 'a').write(f'{{os.getpid()}} ')\n")
    assert run(*ONE, "--impl", file, "--case_list", "brightness").status == 0
    assert len((tmp_path / "pids").read_text().split()) == 1
    assert "declares no case" in run(*ONE, "--cases", file).err


def test_a_night_runs_a_file_of_cases_once_to_plan_all_suites(write, tmp_path):
    file = write(DIM, f"open({str(tmp_path / 'runs')!r}, 'a').write('x')")
    flags = "--history none --backend host --suites image audio misc --case_list dim down_mixing --cases"
    _, plans = plan_night([*flags.split(), str(file)], "test")
    assert {plan.settings.suite for plan in plans} == {"image", "audio"}
    assert (tmp_path / "runs").read_text() == "x"


def test_the_script_of_a_failure_finds_a_module_of_cases_from_any_folder(run, write):
    write(DIM, name="cwd/dim_of_this_folder.py")
    kernel = write(DIM_KERNEL.format("result[-1] = 0"))
    done = run(*ONE, "--cases", "dim_of_this_folder", "--impl", kernel, "--case_list", "dim", "--jobs", 0)
    (script,) = done.folder.absolute().glob("FAILURES/*.py")
    repeated = subprocess.run([sys.executable, script], cwd="/", capture_output=True, text=True, check=False)
    assert repeated.returncode == 1 and "FAILED" in repeated.stdout, repeated.stderr


def test_an_edited_case_is_read_again_and_a_neighbours_is_found_by_name(run, write):
    file = write("import maths\n", DIM_KERNEL.format(""))
    for formula, status in (("1 - share", "PASSED"), ("2.0 - share", "FAILED")):
        write(DIM.replace("1 - share", formula), name="maths.py")
        assert statuses(run(*ONE, "--impl", file, "--case_list", "dim", "--jobs", 0)) == {status}


def test_an_installed_package_registers_its_cases(run, command, write, tmp_path, monkeypatch):
    write(DIM, name="site/registered_cases.py")
    (info := tmp_path / "site" / "registered-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: registered\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[augsuite.cases]\nregistered = registered_cases\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert " dim" in command("image", "--list").text
    done = run(*ONE, "--impl", write(DIM_KERNEL.format("")), "--case_start", 1000)
    assert [(row["name"], row["status"]) for row in done.rows] == [("dim", "PASSED")]


def test_goldens_pin_a_case(run, command, write, tmp_path):
    file = write(DIM, DIM_KERNEL.format(""))
    making = "goldens", "--cases", file, "--case_list", "dim"
    assert "need an --output_path" in command(*making).text
    assert command(*making, "--output_path", tmp_path / "goldens").status == 0
    checking = *ONE, "--impl", file, "--case_list", "dim", "--reference_path", tmp_path / "goldens", "--jobs", 0
    assert [(row["status"], row["oracle"]) for row in run(*checking).rows] == [("PASSED", "golden")]
    write(*(part.replace("1 - share", "1.1 - share") for part in (DIM, DIM_KERNEL.format(""))))
    assert statuses(run(*checking)) == {"FAILED"}


def test_a_night_checks_and_times_it(command, write, tmp_path):
    file = write(DIM, DIM_KERNEL.format(""))
    flags = (
        "--impl",
        file,
        "--case_list",
        "dim",
        *ONE[2:],
        "--quick",
        "--num_runs",
        2,
        "--size",
        32,
        32,
        "--suites",
        "image",
        "audio",
    )
    done = command("nightly", "--history", tmp_path / "history", *flags)
    assert done.status == 0, done.text
    (night,) = (tmp_path / "history").rglob("results.json")
    assert '"dim"' in night.read_text() and "median_ms" in night.read_text()
