"""The nightly run, its history, and the workbook and page that say what changed."""
