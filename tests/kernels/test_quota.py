"""Threads and memory follow the quotas of made-up cgroup trees."""

import os

import pytest

import augprim as ap
from augprim import quota, threads

V2 = "30 25 0:26 / {top} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = """37 36 0:33 {root} {top}/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
39 36 0:35 {root} {top}/cpuset rw - cgroup cgroup rw,cpuset
40 36 0:36 {root} {top}/memory rw - cgroup cgroup rw,memory
46 36 0:42 / {top}/unified rw - cgroup2 cgroup2 rw"""
IN_V1 = "4:memory:/pod/box\n3:cpuset:/\n1:cpu,cpuacct:/pod/box\n0::/"
MIB = 1 << 20


def v1_files(group, quota_us, limit):
    cpu = {f"cpu,cpuacct/{group}/cpu.cfs_quota_us": quota_us, f"cpu,cpuacct/{group}/cpu.cfs_period_us": 50000}
    return cpu | {f"memory/{group}/memory.limit_in_bytes": limit}


@pytest.fixture
def limits(tmp_path, monkeypatch):
    """Gives the threads and the MiB of a machine with 64 cores and 4096 MiB."""
    monkeypatch.setattr(quota, "_PROCESS", tmp_path)
    monkeypatch.setattr(threads, "_chosen", None)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": 4096, "SC_PHYS_PAGES": MIB}.get)

    def under(groups, mounts, files, root="/"):
        top = tmp_path / "c group"
        for name, content in files.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(f"{content}\n")
        if groups:
            (tmp_path / "cgroup").write_text(f"{groups}\n")
            (tmp_path / "mountinfo").write_text(mounts.format(top=str(top).replace(" ", r"\040"), root=root))
        quota._cpu_quota.cache_clear()
        return ap.get_num_threads(), quota.memory_bytes() // MIB

    yield under
    quota._cpu_quota.cache_clear()


@pytest.mark.parametrize(
    ("group", "files", "expected"),
    [
        ("/", {"cpu.max": "250000 100000", "memory.max": 512 * MIB}, (3, 512)),
        ("/", {"cpu.max": "1000 100000", "memory.max": "max", "memory.high": 300 * MIB}, (1, 300)),
        ("/", {"cpu.max": "max 100000", "memory.max": "max"}, (64, 4096)),
        ("/", {"cpu.max": "9900000 100000", "memory.max": 9999 * MIB}, (64, 4096)),
        ("/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "800000 100000", "a/b/memory.max": MIB}, (2, 1)),
        ("/a/b", {"a/c/cpu.max": "100000 100000", "a/memory.max": 7 * MIB, "a/b/memory.max": "max"}, (64, 7)),
    ],
)
def test_version_2(limits, group, files, expected):
    assert limits(f"0::{group}", V2, files) == expected


def test_version_1_takes_the_tightest_ancestor(limits):
    files = v1_files("pod", 200000, 2**63 - 4096) | v1_files("pod/box", -1, 640 * MIB)
    assert limits(IN_V1, V1, files) == (4, 640)


def test_version_1_with_only_the_containers_group_mounted(limits):
    assert limits(IN_V1, V1, v1_files(".", 100000, 96 * MIB), root="/pod/box") == (2, 96)


def test_without_cgroups_the_machine_is_the_limit(limits):
    assert limits("", "", {}) == (64, 4096)
