"""What was released stays: names, signatures, ranges, flags, variables and case numbers."""

import pytest

import surface


def test_nothing_that_is_pinned_is_gone_or_has_changed():
    assert surface.breaks(surface.pinned(), surface.current()) == []


def test_the_snapshot_has_every_kind_of_name():
    kinds = ["augprim.Batch.stack", "augprim.image.resize", "augsuite image --qa_mode", "variable AUGPRIM_CPU"]
    assert surface.pinned().keys() >= {*kinds, "case image 21", "C aug_tensor", "C AUG_DECLINED"}
    assert surface.text_of(surface.pinned()) == surface.PINNED.read_text()


def test_every_public_name_is_pinned():
    assert surface.current().keys() - surface.pinned().keys() == set(), "run: make derived"


@pytest.mark.parametrize(
    ("old", "new", "passes"),
    [
        ("float a; int32_t b;", "int32_t b; float a;", False),
        ("int32_t b;", "int32_t b; float c;", False),
        ("float a", "double a", False),
        ("OP_X = 1", "OP_X = 2", False),
        ("int64_t count", "int32_t count", False),
        ("OP_X = 1", "OP_X = 1, OP_Y = 2", True),
        ("old words", "new words", True),
    ],
)
def test_a_change_to_what_c_was_compiled_against_fails(old, new, passes):
    text = "enum { OP_X = 1 }; typedef struct { float a; int32_t b; /* old words */ } p; AUG_API int op(int64_t count);"
    before, after = (dict(surface.c_declarations(each)) for each in (text, text.replace(old, new)))
    assert (not surface.breaks(before, after)) == passes


def _changed(function):
    def old(src, size=None, *, angle, seed=0): ...

    return surface.breaks({"op": surface.signature(old)}, {"op": surface.signature(function)})


@pytest.mark.parametrize(
    "function",
    [
        lambda src, size=None, *, angle: 0,
        lambda src, size=None, *, seed=0: 0,
        lambda src, size=None, *, angle, seed=1: 0,
        lambda src, size=None, *, angle, seed: 0,
        lambda src, size=None, *, angle, seed=0, more: 0,
        lambda src, *, size=None, angle, seed=0: 0,
        lambda src, more=None, size=None, *, angle, seed=0: 0,
        lambda image, size=None, *, angle, seed=0: 0,
    ],
)
def test_a_signature_that_breaks_a_caller_fails(function):
    assert _changed(function)


@pytest.mark.parametrize(
    "function",
    [
        lambda src, size=None, *, seed=0, angle, more=1: 0,
        lambda src, size=None, *, angle=0, seed=0: 0,
        lambda src, size=None, more=None, *, angle, seed=0: 0,
    ],
)
def test_a_signature_that_only_grows_passes(function):
    assert not _changed(function)


@pytest.mark.parametrize(
    ("new", "passes"),
    [
        ({"op": ["gain in -1..inf", "may be a", "may be b"], "other": ["x required"]}, True),
        ({"op": ["gain in 0..0.4", "may be a"]}, False),
        ({"op": ["bias in 0..0.5", "may be a"]}, False),
        ({"op": ["gain in 0..0.5", "may be b"]}, False),
        ({"other": ["gain in 0..0.5", "may be a"]}, False),
    ],
)
def test_names_ranges_and_choices_may_only_grow(new, passes):
    assert (not surface.breaks({"op": ["gain in 0..0.5", "may be a"]}, new)) == passes
