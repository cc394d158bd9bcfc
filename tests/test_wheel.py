"""The wheel, built from the sdist as a release is, and run far from the checkout."""

import json
import os
import re
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

import augprim
from augsuite.cli import dependencies

ROOT = Path(__file__).resolve().parents[1]
SHIPPED = {
    "kernels/augprim": "augprim",
    "utilities/augsuite": "augsuite",
    **{name: f"augsuite/data/{name}" for name in ("TEST_IMAGES", "TEST_AUDIO_FILES", "REFERENCE_OUTPUT")},
}
RECORD = f"augsuite-{augprim.__version__}.dist-info"


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the wheel's contents, as an installer would leave them."""
    build = pytest.importorskip("hatchling.build", reason="needs hatchling, which builds the wheel")
    folder = tmp_path_factory.mktemp("release")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        with tarfile.open(folder / build.build_sdist(str(folder))) as sdist:
            sdist.extractall(folder, filter="data")
        patch.chdir(folder / f"augsuite-{augprim.__version__}")
        with zipfile.ZipFile(folder / build.build_wheel(str(folder))) as wheel:
            wheel.extractall(folder / "site")
    return folder / "site"


@pytest.fixture
def installed(site, tmp_path):
    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])}
        command = [sys.executable, "-m", "augsuite", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment | {"PATH": ""}, capture_output=True, text=True)

    return run


def test_it_holds_every_file_of_the_packages_and_their_data_and_no_other(site):
    wanted = {there / path for here, there in SHIPPED.items() for path in files_in(ROOT / here)}
    assert {path for path in files_in(site) if path.parts[0] != RECORD} == wanted
    assert {Path("augprim/py.typed"), Path("augsuite/py.typed")} <= wanted


def test_it_runs_qa_on_its_own_data_and_knows_the_commit_of_a_git_url(site, installed, tmp_path):
    (site / RECORD / "direct_url.json").write_text(json.dumps({"vcs_info": {"commit_id": "0123456789abcdef"}}))
    narrow = ["--case_list", "0", "--layouts", "PKD3", "--bit_depths", "U8", "--jobs", "0"]
    done = installed("image", "--qa_mode", "1", *narrow, "--output_path", "out")
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert {row["oracle"] for row in results["rows"]} == {"golden"}
    assert results["run"]["inputs"].startswith(str(site))
    assert results["machine"]["commit"] == "0123456789ab"


@pytest.mark.parametrize("command", ["goldens", "samples"])
def test_it_does_not_write_into_itself(installed, command):
    done = installed(command)
    assert done.returncode == 2 and "installed package" in done.stderr and "--output_path" in done.stderr


def test_a_run_asks_for_the_packages_that_an_install_brings():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {re.split("[>=]", each)[0] for each in declared} == set(dependencies.PACKAGES.values())


def test_no_install_line_asks_an_index_for_augsuite():
    """It is on none, and whatever came to have that name there would not be ours."""
    files = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]
    files += [path for folder in ("kernels", "utilities") for path in (ROOT / folder).rglob("*.py")]
    by_name = re.compile(r"""pip install (?:[-\w]+ )*["']?aug(?:suite|prim)(?:\[[^]]*\])?+(?![-/\w]| ?@).*""")
    assert by_name.search("pip install -U 'augsuite[gpu]'")
    assert [line for path in files for line in by_name.findall(path.read_text())] == []
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert not [each for needs in extras.values() for each in needs if each.startswith("augsuite")]
