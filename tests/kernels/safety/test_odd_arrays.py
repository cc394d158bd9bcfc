"""Arrays that do not lie as a kernel needs them, for every op; and the limits."""

import numpy as np
import pytest

import augprim as ap
from augprim import debug
from augprim.calls.array_parameters import Lookup
from augprim.cuda.launch.launches import tables_of
from every_op import OPS, declared, inputs, required


def misaligned(array):
    made = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    made[...] = array
    return made


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


FORMS = {
    "backwards": lambda a: np.flip(np.flip(a).copy()),
    "strided": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "broadcast": lambda a: np.broadcast_to(a[..., :1].copy(), a.shape),
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "misaligned": misaligned,
    "read-only": read_only,
}


def tables(name):
    return [key for key, kind in declared(name).items() if isinstance(kind, Lookup) and key in required(name)]


def contents(batch):
    return [(sample.shape, sample.tobytes()) for sample in batch]


@pytest.mark.parametrize("name", OPS)
def test_any_form_of_an_input_or_table_serves_as_its_plain_copy(name):
    def result(change):
        values = {key: change(v) if key in tables(name) else v for key, v in required(name).items()}
        return contents(OPS[name](*[ap.as_batch(list(map(change, b)), b.layout) for b in sources], **values))

    sources = inputs(name, [1, 1])
    with debug.interpreted():
        plain = result(np.copy)
        for label, form in FORMS.items():
            wanted = result(lambda a: FORMS["broadcast"](a).copy()) if label == "broadcast" else plain
            assert result(form) == wanted, label


@pytest.mark.parametrize("name", [name for name in OPS if name.startswith(("image", "voxel"))])
def test_an_input_without_a_layout_is_named(name):
    sources = inputs(name, [1, 1])
    for index, source in enumerate(sources):
        with pytest.raises(ValueError, match=f"^{('src', 'src2')[index]} .*layout"):
            OPS[name](*sources[:index], ap.batch(list(source)), *sources[index + 1 :], **required(name))


@pytest.mark.parametrize("name", OPS)
def test_a_wrong_out_is_refused_before_any_launch(name):
    op, sources, values = OPS[name], inputs(name, [1, 1]), required(name)
    with debug.recorded():
        like = op(*sources, **values)
    right, other = like

    def refused(why, arrays, sources=sources, values=values):
        out = ap.as_batch(arrays, like.layout) if isinstance(arrays, list) else arrays
        with debug.recorded() as kernels, pytest.raises(ValueError, match=f"^out .*{why}"):
            op(*sources, **values, out=out)
        assert not kernels

    refused("samples", [right])
    refused("shape", [right, np.delete(other, 0, axis=-2 if like.layout else 0)])
    refused("dtype", [np.zeros(a.shape, np.int16 if like.dtype != np.int16 else np.uint8) for a in like])
    refused("read-only", [right, read_only(other)])
    refused("share memory", [right, right])
    for given in (form(right) for form in FORMS.values()):
        if not (given.flags.carray and given.dtype.isnative) and not name.endswith("ricap"):  # it needs two samples
            refused("", given, [source.tensors[:1] for source in sources])

    def overlapped(array):
        """A copy of `array`, and an `out` that starts in its last bytes."""
        start = (array.nbytes - 1) // 8 * 8
        memory = np.zeros(start + max(right.nbytes, 8), np.uint8)
        copy = memory[: array.nbytes].view(array.dtype).reshape(array.shape)
        copy[...] = array
        return copy, [other, memory[start : start + right.nbytes].view(right.dtype).reshape(right.shape)]

    for index, source in enumerate(sources):
        copy, out = overlapped(source.tensors[0])
        changed = ap.as_batch([copy, source.tensors[1]], source.layout)
        refused("shares memory", out, [*sources[:index], changed, *sources[index + 1 :]])
    for key in tables(name):
        copy, out = overlapped(values[key])
        refused("shares memory", out, values=values | {key: copy})


@pytest.mark.parametrize("stacked", [False, True])
def test_an_array_that_changes_after_as_batch_leaves_the_batch_as_it_was(stacked):
    array = np.arange(96, dtype=np.float32).reshape((1,) * stacked + (4, 8, 3)).copy()
    batch = ap.as_batch(array if stacked else [array], "PKD3")
    wanted = contents(batch)
    with pytest.raises(ValueError, match="cannot resize"):
        array.resize(5)
    for view in (array, batch.tensors[0], *batch):
        view.resize(96, 1, 1)
    for again in (batch, batch.tensors[:1], batch.tensors[[0]], ap.as_batch(batch), ap.batch(batch)):
        assert again.shape == [(4, 8, 3)] and contents(again) == wanted


def test_the_highest_rank():
    array = np.arange(24, dtype=np.float32).reshape((2, *(1,) * 61, 3, 4))
    np.testing.assert_array_equal(ap.nd.transpose(array, perm=range(63, -1, -1)), array.T)
    np.testing.assert_array_equal(ap.nd.concat(array, array, axis=63), np.concatenate([array] * 2, 63))
    np.testing.assert_array_equal(ap.nd.tensor_add_tensor(array, array), 2 * array)
    rows = ap.nd.normalize(array.reshape(6, 4), axis_mask=2)
    np.testing.assert_array_equal(ap.nd.normalize(array, axis_mask=2**63).reshape(6, 4), rows)


IMAGE = np.ones((1, 4, 5), np.uint8)
_RESULT, _SAMPLES = "AUGPRIM_MAX_RESULT_BYTES", "AUGPRIM_MAX_SAMPLES"


@pytest.mark.parametrize(
    ("call", "argument", "variable"),
    [
        (lambda n: ap.image.resize(IMAGE, size=(n, n)), "size", _RESULT),
        (lambda n: ap.fuse(ap.image.resize)(ap.batch([IMAGE], "PLN1"), size=(n, n)), "size", _RESULT),
        (lambda n: ap.image.slice(IMAGE, anchor=(0, 0), shape=(n, n), enable_padding=True), "shape", _RESULT),
        (lambda n: ap.voxel.flip_voxel(np.empty((1, n, 1, 1), np.uint8), depth=True), "src", _SAMPLES),
        (lambda n: ap.batch(np.empty((n, 0))), "samples", _SAMPLES),
    ],
)
def test_a_limit_names_the_argument_and_can_be_moved(monkeypatch, call, argument, variable):
    with debug.recorded():
        for size in (2**30, 200):
            with pytest.raises(ValueError, match=f"{argument}.*set {variable} to raise it"):
                call(size)
            monkeypatch.setenv(variable, "100")
        monkeypatch.setenv(variable, "40000")
        call(200)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ap.image.resize(IMAGE, size=(1, 2**31 - 1)), "size: a side of 2,147,483,647"),
        (lambda: ap.image.erode(np.empty((1, 2**24 + 1, 1), np.uint8), kernel_size=3), "src.*a side of"),
        (lambda: ap.voxel.hq_resize(IMAGE[None], size=(2**25, 1, 1)), "size.*a side of"),
        (lambda: ap.image.copy(ap.as_batch([np.empty((1, 2**31 - 1, 1), np.uint8)] * 2**15, "PLN1")), "blocks"),
        (lambda: ap.audio.mel_filter_bank(np.ones((9, 2), np.float32), num_filter=2**24), "num_filter must be"),
    ],
)
def test_what_would_overflow_a_gpus_tables_or_take_minutes_to_plan_is_refused(monkeypatch, call, message):
    monkeypatch.setenv(_RESULT, str(2**60))
    with (
        debug.backend(lambda kernel, work, device: tables_of(kernel, work, 1)),
        pytest.raises(ValueError, match=message),
    ):
        call()


def test_tables_of_unlike_channels_are_refused_by_name():
    tables = [np.zeros((255, 255, channels), np.uint8) for channels in (3, 1)]
    with pytest.raises(ValueError, match="noise_buffer must have the same number of channels"):
        ap.image.random_erase(*inputs("image.copy", [1, 1]), anchor_box_info=(0, 0, 1, 1), noise_buffer=tables)
