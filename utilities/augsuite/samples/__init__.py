"""The seeded generator of the bundled samples. All of them are synthetic."""

from pathlib import Path

__all__ = ["generate"]


def generate(root: Path) -> None:
    """Write the sample folders under `root`, replacing files of the same names."""
    # Not at the top: the misc runner needs `arrays` for its --help, and these load nibabel, OpenCV and Pillow.
    from augsuite.samples.phantoms import write_phantoms
    from augsuite.samples.pictures import write_pictures
    from augsuite.samples.speech import write_speech

    write_pictures(root / "TEST_IMAGES")
    write_phantoms(root / "TEST_IMAGES")
    write_speech(root / "TEST_AUDIO_FILES")
