"""Whole programs, from their first instruction, against smaps."""
import errno
import sys

import pytest

from harness import IN_GUEST, PAGE, program, require
from harness.account import assert_agrees, kill_with_smaps
from harness.memory import cached_file

PYTHON = """
import json, os, subprocess, threading, time
def churn():
    kept = [json.dumps(list(range(n))) for n in range(300)]
    big = bytearray(3 << 20)
    big.extend(bytes(5 << 20))
    del kept[::2]
threads = [threading.Thread(target=churn) for _ in range(3)]
[thread.start() for thread in threads]
subprocess.run("true")
[thread.join() for thread in threads]
print("ready", os.getpid(), flush=True)
time.sleep(600)
"""

NODE = """
let kept = [];
for (let i = 0; i < 400000; i++) {
    kept.push({ i, text: "item " + i });
    if (i % 150000 == 0) kept = [Buffer.alloc(8 << 20, 1)];
}
gc();
console.log("ready", process.pid);
setInterval(() => kept.length, 600000);
"""

JAVA = """
import java.util.*;
public class Churn {
    public static void main(String[] arguments) throws Exception {
        List<byte[]> kept = new ArrayList<>();
        for (int i = 0; i < 2000; i++) {
            kept.add(new byte[100_000]);
            if (i % 700 == 0) kept.clear();
        }
        System.gc();
        System.out.println("ready " + ProcessHandle.current().pid());
        Thread.sleep(600_000);
    }
}
"""


def trace_until_ready(trace, *arguments):
    tracer = trace(*arguments)
    pid = int(tracer.read_until("ready ").split()[1])
    areas = kill_with_smaps(pid)
    return tracer.result(), pid, areas


def test_python(trace):
    assert_agrees(*trace_until_ready(trace, "--", sys.executable, "-c", PYTHON))


@pytest.mark.host_only
def test_node(trace):
    assert_agrees(*trace_until_ready(trace, "--", require("node"), "--expose-gc", "-e", NODE))


@pytest.mark.host_only
def test_java(trace, tmp_path):
    (tmp_path / "Churn.java").write_text(JAVA)
    command = [require("java"), "-Xmx256m", "-XX:-UsePerfData", tmp_path / "Churn.java"]
    assert_agrees(*trace_until_ready(trace, "--", *command))


@pytest.mark.parametrize("seed, threads, manner, flags", [
    pytest.param(1, 1, [], [], id="alone"),
    pytest.param(2, 4, [], [], id="apart", marks=pytest.mark.host_only),
    pytest.param(3, 4, ["together"], [], id="together"),
    pytest.param(4, 4, ["together"], ["--perf-faults"], id="together-perf"),
    pytest.param(5, 4, ["together", "huge"], [], id="together-huge"),
    pytest.param(6, 12, ["together"], [], id="crowd", marks=pytest.mark.host_only),
])
def test_random_operations(trace, disk_path, seed, threads, manner, flags):
    steps = (800 if IN_GUEST else 6000) // threads
    command = [program("racer"), seed, threads, steps, cached_file(disk_path, 96 * PAGE), *manner]
    # khugepaged fills huge pages from outside, and only a scan can tell which.
    assert_agrees(*trace_until_ready(trace, *flags, "--", *command), scans="huge" in manner)


def test_a_32_bit_program(trace, spawn):
    try:
        spawn(program("calls_i386"))
    except OSError as error:
        assert error.errno in (errno.ENOENT, errno.ENOEXEC)
        pytest.skip("this machine does not run i386 programs")
    tracer = trace("--", program("calls_i386"))
    tracer.read_until("ready")
    pid = tracer.wait_for(type="resident")["pid"]
    areas = kill_with_smaps(pid)
    records = tracer.result()
    assert_agrees(records, pid, areas)
    by_call = {call: records.resident(call=call).total()
               for call in ("brk", "munmap", "madvise", "mlock")}
    assert by_call == {"brk": -12, "munmap": -4, "madvise": -5, "mlock": 7}
    assert records.where(type="call", call="munmap", errno="EINVAL")


def test_a_shell_pipeline(trace):
    tracer = trace("--", "sh", "-c", "seq 1000 | sort -n | tail -n 1")
    assert tracer.read_line() == "1000"
    records = tracer.result()
    processes = records.summary["processes"]
    assert sorted(process["comm"] for process in processes) == ["seq", "sh", "sort", "tail"]
    for process in processes:
        assert records.resident(pid=process["pid"]).total() == process["resident_pages"] > 0
        assert process["unexplained_pages"] == 0
