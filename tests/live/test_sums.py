"""The aggregating capture, held to getrusage and smaps. Here it sees only the test's processes."""
import os
import re
import signal
import sys

import pytest

from harness import (MEMFAULT, MIB, PAGE, TIMEOUT, Workload, assert_one_line, kernel_setting,
                     memfault, parse_json_lines, program, resident_pages, run, wait_until)
from harness.linux import MADV_DONTNEED, MAP_POPULATE, MAP_PRIVATE
from harness.sums import (CGROUPS, Heatmap, brief_faults, faults_by, join_cgroup, make_cgroup,
                          own_faults, swap_out)

# The kernel holds back up to a batch of pages, for each of three counters and each CPU.
BATCHES = 3 * max(64, 2 * os.cpu_count()) * os.cpu_count() * PAGE
CONTAINER = "0123456789abcdef" * 4


@pytest.fixture
def watch(cleanup, tmp_path):
    """watch(*arguments): a Heatmap, once it has attached."""
    def start(*arguments, **options):
        output = tmp_path / f"{len(list(tmp_path.iterdir()))}.jsonl"
        heatmap = cleanup.enter_context(Heatmap(["-i", "100ms", *arguments], output, **options))
        heatmap.wait_for(type="start")
        return heatmap
    return start


def assert_brief_ones_are_exact(records, output, count):
    truth, counted = brief_faults(output), faults_by(records, "pid")
    assert len(truth) == count
    assert {pid: counted[pid] for pid in truth} == truth
    last = {cell["pid"]: cell for cell in records.where(type="cell")}
    assert all(last[pid]["comm"] == "child" and last[pid]["ended"] for pid in truth)
    assert (records.summary["lost"], records.summary["spilled"]) == (0, 0)


def work(workload):
    """Faults of every sort: taken, populated, by a thread, and by the kernel on its behalf."""
    workload.store(workload.map_small(8 * MIB), 8 * MIB)
    workload.map(MIB, flags=MAP_PRIVATE | MAP_POPULATE)
    workload.switch("thread")
    workload.store(workload.map_small(MIB), MIB)
    workload.switch("leave")
    workload.do("pread64", workload.open("/dev/zero"), workload.map_small(MIB), MIB, 0)


@pytest.mark.parametrize("flags", [[], ["--perf-faults"]], ids=["tracepoints", "perf"])
def test_a_running_process_has_the_faults_of_getrusage(watch, workload, spawn, flags):
    bystander = Workload(spawn(program("workload")))
    before = own_faults(workload)
    heatmap = watch("-p", workload.pid, *flags)
    work(workload)
    work(bystander)
    faults = own_faults(workload) - before
    records = heatmap.stop()
    assert faults_by(records, "pid") == {workload.pid: faults}
    timed = sum(bucket["faults"] for cell in records for bucket in cell.get("latency", []))
    assert 10 * MIB // PAGE <= timed <= faults


@pytest.mark.host_only
def test_a_thousand_brief_children_are_counted_and_named(watch):
    heatmap = watch("--", program("brief"), 1000)
    output = heatmap.finish().stdout
    assert_brief_ones_are_exact(heatmap.records, output, 1000)


@pytest.mark.host_only
def test_threads_that_fault_at_once_lose_nothing_to_the_readers_swaps():
    script = ("import mmap, os, threading\n"
              "def touch():\n"
              "    for _ in range(8):\n"
              "        with mmap.mmap(-1, 1 << 22, flags=mmap.MAP_PRIVATE) as memory:\n"
              "            memory.madvise(mmap.MADV_NOHUGEPAGE)\n"
              "            os.preadv(os.open('/dev/zero', os.O_RDONLY), [memory], 0)\n"
              "threads = [threading.Thread(target=touch) for _ in range(4)]\n"
              "[thread.start() for thread in threads], [thread.join() for thread in threads]\n")
    outer = ("import os, sys\n"
             "pid = os.spawnl(os.P_NOWAIT, sys.executable, 'python', '-Sc', sys.argv[1])\n"
             "usage = os.wait4(pid, 0)[2]\n"
             "print(pid, usage.ru_minflt, usage.ru_majflt)\n")
    result = memfault("heatmap", "--json", "-i", "1ms", "--", sys.executable, "-Sc", outer,
                      script)
    (pid, faults), = brief_faults(result.stderr).items()
    assert faults > 4 * 8 * 4 * MIB // PAGE
    assert faults_by(parse_json_lines(result.stdout), "pid")[pid] == faults


def test_bytes_follow_smaps_to_within_the_kernels_batches(watch, workload):
    heatmap = watch("-p", workload.pid)
    start = workload.map_small(32 * MIB)
    workload.store(start, 32 * MIB)
    workload.do("madvise", start, 8 * MIB, MADV_DONTNEED)
    cells = heatmap.stop().where(type="cell")
    assert cells.total("gained_bytes") == pytest.approx(32 * MIB, abs=BATCHES)
    assert cells.total("released_bytes") == pytest.approx(8 * MIB, abs=BATCHES)
    assert cells[-1]["resident_bytes"] == pytest.approx(resident_pages(workload.pid) * PAGE,
                                                        abs=BATCHES)


@pytest.mark.host_only
def test_a_full_table_spills_into_other_and_loses_no_fault(watch):
    heatmap = watch("--max-processes", 2, "-i", "1", "--", program("brief"), 50)
    truth, records = brief_faults(heatmap.finish().stdout), heatmap.records
    counted = faults_by(records, "pid")
    parent, = set(counted) - set(truth) - {0}
    assert records.where(other=True).values("comm") == {"(other)"}
    assert records.summary["spilled"] > 0
    spilled = sum(truth.values()) - sum(counted[pid] for pid in truth)
    assert 0 < spilled <= counted[0]
    assert counted[parent] > 0


@pytest.mark.host_only
def test_the_run_ends_with_its_target_and_takes_its_status(watch, workload):
    heatmap = watch("-p", workload.pid)
    workload.process.send_signal(signal.SIGKILL)
    assert heatmap.result().where(type="cell", pid=workload.pid, ended=True)
    assert memfault("heatmap", "--", "sh", "-c", "exit 7").returncode == 7


@pytest.mark.host_only
def test_pids_are_those_of_our_own_namespace():
    result = run("unshare", "--pid", "--fork", "--mount-proc", MEMFAULT, "heatmap", "--json",
                 "--", program("brief"), 4)
    assert_brief_ones_are_exact(parse_json_lines(result.stdout), result.stderr, 4)


@pytest.mark.host_only
def test_a_thread_or_a_missing_cgroup_is_refused(workload):
    assert_one_line(memfault("heatmap", "-p", workload.switch("thread")), 1, "a thread")
    assert_one_line(memfault("heatmap", "--cgroup", "/no/such"), 1, "no cgroup /no/such")


@pytest.mark.guest_only
def test_the_whole_machine_agrees_with_getrusage_and_replays(spawn, workload, tmp_path):
    path = tmp_path / "machine.mf"
    before = own_faults(workload)
    recorder = spawn(MEMFAULT, "record", "-a", "-o", path)
    wait_until(lambda: "recording" in recorder.diagnostics, "the recording to begin")
    work(workload)
    output = run(program("brief"), 1000, timeout=5 * TIMEOUT).stdout
    faults = own_faults(workload) - before
    recorder.send_signal(signal.SIGINT)
    assert recorder.finish().returncode == 0

    records = parse_json_lines(memfault("heatmap", "--json", path).stdout)
    assert faults_by(records, "pid")[workload.pid] == faults
    assert_brief_ones_are_exact(records, output, 1000)
    by_command = parse_json_lines(memfault("heatmap", "--json", "--by", "command", path).stdout)
    assert faults_by(by_command, "comm") == faults_by(records, "comm")
    assert re.search(r"^ *child [|│]", memfault("heatmap", "--by", "command", path).stdout, re.M)
    assert "Faults by process" in memfault("report", path).stdout
    assert_one_line(memfault("report", "--format", "pprof", path), 1, "sums")
    assert_one_line(memfault("heatmap", "--view", "address", path), 1, "no addresses")


@pytest.mark.guest_only
def test_a_cgroup_covers_its_descendants_and_whoever_moves_in(watch, workload, spawn, cleanup):
    make_cgroup(cleanup, "test.slice")
    service = make_cgroup(cleanup, "test.slice/web.service")
    container = make_cgroup(cleanup, f"test.slice/docker-{CONTAINER}.scope")
    visitor = Workload(spawn(program("workload")))
    join_cgroup(service, workload.pid)
    before = own_faults(workload)
    heatmap = watch("--cgroup", "/test.slice", "--by", "cgroup")

    work(workload)
    for folder in (CGROUPS, container, CGROUPS, container):
        join_cgroup(folder, visitor.pid)
        visitor.store(visitor.map_small(4 * MIB), 4 * MIB)
    faults = own_faults(workload) - before
    cells = heatmap.stop().where(type="cell")
    assert cells.values("cgroup") == {"/test.slice/web.service",
                                      f"/test.slice/docker-{CONTAINER}.scope"}
    assert cells.where(unit="web.service").total("faults") == faults
    assert cells.where(container=CONTAINER[:12]).total("faults") == pytest.approx(
        8 * MIB // PAGE, rel=0.01)


@pytest.mark.guest_only
def test_a_process_that_swaps_stands_out_by_latency(workload, spawn, cleanup, tmp_path):
    cleanup.enter_context(kernel_setting("/proc/sys/vm/page-cluster", 0))
    group = make_cgroup(cleanup, "swapper")
    join_cgroup(group, workload.pid)
    start = workload.map_small(2 * MIB)
    workload.store(start, 2 * MIB)
    swap_out(workload, group, start, 2 * MIB)
    busy = Workload(spawn(program("workload")))
    before = workload.do("faults", 1)

    path = tmp_path / "machine.mf"
    recorder = spawn(MEMFAULT, "record", "-a", "-i", "100ms", "-o", path)
    wait_until(lambda: "recording" in recorder.diagnostics, "the recording to begin")
    busy.store(busy.map_small(32 * MIB), 32 * MIB)
    workload.load(start, 2 * MIB)
    majors = workload.do("faults", 1) - before
    recorder.send_signal(signal.SIGINT)
    recorder.finish()

    records = parse_json_lines(memfault("heatmap", "--json", path).stdout)
    assert faults_by(records, "pid", "major_faults")[workload.pid] == majors >= 2 * MIB // PAGE
    picture = memfault("heatmap", "--view", "latency", path).stdout
    rows = re.findall(r"│ +([\d,]+) +(\d+)% workload (\d+)$", picture, re.M)
    heaviest = {pid: max((int(total.replace(",", "")), -index)
                         for index, (total, _, named) in enumerate(rows) if int(named) == pid)
                for pid in (workload.pid, busy.pid)}
    assert heaviest[workload.pid][1] > heaviest[busy.pid][1], picture
    assert heaviest[workload.pid][0] >= majors / 4, picture


@pytest.mark.guest_only
def test_trace_of_the_machine_prints_a_line_for_each_process():
    result = memfault("-a", "--", program("brief"), 2)
    truth = brief_faults("\n".join(re.findall(r"^\d+ \d+ \d+$", result.stdout, re.M)))
    for pid, faults in truth.items():
        lines = re.findall(rf"^ *[\d.]+s +{pid} +\S+ +(\d+) ", result.stdout, re.M)
        assert sum(map(int, lines)) == faults
    assert len(truth) == 2 and "Faults by process" in result.stdout
