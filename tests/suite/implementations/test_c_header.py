"""`augsuite.h`: it compiles, its structs are those that are packed, and they hold all that a run can pass."""

import contextlib
import functools
import inspect
import re
import shutil
import subprocess

import numpy as np
import pytest

from augsuite import domains
from augsuite.cases import Case, Tolerance, each
from augsuite.cases.parameters import between, one_of
from augsuite.engine.expected.oracles import Oracles
from augsuite.engine.inputs import depth_conversion
from augsuite.errors import UsageError
from augsuite.implementations import modules
from augsuite.implementations.c_library import arguments
from augsuite.implementations.c_library.header import Entry, header
from augsuite.implementations.c_library.signature import TENSOR, Form, signature_of
from augsuite.plan.jobs import SUITES, Edge

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
LANGUAGES = {"C99": ["cc", "-std=c99", *STRICT], "C++": ["c++", "-x", "c++", *STRICT], "CUDA": ["nvcc", "-x", "cu"]}


def own_case(name="dim", doc="", **fields):
    def reference(src, *, usual=7, **params):
        return src

    reference.__doc__ = doc
    return Entry("image", Case(900, name, "own", Tolerance({"U8": 1}, ""), reference, **fields), (), [("U8", "U8")])


AWKWARD = own_case(
    "größe",
    "It ends */ here /* or ??/\nhere \\\n#error",
    params={"int": 1, "int_": 2.5, "class": True, "NULL": (1, 2.5), "int32_t": -(2**40), "é": each((1,), (1, 2))},
    fuzz={"mode": one_of("a b", "a-b", "A_B", "*/ #error", ""), "usual": between(0, 9), "pair": one_of(("x", "y"))},
)


@functools.cache
def ours():
    loaded = map(domains.load, SUITES)
    return [Entry(d.name, case, d.layouts_of(case), d.depths_of(case)) for d in loaded for case in d.cases]


@functools.cache
def signatures():
    return {(entry.suite, entry.case.name): signature_of(entry.suite, entry.case) for entry in (*ours(), AWKWARD)}


@functools.cache
def text():
    return header([*ours(), AWKWARD])


@pytest.mark.parametrize("compiler", LANGUAGES.values(), ids=LANGUAGES)
def test_the_compiler_lays_each_struct_out_as_it_is_packed(compiler, tmp_path):
    if not shutil.which(compiler[0]):
        pytest.skip(f"{compiler[0]} is not installed")
    facts = [f"sizeof(aug_tensor) == {TENSOR.itemsize}"]
    inner = dict.fromkeys(("device_type", "device_id"), "device.") | dict.fromkeys(("code", "bits", "lanes"), "dtype.")
    facts += [f"offsetof(aug_tensor, {inner.get(name, '')}{name}) == {at}" for name, (_, at) in TENSOR.fields.items()]
    for signature in signatures().values():
        struct, dtype = f"{signature.function}_params", signature.dtype
        facts.append(f"sizeof({struct}) == {dtype.itemsize}")
        facts += [f"offsetof({struct}, {name}) == {at}" for name, (_, at) in dtype.fields.items()]
    checks = "".join(f"typedef char fact{n}[{fact} ? 1 : -1];\n" for n, fact in enumerate(facts))
    (tmp_path / "augsuite.h").write_text(text())
    (tmp_path / "facts.c").write_text(f'#include <stddef.h>\n#include "augsuite.h"\n#include "augsuite.h"\n{checks}')
    done = subprocess.run([*compiler, "-c", "facts.c"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_command_declares_only_the_cases_that_are_named(command):
    declared = re.findall(r"AUG_API int (\w+)", command("header", "--case_list", "HQ_resize", 36).text)
    assert declared == ["image_color_twist", "image_hq_resize", "voxel_hq_resize"]
    done = command("header", "--case_list", "flip", "flop")
    assert done.status == 2 and "no suite has a case 'flop'" in done.text


def test_the_command_declares_every_case(command):
    done = command("header")
    assert done.status == 0 and done.text.count("\nAUG_API int ") == len(ours())
    assert "    float alpha;  /* tested from 0 to 20 */\n    float beta; " in done.text


def test_fields_follow_the_values_of_the_row():
    fields = signatures()["image", "größe"].fields
    assert [field.declaration for field in fields] == [
        *("int32_t int__", "float int_", "int32_t class_", "float NULL_[2]", "int64_t int32_t_", "aug_ints u00e9"),
        *("int32_t mode", "float usual", "int32_t pair[2]"),
    ]
    assert fields[-2].default == 7


@pytest.mark.parametrize(
    ("value", "why"),
    [(each(1, "one"), "neither all numbers nor"), (((1,), (1, 2)), "different lengths"), (None, "gives no value")],
)
def test_a_case_without_a_signature_is_named(value, why):
    (line,) = (line for line in header([own_case(params={"odd": value})]).splitlines() if "image_dim" in line)
    assert line.startswith("/* There is no image_dim: ") and why in line


def test_the_stamp_follows_the_struct_and_not_the_values():
    rows = [{"a": 1}, {"a": 0.5}, {"b": 1}, {"a": (1, 1)}, {"a": "x"}, {"a": each("w", "x")}, {"a": 1, "b": 1}]
    rows += [{"b": 1, "a": 1}, {"a": 2}]
    digests = [signature_of("image", own_case(params=row).case).digest for row in rows]
    assert len(set(digests)) == len(rows) - 1 and digests[0] == digests[-1]


def test_a_value_that_a_field_would_change_is_declined():
    whole, word = signature_of("image", own_case(params={"whole": 1, "word": "x"}).case).fields
    for field, value in (whole, 0.5), (whole, 2**31), (whole, 2**70), (whole, (1, 2)), (whole, "x"), (word, "y"):
        with pytest.raises(NotImplementedError, match="cannot hold"):
            arguments.numbers(field, value)


def test_names_that_clash_are_refused():
    with pytest.raises(UsageError, match="both declare image_dim_params"):
        header([own_case(), own_case("dim_params")])


@pytest.mark.parametrize("suite", SUITES)
def test_the_structs_hold_what_edge_inputs_and_sweeps_pass(suite, make_plan, tmp_path):
    """And where a call leaves a parameter out, its field has what augprim would take."""
    plan = make_plan("--sweep", 10, "--impl", "libmine.so", suite=suite, edges=True)
    domain = domains.load(suite)
    oracles, seen, checked = Oracles(domain, plan.settings), set(), set()
    for job in (job for group in plan.groups(tmp_path) for job in group):
        variant, case = job.variant, domains.find_case(domain, job.variant.case)
        key = case.name, variant.subvariant, domain.read_mode(variant.input_layout), job.edge, job.trials
        if key in seen or not (job.trials or job.edge is Edge.PARAMETERS):
            continue
        seen.add(key)
        calls = oracles.edge_calls(case, job) if job.edge else ()
        batches = [call.inputs(domain, case, job) for call in calls] if job.edge else [oracles.batch_inputs(case, job)]
        fields = {field.parameter: field for field in signatures()[suite, case.name].fields}
        usual = inspect.signature(modules.augprim_op(f"{suite}_{case.name}")).parameters
        for inputs in (inputs for batch in batches for inputs in batch):
            params = depth_conversion.stored_params(domain, case, inputs.params, variant.depths)
            assert params.keys() <= fields.keys(), case.name
            for name, field in fields.items():
                if name not in params:
                    with contextlib.suppress(KeyError):  # the op takes it among its **keywords
                        assert usual[name].default in (field.default, None, inspect.Parameter.empty), (case.name, name)
                elif params[name] is None:
                    assert field.form is not Form.FIXED, (case.name, name)
                else:
                    held = arguments.numbers(field, params[name])
                    assert field.choices or np.allclose(held, np.array(params[name], float), 1e-7, 1e-40, True)
            checked.add(case.name)
    assert checked == {case.name for case in domain.cases}
