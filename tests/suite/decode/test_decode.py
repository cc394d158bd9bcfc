"""`augsuite decode`. No test depends on how long anything takes."""

import json
import re
import shlex
import sys
import threading
from types import SimpleNamespace
from unittest import mock

import numpy as np
import openpyxl
import pytest
from PIL import Image

import augprim as ap
import augsuite
from augprim.quota import usable_cores
from augprim.readers import nvimgcodec
from augsuite import bundled
from augsuite.cli.nightly import plan_night
from augsuite.decode import pipeline, run_job
from augsuite.decode.check import check
from augsuite.decode.pipeline import GpuDevice, HostDevice, LoadedBatch, Pipeline, RandomCrops, loaders_for

SMALL = bundled.ROOT / "TEST_IMAGES" / "three_images_mixed_src1"
PATHS = sorted(map(str, SMALL.iterdir()))
QUICK = ["-i", SMALL, "-b", 2, "-t", 7, "-j", 2]
TINY = ["-b", 2, "-t", 4, "-j", 1]


@pytest.fixture(autouse=True)
def threads_restored():
    before = ap.get_num_threads()
    yield
    ap.set_num_threads(before)


@pytest.fixture
def decode(capfd, tmp_path):
    def run(*arguments):
        folder = tmp_path / "out"
        status = augsuite.main(["decode", *map(str, arguments), "--output_path", str(folder)])
        rows = json.loads((folder / "results.json").read_text())["rows"] if status in (0, 1, 130) else None
        return SimpleNamespace(status=status, text="".join(capfd.readouterr()), rows=rows, folder=folder)

    return run


def loaded_batches(numbers, *, device=None, seed=3, threads=1, loaders=1):
    device = device or HostDevice()
    with Pipeline(PATHS, 2, device, decoder="turbojpeg", seed=seed, threads=threads, loaders=loaders) as made:
        return list(made.batches(numbers))


def test_crops_have_the_statistics_of_rn50():
    count = 100_000
    draw = RandomCrops(0, 0, count)
    x, y, w, h = draw.crops(np.tile((375, 500), (count, 1))).T
    area = w * h / (375 * 500)
    # Three places were published, from as many draws. The limits are four standard errors of the difference.
    assert area.mean() == pytest.approx(0.433, abs=0.004)
    assert np.percentile(area, (10, 50, 90)) == pytest.approx((0.149, 0.421, 0.736), abs=0.006)
    assert np.exp(np.log(w / h).mean()) == pytest.approx(1.031, abs=0.004)
    assert (np.minimum(w, h) < 224).mean() == pytest.approx(0.34, abs=0.014)
    assert draw.mirrors.mean() == pytest.approx(0.5, abs=0.007)
    for start, room in ((x, 500 - w), (y, 375 - h)):
        assert ((start + 0.5) / (room + 1)).mean() == pytest.approx(0.5, abs=0.004)
        assert (start == room)[room > 0].any()


def test_any_picture_gets_a_crop_inside_it_and_a_strip_its_largest():
    sizes = np.vstack([[(10, 1000), (1000, 10), (1, 1)], np.random.default_rng(1).integers(1, 60, (5000, 2))])
    x, y, w, h = crops = RandomCrops(1, 2, len(sizes)).crops(sizes).T
    assert crops[2:, :3].T.tolist() == [[13, 10], [10, 13], [1, 1]]
    assert min(x.min(), y.min()) >= 0
    assert ((x + w <= sizes[:, 1]) & (y + h <= sizes[:, 0]) & (3 * w <= 4 * h) & (3 * h <= 4 * w) & (w > 0)).all()


def test_a_seed_gives_the_same_batches_whatever_the_threads_and_loaders():
    def outputs(numbers, **settings):
        return np.array([list(loaded.output) for loaded in loaded_batches(numbers, **settings)])

    alone = outputs(range(6))
    assert np.array_equal(alone, outputs(range(6), threads=3, loaders=3))
    assert np.array_equal(alone[2:], outputs(range(2, 6), threads=4, loaders=2))
    assert not np.array_equal(alone, outputs(range(6), seed=4))
    assert not np.array_equal(alone[0], alone[3])  # the same files


@pytest.mark.gpu
def test_the_gpu_has_the_same_crops_and_mirrors():
    on_gpu = loaded_batches(range(8), device=GpuDevice(0), threads=3, loaders=3)
    for ours, theirs in zip(on_gpu, loaded_batches(range(8)), strict=True):
        assert ours.decoded.shape == theirs.decoded.shape
        assert np.array_equal(ours.draw.mirrors, theirs.draw.mirrors)
        assert not check(ours, like_libjpeg=True).fault


def test_on_a_gpu_the_kernels_wait_for_their_own_loader_and_the_caller_for_them(monkeypatch):
    """CuPy's streams and events, as a log."""
    log, current = [], []

    class Stream:
        def __init__(self, non_blocking):
            assert non_blocking

        def __enter__(self):
            current.append(self)

        def __exit__(self, *_):
            current.pop()

        def wait_event(self, event):
            log.append((self, "waits for", event.stream))

    class Event(SimpleNamespace):
        def record(self, stream):
            self.stream = stream
            log.append((stream, "records"))

        def synchronize(self):
            log.append(("caller waits for", self.stream))

    cuda = SimpleNamespace(Stream=Stream, Event=Event, Device=mock.MagicMock())
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(ap, "imread", lambda *_, **__: log.append((current[-1], "decodes")))
    monkeypatch.setattr(pipeline, "to_network_input", lambda *_: log.append((current[-1], "transforms")))
    loaded_batches(range(1), device=GpuDevice(0))
    loader, shared = log[0][0], log[2][0]
    assert loader is not shared
    assert log == [
        (loader, "decodes"),
        (loader, "records"),
        (shared, "waits for", loader),
        (shared, "transforms"),
        (shared, "records"),
        ("caller waits for", shared),
    ]


def test_one_batch_is_decoded_while_another_is_in_the_kernels(monkeypatch):
    in_kernels, decoded_meanwhile, first = threading.Event(), threading.Event(), threading.Lock()
    imread, kernels, threads = ap.imread, pipeline.to_network_input, set()

    def reading(*arguments, **keywords):
        threads.add(ap.get_num_threads())
        if not first.acquire(blocking=False):
            assert in_kernels.wait(20)
            decoded_meanwhile.set()
        return imread(*arguments, **keywords)

    def transforming(*arguments):
        in_kernels.set()
        assert decoded_meanwhile.wait(20)
        return kernels(*arguments)

    monkeypatch.setattr(ap, "imread", reading)
    monkeypatch.setattr(pipeline, "to_network_input", transforming)
    assert len(loaded_batches(range(2), threads=6, loaders=2)) == 2
    assert threads == {3}


def test_loaders_share_the_threads_evenly():
    assert [loaders_for("turbojpeg", threads, 32, 12) for threads in (1, 2, 7, 16)] == [1, 2, 7, 8]
    assert [loaders_for("nvimgcodec", threads, 32, 99) for threads in (1, 2, 16, 70)] == [1, 2, 4, 5]


def test_the_timed_batches_and_no_others_are_decoded_on_the_clock(decode, monkeypatch):
    events, imread, loop = [], ap.imread, run_job.DecodeJobRunner._loop
    monkeypatch.setattr(ap, "imread", lambda paths, **rest: events.append(len(paths)) or imread(paths, **rest))
    monkeypatch.setattr(run_job.DecodeJobRunner, "_loop", lambda *given: events.append("clock") or loop(*given))
    assert decode(*QUICK, "-w", 4).status == 0
    assert [event for event in events if event] == [2] * (1 + 4) + ["clock"] + [2] * 3


def test_it_runs_on_the_bundled_pictures_and_reports(decode):
    done = decode("-p", "ndd_rn50", "-b", 2, "-t", 9, "--print_every_n_iterations", 2)
    assert done.status == 0
    (rate,) = re.findall(r"^Total Throughput: ([\d.]+) frames/sec$", done.text, re.MULTILINE)
    (row,) = done.rows
    assert (row["name"], row["output_depth"], len(row["samples_ms"])) == ("rn50", "F16", 4)
    assert float(rate) == pytest.approx(8e3 / sum(row["samples_ms"]), abs=0.01)
    assert re.findall(r"^Iteration (\d)", done.text, re.MULTILINE) == ["2", "4"]
    for words in (
        "Total time",
        "Median time",
        "Standard deviation",
        "Mean file size",
        "turbojpeg",
        f"Threads: {min(4, usable_cores())}",
    ):
        assert words in done.text
    sheet = openpyxl.load_workbook(done.folder / "performance_results.xlsx")["Sheet1"]
    assert (sheet["E1"].value, sheet["E2"].value) == ("Frames/s", pytest.approx(row["frames_per_s"]))


def test_a_sweep_of_two_decoders_and_the_gate(decode):
    done = decode(*QUICK, "-j", "1:3:2", "--decoder", "turbojpeg", "opencv", "--min_throughput", 1e12)
    assert [row["variant"] for row in done.rows] == [
        f"{decoder}_threads{threads}" for decoder in ("turbojpeg", "opencv") for threads in (1, 3)
    ]
    for rows in (done.rows[:2], done.rows[2:]):
        assert "below --min_throughput" in max(rows, key=lambda row: row["frames_per_s"])["reason"]
    assert done.status == 1
    assert f"Best: {max(done.rows, key=lambda row: row['frames_per_s'])['title']}" in done.text
    assert decode(*QUICK, "--min_throughput", 1e-3).status == 0


def test_turned_grey_and_other_files_in_sub_folders(decode, tmp_path):
    picture, exif = Image.open(PATHS[2]), Image.Exif()
    exif[0x0112] = 6
    for folder in "ab":
        (tmp_path / folder).mkdir()
    for name in ("a/turned.JPEG", "a/turned.png", "a/turned.tif", "a/turned.webp"):
        picture.save(tmp_path / name, exif=exif)
    picture.convert("L").save(tmp_path / "b/grey.jpg")
    picture.convert("CMYK").save(tmp_path / "b/ink.jpg")
    Image.fromarray(np.asarray(picture, np.uint16)[..., 0] * 251).save(tmp_path / "b/deep.png")
    done = decode("-i", tmp_path, "-p", "rn50", "-b", 7, "-t", 14)
    assert done.status == 0, done.text


def one_level_off(imread):
    def read(paths, **rest):
        batch = imread(paths, **rest)
        for sample in list(batch)[-1:]:
            sample[-1, -1, 2] ^= 1
        return batch

    return read


def late(kernels):
    calls = iter([True])
    return lambda crops, mirrors: kernels(crops, mirrors if next(calls, False) else ~mirrors)


@pytest.mark.parametrize(
    ("owner", "name", "spoil", "words"),
    [
        (ap, "imread", one_level_off, "1 decoded values are wrong"),
        (pipeline, "to_network_input", lambda right: lambda x, mirrors: right(x, ~mirrors), "normalised values"),
        (pipeline, "to_network_input", late, "after timing"),
    ],
)
def test_a_wrong_output_fails_and_gets_no_time(decode, monkeypatch, owner, name, spoil, words):
    monkeypatch.setattr(owner, name, spoil(getattr(owner, name)))
    done = decode(*QUICK, "-p", "rn50")
    (row,) = done.rows
    assert (done.status, row["status"]) == (1, "FAILED")
    assert words in row["reason"]
    assert "median_ms" not in row
    assert "Total Throughput" not in done.text
    assert (done.folder / row["picture"]).is_file()


def test_another_decoder_may_repeat_chroma_but_not_move_the_picture():
    paths = sorted((bundled.ROOT / "TEST_IMAGES" / "eight_images_mixed_src1").iterdir())[:5]
    simplejpeg = pytest.importorskip("simplejpeg")
    pictures = [simplejpeg.decode_jpeg(path.read_bytes(), fastdct=False, fastupsample=True) for path in paths]

    def fault(change, like_libjpeg=False):
        batch = ap.batch([change(picture) for picture in pictures], layout="PKD3")
        return check(LoadedBatch(list(map(str, paths)), None, batch, batch), like_libjpeg).fault

    assert not fault(np.asarray)
    assert fault(np.asarray, like_libjpeg=True)
    assert fault(lambda picture: np.roll(picture, 1, axis=1))
    assert fault(lambda picture: picture[..., ::-1])


@pytest.mark.parametrize(
    ("error", "status", "row"), [(ZeroDivisionError, 1, "CRASHED"), (KeyboardInterrupt, 130, "SKIPPED")]
)
def test_a_run_that_is_cut_short_never_passes(decode, monkeypatch, error, status, row):
    def broken(*_):
        raise error

    monkeypatch.setattr(pipeline, "to_network_input", broken)
    done = decode(*QUICK, "-p", "rn50")
    assert (done.status, done.rows[0]["status"]) == (status, row)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-b", 8, "-t", 15], "under two batches"),
        (["-j", "4:2:1"], "START <= END"),
        (["-j", "1:2:0"], "at least 1"),
        (["-j", 5000], "-j: "),
        (["-j", 2, "--prefetch", 3], "needs as many threads"),
        (["--min_throughput", "nan"], "images a second"),
        (["-i", "nowhere"], "cannot list the input folder nowhere"),
        (["-g", "gpu", "-d", 99], "-g gpu: "),
    ],
)
def test_bad_flags(decode, flags, words):
    done = decode(*flags)
    assert done.status == 2
    assert words in done.text


def test_a_truncated_file_is_named_even_if_only_the_timed_loop_meets_it(decode, tmp_path):
    whole = (SMALL / PATHS[0]).read_bytes()
    (tmp_path / "a.jpg").write_bytes(whole)
    (tmp_path / "b.jpg").write_bytes(whole[:-200])
    done = decode("-i", tmp_path, "-t", 4)
    assert done.status == 2
    assert "b.jpg: truncated" in done.text


def test_dalis_flags_are_taken_and_those_without_effect_are_named(decode):
    idle = "--width_hint 6000 --height_hint 0 --hw_load 0.0:1.0:0.2 -m 8 --exec_dynamic 0 --aug-strategy none"
    done = decode(*TINY, "-i", SMALL, "-n", 1, "-d", 0, "--experimental_decoder", *shlex.split(idle))
    assert done.status == 0
    named = {line.split()[1] for line in done.text.splitlines() if "has no effect: " in line}
    assert named == {"--experimental_decoder", *shlex.split(idle)[::2]}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-n", 2], "a run times one GPU"),
        (["-p", "vit"], "vit pipeline is not implemented"),
        (["--hw_load", "much"], "a share from 0 to 1"),
        (["-i", SMALL, "--image_list", PATHS[0]], "not allowed with"),
        (["--image_list", PATHS[0], "absent.jpg"], "absent.jpg: No such file"),
    ],
)
def test_what_cannot_be_honoured_is_refused(decode, flags, words):
    done = decode(*TINY, *flags)
    assert done.status == 2
    assert words in done.text


def test_a_list_of_files(decode):
    done = decode(*TINY, "--image_list", *PATHS[:2])
    assert (done.status, done.rows[0]["reason"]) == (0, "")
    assert f"2 files in {SMALL}" in done.text
    assert "Note:" not in done.text


def test_files_that_another_decoder_took_are_counted(decode, tmp_path):
    (folder := tmp_path / "in").mkdir()
    picture = Image.open(PATHS[0])
    for name, mode in (("a.jpg", "RGB"), ("b.jpg", "CMYK"), ("c.png", "RGB"), ("d.png", "RGB")):
        picture.convert(mode).save(folder / name)
    done = decode(*TINY, "-i", folder)
    assert done.status == 0
    note = "of 4 pictures, the host decoded 3 by Pillow"
    assert done.rows[0]["reason"] == note
    assert note in done.text


def test_a_row_named_nvimgcodec_fails_if_the_host_did_its_work(decode, monkeypatch):
    monkeypatch.setattr(nvimgcodec, "library", lambda device: object())
    monkeypatch.setattr(nvimgcodec, "decode", lambda codec, files, *_: np.zeros(len(files), bool))
    done = decode(*TINY, "-i", SMALL, "--decoder", "nvimgcodec")
    assert (done.status, done.rows[0]["status"]) == (1, "FAILED")
    assert "the host decoded 4 by turbojpeg" in done.rows[0]["reason"]
    assert "Total Throughput" not in done.text


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("decoder", "note"), [("turbojpeg", "of 4 pictures, the host decoded 4 by turbojpeg"), ("nvimgcodec", "")]
)
def test_a_gpu_run_says_what_the_host_decoded(decode, decoder, note):
    if decoder == "nvimgcodec" and nvimgcodec.library("gpu:0") is None:
        pytest.skip("nvImageCodec is not installed with nvJPEG")
    done = decode(*TINY, "-g", "gpu", "--decoder", decoder)
    assert (done.status, done.rows[0]["reason"]) == (0, note)


def test_the_nightly_runs_it_in_a_worker_and_judges_it(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr("augsuite.nightly.run_night._QUICK_S", 0)
    flags = ["--backend", "host", "--input_path1", SMALL, "--num_runs", 3, "--batch_size", 2, "--threads", 2]
    assert augsuite.main(list(map(str, ["nightly", "--history", tmp_path, "--suites", "decode", *flags]))) == 0
    headings, *rows = openpyxl.load_workbook(tmp_path / "nightly_summary.xlsx")["Decode"].values
    rows = [dict(zip(headings, row, strict=True)) for row in rows]
    assert [(row["Case"], row["Finding"]) for row in rows] == [
        (f"{name} turbojpeg, 2 threads", "no history") for name in ("decoder", "rn50")
    ]
    assert all(row["Frames/s"] == pytest.approx(2e3 / row["Avg ms"], rel=1e-3) for row in rows)

    (night,) = tmp_path.glob("nights/*/results.json")
    stored = json.loads(night.read_text())
    (measurement,) = stored["runs"][0]["rows"][1]["measurements"]
    assert set(measurement["yardsticks"]) == {"copy", "one thread", "all threads"}
    measurement["yardsticks"] = {name: 3 * ratio for name, ratio in measurement["yardsticks"].items()}
    (slower := tmp_path / "slower.json").write_text(json.dumps(stored))
    assert augsuite.main(["compare", str(night), str(slower)]) == 1
    assert "REGRESSION: decode rn50" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("flags", "pipelines"),
    [
        ([], ["decoder", "rn50"]),
        (["--case_list", "rn50", "1"], ["rn50"]),
        (["--case_list", "1"], []),
        (["--case_end", "3"], []),
        (["--layouts", "PLN1"], []),
        (["--impl", "numpy"], []),
    ],
)
def test_the_nightly_selects_pipelines_by_name(flags, pipelines):
    _, plans = plan_night(["--history", "none", "--suites", "image", "decode", "--backend", "host", *flags], "test")
    assert [each.pipeline for plan in plans if plan.settings.suite == "decode" for each in plan.variants] == pipelines
