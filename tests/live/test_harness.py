"""The harness itself: the other tests are only as good as the workload and the smaps reader."""
import errno
import os
from pathlib import Path

from harness import MIB, PAGE, freeze, program, read_smaps, resident_pages, run


def test_smaps_counts_the_pages_that_the_workload_stores_to(workload):
    start = workload.map_small(MIB)
    workload.store(start, 7 * PAGE)
    workload.load(start + 8 * PAGE)
    area, = (area for area in read_smaps(workload.pid) if area.start == start)
    assert (area.end, area.perms, area.resident) == (start + MIB, "rw-p", 7)


def test_smaps_adds_up_to_the_kernels_rollup(workload):
    freeze(workload.pid)
    rollup = Path(f"/proc/{workload.pid}/smaps_rollup").read_text().split()
    assert resident_pages(workload.pid) * PAGE == int(rollup[rollup.index("Rss:") + 1]) * 1024


def test_a_failed_step_gives_its_errno(workload):
    assert workload.attempt("munmap", 1, PAGE) == -errno.EINVAL


def test_threads_and_children_take_over_and_hand_back(workload):
    leader = workload.pid
    assert workload.switch("thread") != leader and workload.pid == leader
    assert workload.switch("leave") == leader
    child = workload.switch("fork")
    assert workload.switch("exec", program("workload")) == child != leader
    assert workload.switch("exit_group", 0) == leader


def test_a_file_on_disk_is_mapped_by_name(workload, disk_path):
    (disk_path / "a b").write_bytes(bytes(PAGE))
    start = workload.map(PAGE, fd=workload.open(disk_path / "a b"))
    names = {area.start: area.name for area in read_smaps(workload.pid)}
    assert names[start] == str(disk_path / "a b")


def test_nobody_can_run_memfault_and_is_not_root(nobody):
    assert run("id", "-u", **nobody.options).stdout == f"{nobody.uid}\n" != f"{os.getuid()}\n"
    assert nobody.memfault("--help").returncode == 0
