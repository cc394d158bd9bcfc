"""Against a real scheduler and workers, started with the `dask` command on the loopback interface."""

import os
import platform
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from augsuite.errors import UsageError

pytest.importorskip("distributed", reason="Dask is not installed")

from augsuite.engine.workers import cluster, cluster_worker

PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
BRIGHTNESS = ["--case_list", "brightness", "--layouts", "PKD3"]


@pytest.fixture
def dask(tmp_path):
    """A scheduler, and a way to add workers, which start in another folder than the run."""
    home = tmp_path / "elsewhere"
    home.mkdir()
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *PRIVATE, "--scheduler-file", "scheduler.json"]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(home)}
        processes.append(subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.DEVNULL))

    def worker(*arguments):
        start("worker", "--nthreads", "2", *arguments)
        with cluster.distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(len(processes) - 1, timeout=120)
        return processes[-1]

    try:
        start("scheduler", "--port", "0")
        with cluster.distributed.Client(scheduler_file=home / "scheduler.json", set_as_default=False) as client:
            address = client.scheduler.address
        yield SimpleNamespace(address=address, worker=worker)
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait(60)


def untimed(rows):
    """Of a failing call, keep the script's name. The rest depends on the folder, and on which batch ends first."""
    rows = [row | {"call": row["call"] and row["call"]["script"]} for row in rows]
    varying = "first_call", "failed_sample"  # a crash ends its row, and names the batch that came first
    return [{key: value for key, value in row.items() if not key.startswith(varying)} for row in rows]


def test_a_run_on_a_cluster(dask, run, kernel, monkeypatch):
    """One test, since starting Dask is most of its cost."""
    dask.worker()  # under a nanny
    victim = dask.worker("--no-nanny")

    # Rows equal a plain run's, with relative paths, a kernel that crashes, and a worker that is killed in a job.
    kernel(
        before=f"if os.getppid() == {victim.pid}: os.kill({victim.pid}, signal.SIGKILL); time.sleep(60)\n"
        f"assert os.environ.get('MALLOC_TRIM_THRESHOLD_') == {os.environ.get('MALLOC_TRIM_THRESHOLD_')!r}\n"
        "if src.tensors[0].dtype.kind == 'i': os.kill(os.getpid(), signal.SIGKILL)"
    )
    arguments = [*BRIGHTNESS, "--qa_mode", 1, "--bit_depths", "F32", "I8", "--impl", "../mine.py", "--batch_size", 2]
    plain, spread = run(*arguments, "--jobs", 1), run(*arguments, "--cluster", dask.address)
    assert [row["status"] for row in plain.rows] == ["PASSED", "CRASHED"]
    assert {row["machine"] for row in plain.rows} == {platform.node()}
    assert (spread.status, untimed(spread.rows)) == (1, untimed(plain.rows))
    assert all("data:image/jpeg" in (each.folder / "report.html").read_text("utf-8") for each in (plain, spread))
    assert "shrunk from" in (call := spread.rows[1]["call"])["note"] and (spread.folder / call["script"]).exists()

    Path("own.py").write_text(
        "import augsuite\nimage_same = augsuite.per_sample(augsuite.case('image', name='same')(lambda src: src))"
    )
    own = run("--impl", "own.py", "--case_list", "same", "--bit_depths", "U8", "--cluster", dask.address)
    assert (own.status, {row["status"] for row in own.rows}) == (0, {"PASSED"})
    assert victim.poll() == -9
    assert spread.err.count("was lost") == 1
    assert spread.results["machine"]["workers"].startswith(platform.node())

    # A bad file comes back by name, though that is not UTF-8.
    (folder := Path("pictures")).mkdir()
    (bad := folder / os.fsdecode(b"caf\xe9.png")).touch()
    Image.new("RGB", (4, 4)).save(folder / "good.png")
    done = run(*BRIGHTNESS, "--qa_mode", 1, "--bit_depths", "U8", "--input_path1", folder, "--cluster", dask.address)
    assert (done.status, done.rows[0]["status"]) == (2, "PASSED")
    assert [file["path"] for file in done.results["bad_files"]] == [str(bad)]

    assert not cluster.has_gpu_worker(dask.address)
    monkeypatch.setattr(cluster, "_CONNECT_LIMIT_S", 2)
    refused = run(*BRIGHTNESS, "--backend", "gpu", "--cluster", dask.address)
    assert refused.status == 2
    assert "no worker started with --resources GPU=1" in refused.err

    versions = cluster_worker.versions()
    monkeypatch.setattr(cluster_worker, "versions", lambda: versions | {"numpy": "1.0"})
    refused = run(*BRIGHTNESS, "--cluster", dask.address)
    assert refused.status == 2
    assert "there and 1.0 here" in refused.err


def test_a_worker_refuses_a_folder_that_it_cannot_see(make_plan, tmp_path):
    run_info = cluster_worker.RunInfo("run", make_plan(*BRIGHTNESS).settings, 1, tmp_path / "unshared", {})
    with pytest.raises(UsageError, match="unshared, which must be on a shared file system"):
        cluster_worker.greet(run_info)


def test_an_unreachable_scheduler_is_one_line(run, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_LIMIT_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        done = run(*BRIGHTNESS, "--cluster", f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert (done.status, done.err.count("\n"), done.folder) == (2, 1, None)
    assert "cannot reach a Dask scheduler" in done.err


def test_a_missing_package_is_one_line(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, cluster.__name__)
    done = run(*BRIGHTNESS, "--cluster", "unused")
    assert (done.status, done.err) == (2, "error: --cluster needs Dask: pip install distributed\n")
