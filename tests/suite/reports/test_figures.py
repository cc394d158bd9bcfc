"""The page names the samples that fail, and shows what was done to some. The pixels are read in a real browser."""

import base64
import io
import json
import textwrap
from pathlib import Path

import nibabel
import numpy as np
import pytest
import soundfile
from PIL import Image

import augsuite
from augsuite import results, results_file, runner
from augsuite.engine import aggregate, figures
from augsuite.engine.benchmark import Benchmark

QA = "--qa_mode", 1, "--jobs", 0
BRIGHTNESS = "--case_list", 0, "--layouts", "PKD3", "--bit_depths", "U8"
FLIP = "--case_list", "flip_voxel", "--layouts", "PLN4", "--bit_depths", "F32"
ODD = "<b>&amp;\"'<img src=x onerror=alert(1)>"
MODALITIES = ["t1", "t1ce", "t2", "flair"]
SIDE, TILE, PITCH = 24, 144, 146  # so that a voxel is 6 pixels
TUMOUR = np.s_[4:9, 6:11, 2:7]  # around z 6, y 8, x 4
WRONG_WHERE_BRIGHT = "if src.tensors[-1].max() > 200: last[0, 0, 0] ^= 64"
WRONG_VOXEL = """
    import numpy as np
    import augprim as ap

    def voxel_flip_voxel(src, *, out, **params):
        ap.voxel.flip_voxel(src, out=out, **params)
        for volume, result in zip(src, out):
            if volume.max() > 50_000:
                result[2, 20, 3, 17] = {value}
        return out
"""


def write(folder, code):
    (path := folder / "mine.py").write_text(textwrap.dedent(code))
    return path


def subject(folder, name, is_marked=False):
    """Each modality rises along x from its own start, in a margin of zeros, and has one voxel that is far brighter."""
    labels = np.zeros((SIDE,) * 3, np.uint8)
    labels[TUMOUR] = 1
    volumes = {"seg": labels}
    for number, modality in enumerate(MODALITIES, 1):
        volumes[modality] = scan = np.zeros((SIDE,) * 3, np.float32)
        scan[2:-2, 2:-2, 2:-2] = 1000 * number + 10 * np.arange(SIDE - 4)
        scan[12, 12, 12] = 60_000 if is_marked else 30_000
    (folder / name).mkdir(parents=True)
    for part, volume in volumes.items():
        image = nibabel.Nifti1Image(volume.T, np.diag([-1, -1, 1, 1]))
        nibabel.save(image, folder / name / f"{name}_{part}.nii")


def pictures(folder, count, is_bright):
    folder.mkdir()
    for number in range(count):
        Image.new("RGB", (9, 7), (250 if is_bright(number) else 20, 20, 30)).save(folder / f"{number:03}.png")
    return folder


def pixels(figure):
    """Each picture of a figure, as the browser has decoded it."""
    copy = """images => images.map(image => {
        const size = {width: image.naturalWidth, height: image.naturalHeight};
        const canvas = Object.assign(document.createElement("canvas"), size);
        canvas.getContext("2d").drawImage(image, 0, 0);
        return canvas.toDataURL().split(",")[1];
    })"""
    files = (io.BytesIO(base64.b64decode(each)) for each in figure.locator("img").evaluate_all(copy))
    return [np.asarray(Image.open(file).convert("RGB")).astype(int) for file in files]


def middle_of(mask):
    return tuple(np.argwhere(mask).mean(axis=0))


def is_red(rgb):
    return (rgb[..., 0] - rgb[..., 1] > 80) & (rgb[..., 0] - rgb[..., 2] > 80)


def is_magenta(rgb):
    return np.minimum(rgb[..., 0], rgb[..., 2]) - rgb[..., 1] > 120


def is_ring(rgb):
    return np.minimum(rgb[..., 1], rgb[..., 2]) - rgb[..., 0] > 100


def place(*voxel):
    """Where a voxel lies in each of a strip's planes."""
    z, y, x = (6 * index + 2.5 for index in voxel)
    return [pytest.approx(at, abs=1.5) for at in ((y, x), (TILE - 1 - z, x), (TILE - 1 - z, y))]


def places(mask):
    return [middle_of(mask[:, start : start + TILE]) for start in (0, PITCH, 2 * PITCH)]


def texts(within, selector):
    return within.locator(selector).all_text_contents()


def test_a_subject_is_shown_with_its_modalities_and_its_labels_move_with_it(run, visit, tmp_path):
    subject(tmp_path / "in", ODD)
    done = run(*QA, "--case_list", "flip_voxel", "--data_path", tmp_path / "in", suite="voxel")
    page = visit(done.folder / "report.html")
    figure = page.locator("#done .figure")
    assert (texts(figure, ".name"), texts(figure, ".line"), page.locator("b").count()) == ([ODD], MODALITIES, 0)
    assert texts(figure, ".parameters") == ["horizontal=1, vertical=0, depth=0"]
    # Neither the zeros nor the one bright voxel are in the window.
    assert texts(figure, "figcaption")[::2] == [f"{start} to {start + 190}" for start in range(1000, 5000, 1000)]
    strips = pixels(figure)
    assert [places(is_red(strip)) for strip in strips] == [place(6, 8, 4), place(6, 8, SIDE - 5)] * 4
    before, after = (strip[110, 15:130:6, 1] for strip in strips[:2])
    assert np.abs(before - np.linspace(0, 255, 20)).max() < 12 and np.abs(before - after[::-1]).max() < 12
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.parametrize("value", [-500, "np.nan"])
def test_a_failing_subject_is_cut_through_its_worst_voxel(run, visit, tmp_path, value):
    for name in "abc":
        subject(tmp_path / "in", name, is_marked=name == "a")
    wrong = write(tmp_path, WRONG_VOXEL.format(value=value))
    done = run(*QA, *FLIP, "--data_path", tmp_path / "in", "--impl", wrong, suite="voxel")
    assert (done.rows[0]["failed_samples"], done.rows[0]["failed_sample_count"]) == (["a"], 1)
    page = visit(done.folder / "report.html")
    failed, passed = page.locator(".figure").all()
    assert (texts(failed, ".name"), texts(passed, ".name")) == (["a"], ["b"])
    assert "the variant fails elsewhere" in passed.inner_text()
    assert texts(failed, ".heading strong") == ["Before", "After", "Expected", "Difference"]
    assert [heading.rpartition("at ")[2] for heading in texts(failed, ".heading")[:2]] == [
        f"z 20, y 3, x {x}" for x in (SIDE - 18, 17)
    ]
    strips = pixels(failed)
    assert [is_ring(strip).any() for strip in strips[3::4]] == [False, False, True, False]
    _, got, expected, difference = strips[8:12]
    assert places(is_ring(difference)) == place(20, 3, 17) == places(np.abs(got - expected).max(axis=2) > 40)
    assert is_magenta(got).any() == (value == "np.nan")


def test_every_failing_file_is_named_and_few_are_drawn(run, kernel, visit, tmp_path):
    folder = pictures(tmp_path / "in", 420, lambda number: number % 3)
    wrong = kernel(after="for x, y in zip(src, out): y[0, 0, 0] ^= 64 * int(x.max() > 200)")
    done = run(*BRIGHTNESS, "--qa_mode", 1, "--jobs", 2, "--batch_size", 20, "--input_path1", folder, "--impl", wrong)
    names = [f"{number:03}.png" for number in range(420) if number % 3]
    assert done.rows[0]["failed_samples"] == names == [*results_file.load(done.folder).rows[0].failed_samples]
    page = visit(done.folder / "report.html")
    page.locator(".names .more").click()
    assert texts(page, ".names td:first-child") == names
    assert texts(page, ".figure .name") == [*names[:16], "000.png"]
    assert "280 of 420 fail. 16 are drawn, as a page has at most 16" in page.inner_text("main")
    assert (done.folder / "report.html").stat().st_size < 500_000


def test_the_page_says_when_a_row_has_too_many_to_name(run, kernel, tmp_path, monkeypatch):
    monkeypatch.setattr(aggregate, "MOST_FAILED_SAMPLES", 2)
    done = run(*QA, *BRIGHTNESS, "--impl", kernel(after="for y in out: y[0, 0] ^= 64"))
    assert (len(done.rows[0]["failed_samples"]), done.rows[0]["failed_sample_count"]) == (2, 3)
    assert "At least 2 of 3 fail. A variant names only the first" in (done.folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize("fault", ["raise OSError", "os._exit(3)"])
def test_a_call_that_goes_wrong_as_a_whole_names_its_batch(run, kernel, tmp_path, fault):
    folder = pictures(tmp_path / "in", 3, lambda number: number == 1)
    wrong = kernel(f"if src.tensors[0].max() > 200: {fault}")
    done = run(*BRIGHTNESS, "--qa_mode", 1, "--jobs", 1, "--batch_size", 1, "--input_path1", folder, "--impl", wrong)
    assert (done.rows[0]["status"], done.rows[0]["failed_samples"]) == ("CRASHED", ["001.png"])


def test_a_bias_is_drawn_too(run, kernel, visit):
    truncating = Path(kernel())
    truncating.write_text(truncating.read_text().replace("np.rint", "np.floor"))
    done = run(*QA, *BRIGHTNESS, "--impl", truncating, "--param", "alpha=1.3")
    assert "biased" in done.rows[0]["reason"] and done.rows[0]["failed_sample_count"] == 3
    assert texts(visit(done.folder / "report.html"), ".wide figcaption")[3].startswith("up to 1;")


def test_a_lone_wrong_pixel_of_a_large_picture_shows(run, kernel, visit, tmp_path):
    (tmp_path / "in").mkdir()
    Image.new("RGB", (1500, 900), (20, 20, 20)).save(tmp_path / "in" / f"{ODD}.png")
    wrong = kernel(after="last[301, 1001, 1] ^= 64")
    done = run(*QA, *BRIGHTNESS, "--batch_size", 1, "--input_path1", tmp_path / "in", "--impl", wrong)
    figure = visit(done.folder / "report.html").locator(".figure")
    assert texts(figure, ".name") == [f"{ODD}.png"]
    assert texts(figure, "figcaption")[3] == "up to 64; the ring is at row 301, column 1001"
    difference = pixels(figure)[3]
    assert middle_of(is_ring(difference)) == pytest.approx((60, 200), abs=1)
    assert difference[59:62, 199:202, 0].max() > 120


@pytest.mark.parametrize(("layout", "depth"), [("PKD3", "U16"), ("PKD4", "F32"), ("PLN2", "I8"), ("PLN13", "U16")])
def test_a_users_case_is_shown_in_any_format(run, visit, tmp_path, layout, depth):
    own = """
        import augsuite, augprim as ap

        @augsuite.case("image", params={"horizontal": 1})
        def mirrored(src, *, horizontal):
            return src[:, ::-1]

        image_mirrored = ap.image.flip
    """
    formats = "--layouts", layout, "--bit_depths", depth
    done = run(*QA, "--case_list", "mirrored", *formats, "--impl", write(tmp_path, own))
    before, after = pixels(visit(done.folder / "report.html").locator(".figure"))
    across = {"PKD3": 1, "PKD4": 2, "PLN2": 2, "PLN13": 4}[layout]
    mirrored = np.hstack([tile[:, ::-1] for tile in np.hsplit(after, across)])
    assert done.status == 0 and np.abs(before - mirrored).mean() < 5 < 10 < np.abs(before - after).mean()


def test_a_sound_is_a_waveform_and_its_spectrogram_has_low_notes_at_the_bottom(run, visit, tmp_path):
    tone = np.sin(np.arange(8000) * 2 * np.pi / 8) * (np.arange(8000) >= 4000)  # a quarter of the way up, and late
    soundfile.write(tmp_path / "tone.wav", tone * 0.5, 16000, "FLOAT")
    done = run(*QA, "--case_list", "spectrogram", "--input_path", tmp_path / "tone.wav", suite="audio")
    figure = visit(done.folder / "report.html").locator(".figure")
    assert (texts(figure, ".name"), texts(figure, "figcaption")[0]) == (["tone.wav"], "8000 values, -0.5 to 0.5")
    wave, spectrum = pixels(figure)
    assert middle_of(wave[..., 2] > 200) == pytest.approx((48, 240), abs=3)
    assert middle_of(spectrum[..., 1] > 200) == pytest.approx((72, 240), abs=5)


def test_a_wrong_sound_shows_where(run, visit, tmp_path):
    wrong = """
        import augprim as ap

        def audio_pre_emphasis_filter(src, *, out, **params):
            ap.audio.pre_emphasis_filter(src, out=out, **params)
            out.tensors[0][1480] = float("nan")
            return out
    """
    done = run(*QA, "--case_list", "pre_emphasis_filter", "--impl", write(tmp_path, wrong), suite="audio")
    figure = visit(done.folder / "report.html").locator(".figure.wide")
    assert texts(figure, "figcaption")[3] == "not finite; the worst is at [1480]"
    _, got, _, difference = pixels(figure)
    assert [middle_of(mask)[1] for mask in (is_magenta(got), difference[:48, :, 0] > 200)] == [80, 80]


def test_only_a_page_is_drawn_for_and_it_adds_no_file(run, kernel, make_plan, tmp_path, monkeypatch):
    drawn, sketch = [], figures.Sketcher._sketch
    monkeypatch.setattr(figures.Sketcher, "_sketch", lambda *given: drawn.append(1) or sketch(*given))
    assert runner.measure(make_plan(*QA, *BRIGHTNESS), tmp_path).count(results.Status.PASSED) == 1 and not drawn
    done = run(*QA, "--case_list", 0, "--layouts", "PKD3", "--bit_depths", "U8", "F32", "--impl", kernel())
    assert len(done.rows) > len(drawn) == 1 and "base64" not in json.dumps(done.results)
    assert {path.name for path in done.folder.iterdir()} == {
        *("results.json", "report.html", "junit.xml", "QA_results.txt", "summary.md", ".augsuite")
    }


def test_a_sample_is_drawn_before_it_is_timed_and_not_shown_if_that_fails(run, kernel, monkeypatch):
    events, sketch, timed = [], figures.Sketcher._sketch, Benchmark.run
    monkeypatch.setattr(figures.Sketcher, "_sketch", lambda *given: events.append("draw") or sketch(*given))
    monkeypatch.setattr(Benchmark, "run", lambda *given: events.append("time") or timed(*given))
    wrong = kernel(after="last[0, 0] ^= 64 * (calls > 1)")
    done = run(*BRIGHTNESS, "--jobs", 0, "--test_type", 1, "--num_runs", 2, "--size", 8, 8, "--impl", wrong)
    assert (events, done.rows[0]["status"], done.rows[0]["failed_samples"]) == (["draw", "time"], "FAILED", ["8x8"])
    assert "What was done" not in (done.folder / "report.html").read_text("utf-8")


def test_a_rerun_and_a_reused_folder_show_their_own_samples(run, kernel, visit, tmp_path):
    folder, page = pictures(tmp_path / "in", 2, bool), Path("out/report.html")
    given = *QA, *BRIGHTNESS, "--batch_size", 1, "--input_path1", folder, "--output_path", "out"
    run(*given, "--impl", kernel(after=WRONG_WHERE_BRIGHT))
    again = run("--rerun_failed", "out", "--jobs", 0)
    assert texts(visit(again.folder / "report.html"), ".figure .name") == ["001.png", "000.png"]
    assert run(*given, "--impl", kernel(name="mended.py")).status == 0
    assert texts(visit(page), ".figure .name") == ["000.png"]


def test_a_known_failure_does_not_take_the_figure_of_a_new_one(run, kernel, visit, tmp_path):
    (known := tmp_path / "known.txt").write_text("*PKD3_to_PKD3 # old")
    given = "--case_list", 0, "--layouts", "PKD3", "PLN3", "--bit_depths", "U8", "--known_failures", known
    done = run(*QA, *given, "--impl", kernel(after="last[0, 0] ^= 64"))
    assert texts(visit(done.folder / "report.html"), ".figure.wide .form") == [
        results_file.load(done.folder).rows[1].form
    ]


def test_a_night_stores_no_picture_of_what_passes(tmp_path, monkeypatch):
    monkeypatch.setattr("augsuite.nightly.run_night._QUICK_S", 0)
    command = ["nightly", "--history", tmp_path, "--suites", "image", *BRIGHTNESS, "--jobs", 0, "--num_runs", 1]
    assert augsuite.main([*map(str, command), "--size", "8", "8", "--quick"]) == 0
    assert [path.name for path in tmp_path.glob("nights/*/*")] == ["results.json"]
