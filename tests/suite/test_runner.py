"""Whole runs, through worker processes, down to the files that they write."""

import csv
import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from PIL import Image

from augsuite import bundled
from augsuite.timing.gate import Verdict

THREE = bundled.ROOT / "TEST_IMAGES/three_images_mixed_src1"
SCRIPT = bundled.ROOT / "runTests.py"
U8 = ("--case_list", 0, "--bit_depths", "U8")
STAMP = r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d"
BACKENDS = ["host", pytest.param("gpu", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("backend", BACKENDS)
def test_augprim_passes_qa(run, backend):
    done = run("--qa_mode", 1, "--backend", backend, "--layouts", "PKD3", "PLN1", "--bit_depths", "U8")
    assert done.status == 0, done.out
    assert {(row["status"], row["backend"]) for row in done.rows} == {("PASSED", backend)}
    assert {row["oracle"] for row in done.rows} <= {"golden", "reference"}
    assert not any(row["left_out"] for row in done.rows)  # a reference that refuses a bundled picture is at fault


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("caches", [(), ("--cold",)], ids=["hot", "cold"])
def test_augprim_is_timed(run, backend, caches):
    done = run(*U8, "--layouts", "PKD3", "--test_type", 1, "--num_runs", 3, "--backend", backend, *caches)
    (row,) = done.rows
    assert done.status == 0, done.out
    assert 0 < row["min_ms"] <= row["median_ms"] <= row["max_ms"] and row["copy_share"] > 0


def test_qa_writes_rpps_lines_and_counts_from_the_plan(run, kernel):
    faults = "if src.layout == 'PLN1': raise NotImplementedError('no grey')\nif layout == 'PLN3': beta = 0"
    done = run(*U8, "--qa_mode", 1, "--impl", kernel(faults))
    assert done.status == 1
    assert re.fullmatch(f"QA_RESULTS_HOST_{STAMP}", done.folder.name)
    assert (done.folder / "QA_results.txt").read_text().splitlines()[:10] == [
        "brightness_u8_Tensor_PKD3_to_PKD3: PASSED",
        "brightness_u8_Tensor_PKD3_to_PLN3: FAILED",
        "brightness_u8_Tensor_PLN3_to_PLN3: PASSED",
        "brightness_u8_Tensor_PLN3_to_PKD3: PASSED",
        "brightness_u8_Tensor_PLN1_to_PLN1: SKIPPED (no grey)",
        "",
        "",
        "Final Results of Tests:",
        "    - Total test cases including all subvariants REQUESTED = 5",
        "    - Total test cases including all subvariants PASSED = 3",
    ]
    assert "0/3 outputs are matching with reference outputs" in done.out
    promised = "suite case name variant input_layout output_layout input_depth output_depth backend impl status reason"
    assert done.results["format"] == 1 and done.results["machine"]["cpu"]
    assert set(done.rows[0]) >= {*promised.split(), "oracle", "max_error"}


def test_a_crash_or_a_hang_costs_one_row(run, kernel):
    faults = (
        "if (src.layout, out.layout) == ('PKD3', 'PKD3'): os.kill(os.getpid(), signal.SIGKILL)\n"
        "if (src.layout, out.layout) == ('PLN3', 'PLN3'): time.sleep(600)\n"
        "if (src.layout, out.layout) == ('PLN3', 'PKD3'): os._exit(0)"
    )
    done = run(*U8, "--qa_mode", 1, "--batch_size", 2, "--jobs", 1, "--timeout", 4, "--impl", kernel(faults))
    assert done.status == 1
    assert [row["status"] for row in done.rows] == ["CRASHED", "PASSED", "CRASHED", "CRASHED", "PASSED"]
    for index, cause in ((0, "SIGKILL"), (2, "no answer within 4 s"), (3, "exit status 0")):
        assert cause in done.rows[index]["reason"]


def test_a_run_in_which_all_is_skipped_is_no_success(run, kernel):
    done = run("--case_list", 63, "--qa_mode", 1, "--impl", kernel())
    assert (done.status, {row["status"] for row in done.rows}) == (2, {"SKIPPED"})


def test_an_unreadable_file_is_named(run, kernel, tmp_path):
    pictures = shutil.copytree(THREE, tmp_path / "pictures")
    (pictures / "cut.jpg").write_bytes((THREE / "3_img83x45.jpg").read_bytes()[:900])
    done = run(*U8, "--qa_mode", 1, "--jobs", 1, "--input_path1", pictures, "--impl", kernel())
    assert done.status == 2
    assert "cut.jpg" in done.err and "Traceback" not in done.err


def test_unit_mode_saves_pictures_in_rpps_folders(run, kernel):
    done = run(*U8, "--batch_size", 2, "--jobs", 2, "--impl", kernel())
    assert done.status == 0 and "CPU Backend Wall Time: " in done.out
    assert re.fullmatch(f"OUTPUT_IMAGES_HOST_{STAMP}", done.folder.name)
    folder = done.folder / "PLN3/rpp_host_pln3_color_augmentations/brightness_u8_Tensor_HOST_PLN3_toPKD3"
    assert {path.name: Image.open(path).size for path in folder.iterdir()} == {
        "1_img37x29.jpg": (37, 29),
        "2_img47x61.jpg": (47, 61),
        "3_img83x45.jpg": (83, 45),
        "3_img83x45_1.jpg": (83, 45),
    }


def test_a_reduction_prints_its_numbers_and_has_rpps_name(run):
    done = run("--case_list", "tensor_sum", "--layouts", "PKD3", "--bit_depths", "U8")
    (row,) = done.rows
    sums = np.asarray(Image.open(THREE / "1_img37x29.jpg")).sum(axis=(0, 1)).tolist()
    assert (row["qa_name"], row["values"]["1_img37x29"]) == ("tensor_sum_u8_Tensor_PKD3", [*sums, sum(sums)])
    assert "1_img37x29: {} {} {} {}\n".format(*sums, sum(sums)) in done.out


def test_performance_mode_writes_rpps_logs(run):
    timing = ("--test_type", 1, "--num_runs", 2, "--profiling", "YES")
    done = run(*U8, *timing, "--layouts", "PLN3", "--impl", "opencv", "--output_path", "a/b")
    assert (done.status, done.folder) == (0, Path("a/b"))
    name = "brightness_u8_Tensor_HOST_PLN3_toPLN3"
    assert re.search(
        rf"Running {name} 2 times \(each time with a batch size of 1 images\) and computing mean statistics\.\.\.\n"
        r"max,min,avg wall times in ms/batch = \d+\.\d{6},\d+\.\d{6},\d+\.\d{6}\n",
        (done.folder / "Tensor_host_pln3_raw_performance_log.txt").read_text(),
    )
    assert "Functionalities - 1" in done.out
    (line,) = csv.DictReader((done.folder / "consolidated_results_Tensor_PLN3.stats.csv").read_text().splitlines())
    assert (line["HIP Kernel Name"], line["Calls"]) == (f"{name}: whole call", "16")


def test_performance_qa_writes_the_workbook(run, monkeypatch):
    monkeypatch.setattr("augsuite.implementations.names", lambda suite: ["opencv", "pillow"])  # whatever is installed
    # So that the outcome owes nothing to the machine's speed.
    monkeypatch.setattr("augsuite.timing.rounds.verdict_of_run", lambda ours, theirs: Verdict.UNDECIDED)
    monkeypatch.setattr("augsuite.timing.rounds._ROUNDS_TO_DECIDE", 0)
    selection = ("--case_list", 21, "--layouts", "PLN1", "--variants", "bilinear", "lanczos", "gaussian")
    done = run(*selection, "--test_type", 1, "--qa_mode", 1, "--num_runs", 2, "--jobs", 0)
    assert done.status == 0, done.out
    assert re.fullmatch(f"OUTPUT_PERFORMANCE_LOGS_HOST_{STAMP}", done.folder.name)
    assert [[baseline["name"] for baseline in row["baselines"]] for row in done.rows] == [["opencv"], ["pillow"], []]
    assert "undecided" in done.rows[0]["reason"] and "no baseline" in done.rows[2]["reason"]
    assert "2 undecided (?), 1 with no baseline" in done.out

    book = openpyxl.load_workbook(done.folder / "performance_qa_results.xlsx")
    heading, first, _, _, last = book.worksheets[0].values
    ours, theirs = done.rows[0]["median_ms"], done.rows[0]["baselines"][0]["median_ms"]
    assert dict(zip(heading[:4], first, strict=False)) == {
        "BatchPD_Augmentation_Type": "resize_u8_opencv_PLN1_interpolationTypeBilinear",
        "Performance Speedup (%)": int(100 * (theirs - ours) / theirs),
        "Tensor_Augmentation_Type": "resize_u8_Tensor_PLN1_interpolationTypeBilinear",
        "Test_Result": "PASSED",
    }
    assert first[heading.index("Median (ms)")] == pytest.approx(ours)
    assert list(filter(None, last)) == [last[3]] == ["Final Results of Tests: Passed: 3, Failed: 0"]
    assert (book.sheetnames, book.worksheets[0].freeze_panes) == (["Sheet1", "Speed-up", "Machine"], "A2")


def test_only_our_own_earlier_folders_are_deleted(run, kernel):
    arguments = (*U8, "--layouts", "PLN1", "--qa_mode", 1, "--impl", kernel())
    earlier = run(*arguments).folder
    kept = [
        shutil.copytree(earlier, Path(name))
        for name in ("QA_RESULTS_HOST_keep", "QA_RESULTS_GPU_2020-01-01_00-00-00", f"{earlier}_mine")
    ]
    kept.append(Path("QA_RESULTS_HOST_2020-01-01_00-00-00"))
    kept[-1].mkdir()
    latest = run(*arguments, "--preserve_output", 0).folder
    assert set(Path().iterdir()) == {latest, *kept} and latest != earlier


@pytest.mark.skipif(importlib.util.find_spec("cupy") is not None, reason="CuPy is installed")
def test_the_gpu_without_cupy_says_what_to_install(run):
    done = run("--backend", "gpu")
    assert (done.status, done.err.count("\n")) == (2, 1) and "pip install" in done.err


def test_without_the_dependencies_the_script_says_what_to_install():
    done = subprocess.run([sys.executable, "-I", "-S", SCRIPT], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "pip install numpy" in done.stderr


def test_help_lists_the_cases():
    done = subprocess.run([sys.executable, SCRIPT, "--help"], capture_output=True, text=True)
    assert re.search(r"Functionality Reference List\nCaseNumber +Functionality.*\n0 +brightness", done.stdout)
