"""No argument makes a kernel touch memory that is not its own. `AUGPRIM_TEST_ROUNDS=n` tries n variants of each op."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import augprim as ap

ROUNDS = int(os.environ.get("AUGPRIM_TEST_ROUNDS", "1"))
# Those whose addresses follow most from their arguments. A CUDA kernel takes much longer to compile.
ON_CUDA = ["image.warp_perspective", "image.remap", "image.hq_resize", "audio.resample"]


def run(script, *arguments, **options):
    command = [sys.executable, Path(__file__).with_name(script), *map(str, arguments)]
    paths = os.pathsep.join([str(Path(ap.__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": paths}, **options)
    end = signal.Signals(-done.returncode).name if done.returncode < 0 else "failed"
    assert not done.returncode, f"{end} after {done.stdout.splitlines()[-1:]}\n{done.stderr[-6000:]}"


def test_every_op_on_the_host():
    run("walk.py", "host", 0, ROUNDS, 10 if ROUNDS == 1 else 30)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_on_the_cuda_shim():
    run("walk.py", "shim", 0, ROUNDS, 8, *ON_CUDA * (ROUNDS == 1))


@pytest.mark.gpu
def test_on_the_gpu():
    run("walk.py", "gpu", 0, 1, 8, *ON_CUDA, timeout=120)


def test_samples_of_about_2_gib():
    run("huge.py", *["all"] * (ROUNDS > 1))
