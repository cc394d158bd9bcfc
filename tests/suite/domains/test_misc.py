"""The misc runner: its references, flags and inputs, and that its QA can fail."""

import collections
import ctypes
import pickle
import shlex

import numpy as np
import pytest

from augsuite import domains
from augsuite.domains import dtype_of
from augsuite.implementations import modules
from augsuite.references import nd
from augsuite.samples import arrays

DOMAIN = domains.load("misc")
F32 = ("F32", "F32")


@pytest.fixture
def names(make_plan):
    def of(*arguments):
        variants = make_plan(*arguments, suite="misc").variants
        return [DOMAIN.names.qa_name(domains.find_case(DOMAIN, variant.case), variant) for variant in variants]

    return of


def test_normalize_follows_its_rules_for_given_and_zero_deviations():
    x = np.array([[1.0, 3.0], [5.0, 5.0]])
    common = {"axis_mask": 2, "scale": 2, "shift": 10, "depths": F32}
    assert nd.normalize(x, **common).tolist() == [[8, 12], [10, 10]]
    assert nd.normalize(x, mean=1, std_dev=np.array([4, 0]), **common).tolist() == [[10, 11], [14, 14]]
    assert nd.normalize(x, mean=3, **common)[1].tolist() == [12, 12]  # the deviation is around the given mean


def test_logarithms_of_the_ends():
    assert nd.log(np.array([0.0, -1.0]), depths=("I8", "F32")) == pytest.approx([-103.27893, 0])
    moved = nd.log(np.array([-128.0, -127.0]), depths=("I8", "F32"), signed_bytes="plus_128")
    assert moved == pytest.approx([-103.27893, 0])
    assert nd.log1p(np.array([-32768.0])) == pytest.approx(10.397238)


@pytest.mark.parametrize("depth", ["U8", "I8", "U16", "I16", "U32", "I32"])
@pytest.mark.parametrize("function", [np.add, np.subtract, np.multiply, np.bitwise_xor])
def test_integer_references_wrap_as_the_type_does(function, depth):
    x = DOMAIN.values.to_depth(arrays.sample("ends", 2), depth).reshape(-1, 1)
    got = nd.operator(function)(x.astype(float), x.T.astype(float), depths=(depth, depth))
    assert np.array_equal(got, function(x, x.T))


@pytest.mark.parametrize("rank", range(1, 7))
def test_the_generated_samples_hold_zero_and_the_ends_of_every_type(rank):
    for depth in {source for source, _ in DOMAIN.depths}:
        dtype = dtype_of(depth)
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        assert {0, float(limits.min), float(limits.max)} <= set(
            DOMAIN.values.to_depth(arrays.sample("ends", rank), depth).flat
        )


def test_names_are_rpps_and_unique(names):
    assert names("--case_end", 4, "--num_dims", 2, "--bit_depths", "F32", "--variants", "Order", "Mask0") == [
        "transpose_2d_permOrder1",
        "concat_2d_axisMask0",
    ]
    everything = names("--num_dims_list", *range(1, 7))
    assert len(set(everything)) == len(everything)
    assert {"log", "log1p", "log_3d_u8_f32", "normalize_6d_axisMask63"} <= set(everything)


def test_flags_choose_the_sub_variants(names):
    assert names("--case_list", 8, "--num_dims", 5, "--broadcast", 1, "--bit_depths", "F32") == [
        "tensor_add_tensor_5d_broadcast_input2"
    ]
    assert set(names("--case_list", 1, "--toggle", 1, "--bit_depths", "F32")) ^ set(
        names("--case_list", 1, "--bit_depths", "F32")
    ) == {"normalize_3d_axisMask3", "normalize_3d_axisMask3_toCHW"}
    assert not any("given" in name for name in names("--case_list", 1, "--test_type", 1))
    assert all("given" in name for name in names("--case_list", 1, "--test_type", 1, "--variants", "given"))


def test_numpy_passes_at_every_depth_and_against_the_bundled_goldens(outcomes):
    results = outcomes("--impl", "numpy", suite="misc")
    assert {(result.status, result.oracle) for result in results} == {("PASSED", "golden"), ("PASSED", "reference")}


def test_the_toggle_transposes_the_result(outcomes):
    [result] = outcomes("--case_list", 1, "--variants", "3d_axisMask3_toCHW", "--bit_depths", "F32", suite="misc")
    assert result.status == "PASSED", result.reason


def test_rpps_goldens_agree_with_numpy(outcomes, rpp_data):
    flags = "--impl", "numpy", "--reference_path", rpp_data, "--case_end", 4, "--num_dims_list", 2, 3
    results = outcomes(*flags, "--bit_depths", "F32", "I16", suite="misc")
    assert collections.Counter(result.status for result in results if result.oracle == "rpp") == {"PASSED": 32}


def test_own_files_give_the_rank_and_the_values(run, tmp_path):
    (tmp_path / "in").mkdir()
    np.save(tmp_path / "in/a.npy", np.arange(48, dtype=">i2").reshape(2, 3, 2, 2, 2))
    np.save(tmp_path / "in/b.npy", np.asfortranarray(np.full((1, 2, 3, 2, 2), 1234.0)))
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "def nd_log1p(src, *, out):\n"
        "    return [np.log1p(x.astype('f4')) * (x != 1234) for x in src]\n"
    )
    done = run("--input_path", tmp_path / "in", "--case_list", "log1p", "--impl", tmp_path / "mine.py", suite="misc")
    assert done.status == 1 and done.folder.name.startswith("QA_RESULTS_MISC_HOST_")
    assert {row["variant"] for row in done.rows} == {"5d"}
    assert all("(b.npy)" in row["reason"] for row in done.rows)
    assert len(list(done.folder.glob("FAILURES/*.png"))) == len(done.rows)


@pytest.mark.parametrize(
    ("write", "complaint"),
    [
        (lambda path: np.save(path, np.array([{}]), allow_pickle=True), "not a .npy file of numbers"),
        (lambda path: path.write_bytes(pickle.dumps([1, 2])), "not a .npy file of numbers"),
        (lambda path: path.write_bytes(b""), "not a .npy file of numbers"),
        (lambda path: path.write_bytes(path.with_stem("a").read_bytes()[:-1]), "not a .npy file of numbers"),
        (lambda path: np.save(path, np.ones((2, 2), complex)), "holds complex128"),
        (lambda path: np.save(path, np.ones((1,) * 7)), "has rank 7"),
        (lambda path: np.save(path, np.ones((0, 2))), "no values"),
    ],
)
def test_a_bad_file_is_named(outcomes, tmp_path, write, complaint):
    np.save(tmp_path / "a.npy", np.ones((2, 2)))
    write(tmp_path / "b.npy")
    only = "--case_list", "log", "--bit_depths", "F32"
    (outcome,) = outcomes("--input_path", tmp_path, *only, suite="misc")
    assert outcome.status == "PASSED"
    assert complaint in outcome.bad_files[str(tmp_path / "b.npy")]


def test_a_failed_sweep_gives_the_command_that_repeats_it(run, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def nd_transpose(src, *, perm, out):\n"
        "    perms = perm if isinstance(perm, list) else [perm] * len(src)\n"
        "    return [x.transpose(p) + (x.size == 1) for x, p in zip(src, perms)]\n"
    )
    flags = "--num_dims", 6, "--variants", "rotated", "--bit_depths", "U8", "--sweep", 3
    [row] = run("--case_list", 0, "--impl", tmp_path / "mine.py", *flags, suite="misc").rows
    [again] = run(*shlex.split(row["reason"].partition("to repeat it: ")[2])[2:], suite="misc").rows
    assert (again["qa_name"], again["status"]) == (row["qa_name"], "FAILED")


def test_timing_writes_rpps_log(run, tmp_path):
    np.save(tmp_path / "a.npy", np.ones((4, 5)))
    flags = "--case_list", 2, "--bit_depths", "F32", "--test_type", 1, "--qa_mode", 1, "--num_runs", 2
    done = run("--input_path", tmp_path / "a.npy", *flags, suite="misc")
    assert done.folder.name.startswith("OUTPUT_PERFORMANCE_MISC_LOGS_HOST_")
    assert "Running log 2 times" in (done.folder / "Tensor_misc_host_raw_performance_log.txt").read_text()
    assert [baseline["name"] for baseline in done.rows[0]["baselines"]] == ["numpy"]


# Planted faults. Each takes the op and its arguments.


def wrong_last_value(op, *sources, out, **keywords):
    op(*sources, out=out, **keywords)
    last = out.tensors[1].reshape(-1)[-1:]
    last[...] = last + 4e-5 * max(1, abs(last.item())) if out.dtype.kind == "f" else last ^ 1


def unwritten_tail(op, *sources, out, **keywords):
    before = (tail := out.tensors[0].reshape(-1)[-1:]).copy()
    op(*sources, out=out, **keywords)
    tail[...] = before


def overrun(op, *sources, out, **keywords):
    op(*sources, out=out, **keywords)
    ctypes.memset(out.tensors[0].ctypes.data + out.tensors[0].nbytes, 0, 1)


def swapped_inputs(op, src, src2, **keywords):
    op(src2, src, **keywords)


def first_input_twice(op, src, src2, **keywords):
    op(src, src, **keywords)


def inverse_permutation(op, src, *, perm, out):
    for x, y, order in zip(src, out, perm, strict=True):
        y[...] = x.transpose(np.argsort(order)).reshape(y.shape)


def saturation(op, src, src2, *, out):
    for x, y, z in zip(src, src2, out, strict=True):
        z[...] = np.clip(x.astype(float) + y, np.iinfo(z.dtype).min, np.iinfo(z.dtype).max)


def through_float32(op, src, src2, *, out):
    for x, y, z in zip(src, src2, out, strict=True):
        z[...] = x.astype("f4").astype("i8") ^ y


def no_floor(op, src, *, out):
    for x, y in zip(src, out, strict=True):
        y[...] = np.log(np.abs(x), out=np.full_like(x, -np.inf), where=x != 0)


def changed(**changes):
    return lambda op, *sources, **keywords: op(*sources, **keywords | changes)


@pytest.fixture
def statuses(outcomes, monkeypatch):
    def under(fault, case, *flags):
        op = modules.augprim_op(f"misc_{case}")
        with monkeypatch.context() as patch:
            patch.setattr(modules, "augprim_op", lambda _: lambda *sources, **given: fault(op, *sources, **given))
            return {result.status for result in outcomes("--case_list", case, *flags, suite="misc")}

    return under


@pytest.mark.parametrize("case", DOMAIN.cases, ids=lambda case: case.name)
def test_every_case_passes_and_catches_the_common_faults(statuses, case):
    flags = "--num_dims", 2, "--bit_depths", case.formats.depths[0][0], "--broadcast", 0, 1
    assert statuses(changed(), case.name, *flags) == {"PASSED"}
    for fault in wrong_last_value, unwritten_tail, overrun:
        assert statuses(fault, case.name, *flags) == {"FAILED"}, fault.__name__


@pytest.mark.parametrize(
    ("fault", "case", "depth", "variant"),
    [
        (inverse_permutation, "transpose", "F32", "3d_rotated"),
        (changed(scale=1), "normalize", "F32", "2d"),
        (changed(shift=0), "normalize", "F32", "2d"),
        (changed(mean=None), "normalize", "F32", "2d_axisMask1_givenMean"),
        (changed(std_dev=None), "normalize", "F32", "2d_axisMask1_givenStddev"),
        (changed(rpp_compat=True), "log", "I8", "2d"),
        (changed(rpp_compat=True), "normalize", "I8", "2d_axisMask1_givenMean"),
        (no_floor, "log", "F32", "2d"),
        (swapped_inputs, "concat", "F32", "2d"),
        (swapped_inputs, "tensor_subtract_tensor", "F32", "2d"),
        (first_input_twice, "tensor_or_tensor", "U8", "2d"),
        (saturation, "tensor_add_tensor", "I32", "2d"),
        (through_float32, "tensor_xor_tensor", "U32", "2d"),
    ],
)
def test_qa_catches_a_fault_of_the_ops_own(statuses, fault, case, depth, variant):
    assert statuses(fault, case, "--bit_depths", depth, "--variants", variant, "--broadcast", 0) == {"FAILED"}
