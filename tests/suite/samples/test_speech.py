"""The bundled clips, and the generator that makes them."""

import numpy as np
import pytest

import augprim as ap
from augsuite import bundled
from augsuite.samples import speech

BUNDLED = bundled.ROOT / "TEST_AUDIO_FILES"


def test_the_bundled_files_are_those_of_the_table():
    found = {path.relative_to(BUNDLED).as_posix(): path.stat().st_size for path in BUNDLED.glob("*/*")}
    assert found.keys() == {clip.path for clip in speech.CLIPS}
    assert sum(found.values()) < 0.6e6


@pytest.mark.parametrize("clip", speech.CLIPS[:4], ids=lambda clip: clip.path)
def test_a_clip_is_the_generator_s_and_quiet_at_both_ends(clip):
    x, rate = ap.read_audio(BUNDLED / clip.path)
    assert rate == speech.RATE
    np.testing.assert_allclose(x * 2**15, speech.render(clip), rtol=0, atol=1)
    before, after = clip.silence
    assert np.abs(np.r_[x[:before], x[-after:]]).max() < 0.01 < 0.25 < np.abs(x).max()
