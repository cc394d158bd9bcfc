"""Writes docs/report.png: the top of the report of the README's main job. It needs Chromium on PATH.

python docs/make_report_picture.py
"""

import io
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import augsuite

JOB = ["image", "--case_list", "21", "36", "--test_type", "1", "--qa_mode", "1"]
WIDTH, SCALE, ROWS = 1480, 1.2, 7


def photograph(report: Path, chromium: str) -> Image.Image:
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": WIDTH, "height": 2000}, device_scale_factor=SCALE, color_scheme="light"
        )
        page.goto(report.as_uri())
        last = page.locator("tbody tr").nth(ROWS - 1).bounding_box()
        shot = page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"]})
    # The page is flat colours and text, so a palette loses nothing that shows.
    return Image.open(io.BytesIO(shot)).convert("RGB").quantize(128, dither=Image.Dither.NONE)


if __name__ == "__main__":
    chromium = shutil.which("chromium") or sys.exit("there is no chromium on PATH")
    with tempfile.TemporaryDirectory() as folder:
        if status := augsuite.main([*JOB, "--output_path", folder]):
            sys.exit(status)
        photograph(Path(folder, "report.html"), chromium).save(Path(__file__).with_name("report.png"), optimize=True)
