"""What is loaded before there is work to do. Modules are counted, since times would be noise."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import augprim
import augsuite
from augsuite.cli.commands import _COMMANDS
from augsuite.plan.jobs import SUITES

SLOW = {"PIL", "cupy", "cv2", "distributed", "llvmlite", "nibabel", "openpyxl", "pytest", "rich", "soundfile", "torch"}
SLOW |= {"augprim.calls", "augprim.readers"}


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    paths = os.pathsep.join(str(Path(package.__file__).parents[1]) for package in (augprim, augsuite))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([paths, os.environ.get("PYTHONPATH", "")])}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


def loaded_by_commands(commands):
    return loaded_by(f"import augsuite\nassert not any(map(augsuite.main, {commands!r}))")


def test_importing_augprim_loads_nothing_and_dir_lists_everything():
    loaded = loaded_by("import augprim\nassert set(augprim.__all__) <= set(dir(augprim))")
    assert "numpy" not in loaded and not any(name.startswith("augprim.") for name in loaded)


def test_a_domain_loads_no_other_and_no_compiler():
    loaded = loaded_by("import augprim\naugprim.image.brightness")
    assert loaded & (SLOW | {"augprim.audio", "augprim.voxel"}) == {"augprim.calls"}


def test_each_name_is_found_and_no_other():
    assert all(getattr(augprim, name).__name__.rpartition(".")[2] == name for name in augprim.__all__)
    with pytest.raises(AttributeError, match="has no attribute 'video'"):
        _ = augprim.video


def test_the_list_of_commands_needs_only_the_standard_library():
    assert not loaded_by_commands([["--help"], ["--version"], ["doctor", "--help"]]) & {"numpy", *SLOW}


def test_no_help_and_no_list_of_cases_loads_anything_slow():
    commands = [[name, "--help"] for name in _COMMANDS]
    commands += [[*before, suite, "--list"] for suite in SUITES for before in ([], ["rank"])]
    assert not loaded_by_commands(commands) & SLOW


def test_without_a_command_it_lists_them(capsys):
    assert augsuite.main([]) == 2
    err = capsys.readouterr().err
    assert all(f"\n  {name} " in err for name in _COMMANDS)


def test_the_version(capsys):
    assert (augsuite.main(["--version"]), capsys.readouterr().out) == (0, f"augsuite {augprim.__version__}\n")
