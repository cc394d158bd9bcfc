"""Two implementations in one process each get their own neighbours, or the run is refused."""

import importlib
import pickle
import shutil
import subprocess
import sys
import sysconfig
import textwrap

import pytest

from augsuite.errors import UsageError
from augsuite.implementations import modules

needs_cc = pytest.mark.skipif(shutil.which("cc") is None, reason="no C compiler is on PATH")
OWN = "WHO = 'TAG'"


@pytest.fixture(autouse=True)
def imports_restored(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in repr(module):
            del sys.modules[name]
    for tag in ("new", "old"):  # or they would be further owners of the next test's names
        shutil.rmtree(tmp_path / tag, ignore_errors=True)


@pytest.fixture
def checkouts(tmp_path):
    """Writes the files to new/ and old/, with that word for TAG, and builds the C files in their order."""

    def write(files, linking=()):
        for tag in ("new", "old"):
            for name, text in files.items():
                (path := tmp_path / tag / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(textwrap.dedent(text).replace("TAG", tag))
                if path.suffix == ".c":
                    library = path.with_suffix(".so")
                    needed = [f"-l:{each}" for each in linking if each != library.name]
                    options = [f"-I{sysconfig.get_path('include')}", f"-Wl,-soname,{library.name},-rpath,$ORIGIN"]
                    command = ["cc", "-shared", "-fPIC", path, "-o", library, "-L.", *needed, *options]
                    subprocess.run(command, cwd=path.parent, check=True)
        return [str(tmp_path / tag / "impl.py") for tag in ("new", "old")]

    return write


def function_of(path):
    return modules.load(path)._find("image_copy")


def answers(paths):
    """What each says once both are loaded, in turns, as they are timed."""
    functions = [function_of(path) for path in paths]
    return [function() for function in functions * 2]


def impl(top, body):
    return (
        f"import ctypes, importlib, os, sys\nHERE = os.path.dirname(__file__)\n{top}\ndef image_copy():\n    {body}\n"
    )


PACKAGE = {
    "pack/__init__.py": "from . import sub",
    "pack/sub/__init__.py": "",
    "pack/sub/deep.py": "from ..core import WHO",
    "pack/core.py": "import pack.base as base\nWHO = base.WHO",
    "pack/base.py": OWN,
}
CASES = {
    "module": {"impl.py": impl("import helper", "return helper.WHO"), "helper.py": OWN},
    "package": {"impl.py": impl("import pack.sub.deep", "return pack.sub.deep.WHO"), **PACKAGE},
    "no __init__": {"impl.py": impl("from bare import part", "return part.WHO"), "bare/part.py": OWN},
    "lazy": {"impl.py": impl("", "from pack.sub.deep import WHO; return WHO"), **PACKAGE},
    "lazy in a neighbour": {
        "impl.py": impl("import helper", "return helper.who()"),
        "helper.py": "def who():\n    import inner\n    return inner.WHO",
        "inner.py": OWN,
    },
    "import_module": {"impl.py": impl("", "return importlib.import_module('.core', 'pack').WHO"), **PACKAGE},
    "inserted": {
        "impl.py": impl("sys.path.insert(0, HERE + '/src')", "import helper; return helper.WHO"),
        "src/helper.py": OWN,
        "helper.py": "WHO = 'hidden by the inserted folder'",
    },
    "inserted and removed": {
        "impl.py": impl("sys.path.insert(0, HERE + '/src'); import helper; sys.path.pop(0)", "return helper.WHO"),
        "src/helper.py": OWN,
    },
    "through runpy": {
        "impl.py": impl(
            "import runpy; sys.path.insert(0, HERE + '/src'); ran = runpy.run_path(HERE + '/script.py')",
            "return ran['WHO']",
        ),
        "script.py": "from helper import WHO",
        "src/helper.py": OWN,
    },
    "appended in the call": {
        "impl.py": impl("", "sys.path.append(HERE + '/src'); import helper; return helper.WHO"),
        "src/helper.py": OWN,
    },
    "named like an installed package": {"impl.py": impl("import pytest", "return pytest.WHO"), "pytest.py": OWN},
    "beside a folder named like one": {
        "impl.py": impl("import numpy, helper", "return str(numpy.array(helper.WHO))"),
        "helper.py": OWN,
        "numpy/notes.txt": "",
    },
}


@pytest.mark.parametrize("case", CASES)
def test_each_gets_its_own_neighbours(checkouts, case):
    assert answers(checkouts(CASES[case])) == ["new", "old"] * 2
    assert sys.modules["pytest"] is pytest


def test_a_file_named_like_a_package_still_imports_that(tmp_path):
    (tmp_path / "numpy.py").write_text(impl("import numpy", "return numpy"))
    assert function_of(str(tmp_path / "numpy.py"))() is importlib.import_module("numpy")


def test_numba_gets_a_cache_apart_from_the_users(checkouts, monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "the user's")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    new, _ = checkouts({"impl.py": impl("folder = os.environ['NUMBA_CACHE_DIR']", "return folder")})
    assert function_of(new)() == str(tmp_path / "augsuite" / "numba")


def test_a_missing_neighbour_is_not_taken_from_the_other(checkouts, tmp_path):
    new, old = checkouts(CASES["module"])
    (tmp_path / "old" / "helper.py").unlink()
    modules.load(new)
    with pytest.raises(UsageError, match="No module named 'helper'"):
        modules.load(old)


def test_a_call_is_not_wrapped_and_a_neighbour_can_be_pickled(checkouts):
    files = {"impl.py": "from helper import image_copy", "helper.py": "def image_copy(): return 'TAG'"}
    functions = [function_of(path) for path in checkouts(files)]
    assert [function.__code__.co_consts[-1] for function in functions] == ["new", "old"]
    assert [pickle.loads(pickle.dumps(function))() for function in functions] == ["new", "old"]


EXTENSION = """
    #include <Python.h>
    static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fast", NULL, -1};
    PyMODINIT_FUNC PyInit_fast(void) {
        PyObject *helper = PyImport_ImportModule("pack.core");
        if (!helper) return NULL;
        PyObject *module = PyModule_Create(&definition);
        PyModule_AddObject(module, "helper", helper);
        PyModule_AddStringConstant(module, "WHO", "TAG");
        return module;
    }
"""


@needs_cc
def test_an_extension_module_and_what_it_imports(checkouts):
    files = {"impl.py": impl("", "import fast; return fast.WHO, fast.helper.WHO"), "fast.c": EXTENSION, **PACKAGE}
    assert answers(checkouts(files)) == [("new", "new"), ("old", "old")] * 2


def library_files(name, opening, **more):
    """Each test has another `name`, as a library stays loaded."""
    top = f"library = {opening}; library.{name}.restype = ctypes.c_char_p"
    source = f'const char *{name}(void) {{ return "TAG"; }}'
    return {"impl.py": impl(top, f"return library.{name}().decode()"), f"lib{name}.c": source, **more}


@needs_cc
def test_libraries_of_one_name_opened_by_their_paths(checkouts):
    assert answers(checkouts(library_files("apart", "ctypes.CDLL(HERE + '/libapart.so')"))) == ["new", "old"] * 2


@needs_cc
@pytest.mark.parametrize(
    ("name", "opening", "remedy"),
    [
        ("needed", "ctypes.CDLL(HERE + '/libfront.so')", "another soname"),
        ("relative", "os.chdir(HERE) or ctypes.cdll.LoadLibrary('./librelative.so')", "full path"),
        ("exported", "ctypes.CDLL(HERE + '/libexported.so', ctypes.RTLD_GLOBAL)", "without RTLD_GLOBAL"),
    ],
)
def test_libraries_that_the_linker_would_mix_are_refused(checkouts, monkeypatch, tmp_path, name, opening, remedy):
    monkeypatch.chdir(tmp_path)
    front = {"libfront.c": f"char *{name}(void); char *front(void) {{ return {name}(); }}"} if name == "needed" else {}
    new, old = checkouts(library_files(name, opening, **front), linking=[f"lib{name}.so"])
    assert function_of(new)() == "new"
    with pytest.raises(UsageError, match=rf"old/lib{name}\.so, but would run the code of .*new/lib{name}.*{remedy}"):
        modules.load(old)


def test_modules_that_would_share_a_neighbour_are_refused(checkouts, monkeypatch, tmp_path):
    checkouts({"impl.py": impl("sys.path.insert(0, HERE); import shared", "return shared.WHO"), "shared.py": OWN})
    monkeypatch.chdir(tmp_path)
    modules.load("new.impl")
    with pytest.raises(UsageError, match=r"each put a module shared on sys\.path"):
        modules.load("old.impl")


def test_another_augprim_is_refused(checkouts):
    new, _ = checkouts({"impl.py": "import augprim", "augprim/__init__.py": ""})
    with pytest.raises(UsageError, match="an augprim of its own"):
        modules.load(new)


COPY = """
    import augsuite, pkgutil

    @augsuite.per_sample
    def image_copy(image):
        {}
        return helper.work(image)
"""
ONE_ROW = ("--case_list", "copy", "--test_type", 1, "--layouts", "PKD3", "--bit_depths", "U8", "--num_runs", 9)


def test_a_run_calls_the_baselines_own_neighbour(checkouts, run, tmp_path):
    helper = "import pathlib\ndef work(image):\n    pathlib.Path(__file__).with_name('ran').touch()\n    return image"
    new, old = checkouts({"impl.py": COPY.format("import helper"), "helper.py": helper})
    run(*ONE_ROW, "--impl", new, "--baseline", old)
    assert sorted(path.parent.name for path in tmp_path.glob("*/ran")) == ["new", "old"]


def test_a_name_that_other_code_resolves_serves_one_checkout_and_ends_a_run_of_two(checkouts, run):
    files = {"impl.py": COPY.format("helper = pkgutil.resolve_name('helper')"), "helper.py": "work = lambda x: x"}
    new, old = checkouts(files)
    assert run(*ONE_ROW, "--impl", new).status == 0
    done = run(*ONE_ROW, "--impl", new, "--baseline", old)
    assert done.status == 2
    assert "each have a module helper" in done.err
