"""For the tests of the aggregating capture: its cells, brief processes, cgroups and swapping."""
import collections
import contextlib
from pathlib import Path

from .linux import MADV_PAGEOUT
from .machine import IN_GUEST, wait_until
from .memory import area_at
from .tracer import Tracer

CGROUPS = Path("/sys/fs/cgroup")


class Heatmap(Tracer):
    """A running `memfault heatmap --json`."""

    command = ["heatmap"]


def faults_by(records, key, field="faults"):
    totals = collections.Counter()
    for cell in records.where(type="cell"):
        totals[cell[key]] += cell[field]
    return totals


def brief_faults(output):
    """What tests/programs/brief.c printed: for each pid, its faults as the kernel counted them."""
    rows = (map(int, line.split()) for line in output.splitlines())
    return {pid: minor + major for pid, minor, major in rows}


def own_faults(workload):
    return workload.do("faults", 0) + workload.do("faults", 1)


def make_cgroup(cleanup, path):
    """The folder of a new cgroup, whose parent exists. Only in a guest."""
    assert IN_GUEST, "a test that makes cgroups must be marked guest_only"

    def remove():
        for pid in (folder / "cgroup.procs").read_text().split():
            join_cgroup(CGROUPS, pid)
        folder.rmdir()

    folder = CGROUPS / path
    folder.mkdir()
    cleanup.callback(remove)
    return folder


def join_cgroup(folder, pid):
    (folder / "cgroup.procs").write_text(str(pid))


def swap_out(workload, group, start, length):
    """Out of the swap cache too, so that the next touch must read the disk."""
    workload.do("madvise", start, length, MADV_PAGEOUT)

    def gone():
        with contextlib.suppress(BlockingIOError):
            (group / "memory.reclaim").write_text(str(2 * length))
        cached = "swapcached 0\n" not in (group / "memory.stat").read_text()
        return not cached and not area_at(workload, start).resident

    wait_until(gone, "the pages to reach the swap device")
