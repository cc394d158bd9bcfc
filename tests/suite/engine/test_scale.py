"""What a run keeps and writes follows the batch and the variants, not the folder."""

import collections
import itertools
import weakref
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from openpyxl.utils.escape import unescape
from PIL import Image

from augsuite import domains
from augsuite.reports import terminal, xlsx_parts
from augsuite.reports.columns import Column

NARROW = ("--layouts", "PKD3", "--bit_depths", "U8", "--jobs", 0)
FILES = 240


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for number, picture in enumerate(np.random.default_rng(0).integers(0, 256, (FILES, 4, 4, 3), np.uint8)):
        Image.fromarray(picture).save(folder / f"{number:03}.png")
    return folder


def test_each_file_is_decoded_once_and_soon_let_go(run, folder, monkeypatch):
    domain, reads, alive, most = domains.load("image"), collections.Counter(), weakref.WeakValueDictionary(), [0]
    read = domain.read

    def counted(path, *how):
        reads[path] += 1
        sample = alive[path] = read(path, *how)
        most[0] = max(most[0], len(alive))
        return sample

    monkeypatch.setattr(domain, "read", counted)
    done = run(*NARROW, "--qa_mode", 1, "--case_list", "brightness", "copy", "--input_path1", folder, "--batch_size", 8)
    assert done.status == 0 and len(done.rows) == 2
    assert (len(reads), set(reads.values())) == (FILES, {1})
    assert most[0] < FILES // 3


def test_every_variant_meets_every_batch_and_each_sweep_once(make_plan, folder):
    plan = make_plan(
        "--case_list", 0, 21, "--layouts", "PLN1", "--input_path1", folder, "--batch_size", 7, "--sweep", 6
    )
    met = collections.defaultdict(list)
    for job in itertools.chain.from_iterable(plan.groups(Path())):
        met[job.variant].append(job.trials or job.items[0].number)
    assert met == {variant: [*range(0, FILES, 7), range(5), range(5, 6)] for variant in plan.variants}


def test_many_failures_make_one_picture_and_few_lines(run, kernel, folder, monkeypatch):
    monkeypatch.setattr(terminal, "_SILENCE_S", 0)
    done = run(*NARROW, "--case_list", 0, "--input_path1", folder, "--impl", kernel(after="last[0, 0] ^= 64"))
    assert done.rows[0]["reason"].startswith(f"{FILES} of {FILES} batches failed")
    assert len(list(done.folder.glob("FAILURES/*.png"))) == 1 and len(list(done.folder.rglob("*.jpg"))) == 20
    progress = [f"progress: {percent}%, 1 variant failing" for percent in range(100)]
    assert done.err.splitlines() == [*progress, "saving the failing calls: 1/1"]
    assert len(done.out.splitlines()) < 20


def test_the_verdict_follows_a_long_list_of_bad_files(run, folder, tmp_path):
    (tmp_path / "good.png").hardlink_to(folder / "000.png")
    for number in range(30):
        (tmp_path / f"{number}.png").touch()
    done = run(*NARROW, "--case_list", 0, "--input_path1", tmp_path, "--batch_size", 31)
    assert done.status == 2 and done.out.count("1 passed\nReport: ") == 2


def written(tmp_path, texts):
    book = xlsx_parts.new_book()
    xlsx_parts.table(xlsx_parts.new_sheet(book, "Sheet1"), [Column("Text", str)], texts)
    return [cell.value for cell in openpyxl.load_workbook(xlsx_parts.save(book, tmp_path / "a.xlsx")).active["A"][1:]]


@pytest.mark.parametrize("letter", ["a", "\N{GRINNING FACE}"])
def test_a_text_too_long_for_a_cell_keeps_its_ends(tmp_path, letter):
    (text,) = written(tmp_path, [f"start{letter * 40_000}end"])
    assert text.startswith("start") and text.endswith("end") and "\N{HORIZONTAL ELLIPSIS}" in text
    assert 32_700 < len(text.encode("utf-16-le")) // 2 <= 32_767


def test_a_name_that_looks_like_excels_escape_is_escaped(tmp_path):
    (stored,) = written(tmp_path, ["tile_x0100_y0200.png"])
    assert unescape(stored) == "tile_x0100_y0200.png"


def test_a_table_too_long_for_a_sheet_says_what_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx_parts, "_LAST_ROW", 5)
    assert written(tmp_path, list("abcdef")) == ["a", "b", "... and 4 more, in results.json"]
