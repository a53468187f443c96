"""What a person reads: live lines, filters, colour, the summary, the demo and the doctor."""
import contextlib
import os
import pty
import re
import signal

import pytest

from harness import GIB, MEMFAULT, MIB, PAGE, memfault, resident_pages
from harness.linux import MADV_DONTNEED, PR_SET_NAME
from harness.memory import cached_file

ONE_PAGE = f"{PAGE // 1024} KiB"
AWKWARD = b"\x1b[2J\n\xff\"\\\xc2\x9b"


@pytest.fixture
def watch(spawn, workload):
    """watch(*flags): memfault attached to the workload, writing text into a pipe."""
    def start(*flags):
        tracer = spawn(MEMFAULT, *flags, "-p", workload.pid)
        tracer.read_until("MAPPING")
        return tracer
    return start


def interrupt(tracer):
    tracer.send_signal(signal.SIGINT)
    result = tracer.finish()
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def on_a_terminal(spawn, *arguments, **environment):
    ours, theirs = pty.openpty()
    spawn(MEMFAULT, *arguments, stdout=theirs, env=dict(os.environ, **environment))
    os.close(theirs)
    text = b""
    with open(ours, "rb", 0) as terminal, contextlib.suppress(OSError):
        while chunk := terminal.read(65536):
            text += chunk
    return text.decode()


def test_each_line_comes_through_a_pipe_while_the_target_waits(watch, workload):
    tracer = watch()
    start = workload.map_small(GIB)
    mapping = re.search(r"#\d+", tracer.read_until("rw-p 1.0 GiB"))[0]

    workload.store(start + GIB // 2)
    line = tracer.read_until(f"{mapping} anon +512 MiB")
    assert re.search(rf"{workload.tid} +write .*50\.0%.* \+{ONE_PAGE} +{ONE_PAGE}$", line)

    workload.load(start + GIB // 4)
    line = tracer.read_until(f"{mapping} anon +256 MiB")
    assert re.search(rf"read .*25\.0%\) +{ONE_PAGE} +zero page$", line)

    workload.attempt("munmap", start + 1, PAGE)
    assert "munmap" in tracer.read_until("EINVAL")

    workload.do("munmap", start, GIB)
    assert re.search(rf"{mapping} .*-{ONE_PAGE} +0 B$", tracer.read_until("munmap"))
    assert "\x1b" not in interrupt(tracer)


@pytest.mark.host_only
@pytest.mark.parametrize("stride", [PAGE, 3 * PAGE], ids=["in-order", "scattered"])
def test_a_storm_folds_into_a_few_lines(watch, workload, stride):
    tracer = watch()
    workload.store(workload.map_small(20000 * stride), 20000 * stride, stride)
    counts = re.findall(r"write x([\d,]+)", text := interrupt(tracer))
    assert sum(int(count.replace(",", "")) for count in counts) > 19900
    assert text.count("\n") < 100


@pytest.mark.host_only
def test_the_summary_balances(watch, workload):
    tracer = watch()
    start = workload.map_small(64 * MIB)
    workload.store(start, 48 * MIB)
    workload.do("madvise", start, 16 * MIB, MADV_DONTNEED)
    text = interrupt(tracer)
    for word in ("at start", "gained", "released", "now", "peak", "unexplained", "lost"):
        assert word in text
    assert f"{resident_pages(workload.pid) * PAGE / MIB:.1f} MiB" in text


@pytest.mark.host_only
def test_quiet_leaves_only_the_summary():
    text = memfault("-q", "--", "true").stdout
    assert "peak" in text and not re.search(r"^ *\d+\.\d+s ", text, re.MULTILINE)


@pytest.mark.host_only
def test_colour_is_only_for_a_terminal_that_wants_it(spawn):
    assert "\x1b[" in on_a_terminal(spawn, "--", "true")
    plain = on_a_terminal(spawn, "--", "true", NO_COLOR="1")
    assert "peak" in plain and "\x1b" not in plain
    assert "\x1b" not in on_a_terminal(spawn, "--json", "--", "true")


@pytest.mark.host_only
def test_names_with_control_bytes_stay_text(watch, trace, workload, disk_path):
    workload.do("prctl", PR_SET_NAME, AWKWARD)
    text, json = watch(), trace("-p", workload.pid)
    path = cached_file(disk_path, PAGE, os.fsdecode(AWKWARD))
    start = workload.map(PAGE, fd=workload.open(path))
    workload.load(start)

    shown = interrupt(text)
    assert "\\x1b[2J" in shown and all(line.isprintable() for line in shown.split("\n"))
    records = json.stop()
    escaped = '\\x1b[2J\\x0a\\xff"\\\\xc2\\x9b'
    assert records.process(workload.pid)["comm"] == escaped
    assert records.resident(start, PAGE).values("name") == {f"{disk_path}/{escaped}"}


@pytest.mark.host_only
def test_filters_choose_lines_and_leave_the_summary_whole(trace, workload, disk_path):
    anonymous = workload.map_small(MIB)
    file = workload.map(MIB, fd=workload.open(cached_file(disk_path, MIB, "chosen.bin")))
    workload.store(anonymous)
    thread = workload.switch("thread")
    everything = trace("-p", workload.pid)
    mapping = everything.wait_for(type="resident", start=anonymous)["mapping"]
    window = f"{anonymous + 4 * PAGE:#x}-{anonymous + 6 * PAGE:#x}"
    filters = [("-t", thread), ("-m", "chosen"), ("-m", f"#{mapping}"), ("--address", window),
               ("-e", "release"), ("-e", "zero,file"), ("-t", thread, "-e", "zero")]
    tracers = [trace(*flags, "-p", workload.pid) for flags in filters]

    workload.store(anonymous + 4 * PAGE)
    workload.load(anonymous + 8 * PAGE)
    workload.switch("leave")
    workload.load(file)
    workload.load(anonymous + 12 * PAGE)
    workload.do("madvise", anonymous, PAGE, MADV_DONTNEED)

    def steps(records):
        return "".join(letter for letter, found in [
            ("w", records.resident(anonymous + 4 * PAGE, 1)),
            ("z", records.resident(anonymous + 8 * PAGE, 1)),
            ("f", records.resident(file, 1)),
            ("Z", records.resident(anonymous + 12 * PAGE, 1)),
            ("r", records.resident(anonymous, 1, cause="release"))] if found)

    traces = [tracer.stop() for tracer in (everything, *tracers)]
    assert " ".join(map(steps, traces)) == "wzfZr wz f wzZr w r zfZ z"
    for records in traces:
        assert records.process(workload.pid)["resident_pages"] == resident_pages(workload.pid)


def test_the_demo_shows_no_page_and_then_one():
    result = memfault("demo")
    assert (result.returncode, result.stderr) == (0, "")
    figures = re.findall(r"(memfault|smaps) +VIRT 1.0 GiB +RSS (\d+ \w+)", result.stdout)
    assert figures == [("memfault", "0 B"), ("smaps", "0 B"),
                       ("memfault", ONE_PAGE), ("smaps", ONE_PAGE)]
    before, after = re.findall(r"array +\[(.*)\]", result.stdout)
    assert [cell for cell in range(len(after)) if after[cell] != before[cell]] == [len(after) // 2]


def test_the_doctor_finds_that_root_can_trace():
    result = memfault("doctor")
    assert (result.returncode, result.stderr) == (0, "")
    assert os.uname().release in result.stdout


def test_the_doctor_says_how_to_mend_things(nobody):
    result = nobody.memfault("doctor")
    assert result.returncode == 1 and "sudo" in result.stdout
    result = memfault("doctor", env=dict(os.environ, MEMFAULT_BTF="/nonexistent"))
    assert result.returncode == 1 and "CONFIG_DEBUG_INFO_BTF" in result.stdout
