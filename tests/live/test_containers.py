"""memfault in one container and its target in another, as docs/install.md describes."""
import pytest

from harness import MIB, Workload, program
from harness.account import assert_agrees, kill_with_smaps
from harness.process import only_child

pytestmark = pytest.mark.host_only

TRACING = "+bpf,+perfmon"
READING = "+sys_ptrace,+dac_read_search,+checkpoint_restore"


def test_it_traces_and_names_a_process_in_another_container(trace, spawn, tmp_path):
    """The target's binary lies on a mount that only its own container has."""
    private = tmp_path / "private"
    private.mkdir()
    enter = f"mount -t tmpfs none {private}; cp $0 {private}/app; {private}/app; sleep 600"
    outer = spawn("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", enter,
                  program("workload"))
    workload = Workload(outer)
    pid = only_child(only_child(outer.pid))
    container = ["nsenter", "--target", pid, "--pid", "unshare", "--mount-proc",
                 "setpriv", f"--bounding-set=-all,{TRACING},{READING}"]
    tracer = trace("--stacks", "-p", workload.pid, prefix=container)
    start = workload.map_small(MIB)
    workload.store(start)
    tracer.wait_for(type="resident", start=start)
    areas = kill_with_smaps(pid)
    records = tracer.result()

    assert not (private / "app").exists()
    write, = records.resident(start, MIB)
    stack = next(r for r in records if r["type"] == "stack" and r["id"] == write["stack"])
    frames = [r for r in records if r["type"] == "frame" and r["id"] in stack["frames"]]
    assert write["pid"] == workload.pid != pid and not stack["cut"]
    assert ("main", f"{private}/app") in {(f.get("function"), f.get("module")) for f in frames}
    assert_agrees(records, workload.pid, areas)
