"""`memfault top` in a real terminal, with real keys."""
import contextlib
import os
import re
import signal
import time

import pytest

from harness import (GIB, MEMFAULT, MIB, PAGE, Workload, assert_one_line, memfault, program,
                     wait_until)
from harness.recording import Forgery
from harness.tmux import Terminal

LIT = "[▃▅▇]"


@pytest.fixture
def top(cleanup, tmp_path):
    def start(*arguments, **options):
        return cleanup.enter_context(Terminal(tmp_path, [MEMFAULT, "top", *arguments], **options))
    return start


def grid(screen):
    """The cells of the page grid, as one string."""
    rows = re.findall(r"^ *[0-9a-f]{8,} [ \[](.*)$", screen, re.M)
    return re.sub(r"[][ ]", "", "".join(rows))


def listed_pids(screen):
    return [int(pid) for pid in re.findall(r"^ *(\d+) workload", screen, re.M)]


def open_gigabyte(terminal, start):
    terminal.wait_for(r"\d+ workload")
    terminal.press("Enter")
    terminal.wait_for("MAPPING")
    terminal.press("/", f"{start:x}", "Enter")
    terminal.wait_for(rf"^{start:x} \S+ +rw-p +1.0 GiB")
    terminal.press("Enter")


@pytest.mark.host_only
def test_from_the_process_down_to_one_page_in_a_gibibyte(top, workload):
    start = workload.map_small(GIB)
    terminal = top("-i", "100ms", "-p", workload.pid)
    open_gigabyte(terminal, start)
    terminal.wait_for(rf"^ 0 of {GIB // PAGE:,} pages resident")
    assert set(grid(terminal.text())) == {"·"}

    workload.store(start + 700 * MIB + 5 * PAGE)
    terminal.wait_for(rf"^ 1 of {GIB // PAGE:,} pages resident")
    cells = grid(terminal.text())
    assert [lit.start() for lit in re.finditer(LIT, cells)] == [700 * len(cells) // 1024]

    terminal.press("n", *["Enter"] * 4)
    terminal.wait_for(rf"{start + 700 * MIB + 5 * PAGE:#x} .* one page, resident")
    terminal.wait_for(rf"faulted in .* ago by thread {workload.pid}")
    terminal.wait_for(r"step_store +workload\.c:\d+")
    terminal.press("Right")
    terminal.wait_for(rf"{start + 700 * MIB + 6 * PAGE:#x} .* one page, not resident")

    terminal.press("Escape")
    terminal.wait_for(rf"^{start:x} .* {PAGE // 1024} KiB +1 ")
    terminal.press("q")
    assert terminal.wait_for_exit() == 0


@pytest.mark.host_only
def test_a_page_fades_and_a_pause_holds_the_screen_but_not_the_capture(top, workload):
    def colour():
        return terminal.wait_for(r"\[38;5;(\d+)m(\x1b\[\d+m)*▃.*·", "-e")[1]

    start = workload.map_small(GIB)
    terminal = top("-i", "100ms", "-p", workload.pid)
    open_gigabyte(terminal, start)
    workload.store(start + 100 * MIB)
    young = colour()
    wait_until(lambda: colour() != young, "the page to fade")

    terminal.press("Space")
    terminal.wait_for("paused")
    workload.store(start + 200 * MIB)
    terminal.press("+")
    terminal.wait_for("2.0 MiB a cell")
    assert " 1 of 262,144 pages" in terminal.text()
    terminal.press("Space")
    terminal.wait_for(" 2 of 262,144 pages")


@pytest.mark.host_only
def test_sorting_filtering_grouping_help_and_resizing(top, workload, spawn):
    big = Workload(spawn(program("workload")))
    big.store(big.map_small(16 * MIB), 16 * MIB)
    terminal = top("-i", "100ms", "-p", f"{workload.pid},{big.pid}")

    def lists(*pids):
        wait_until(lambda: listed_pids(terminal.text()) == list(pids), f"the list to be {pids}")

    terminal.press("M")
    lists(big.pid, workload.pid)
    terminal.press("I")
    lists(workload.pid, big.pid)
    terminal.press("/", str(big.pid), "Enter")
    lists(big.pid)
    terminal.press("Escape")
    lists(workload.pid, big.pid)
    workload.store(workload.map_small(MIB), MIB)
    terminal.wait_for(rf"^ *{workload.pid} workload .*▇")

    terminal.press("g")
    terminal.wait_for(r"PROCS.*\n +2 workload")
    terminal.press("?")
    terminal.wait_for("go to the start or the end")
    terminal.press("x", "Enter")
    lists(workload.pid, big.pid)
    for *size, sign in (150, 40, "P99"), (20, 5, "Too small"), (40, 10, "PID"), (80, 24, "RSS"):
        terminal.resize(*size)
        terminal.wait_for(sign)
    assert "qQuit" in terminal.text().splitlines()[23]


@pytest.mark.host_only
@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 0), (signal.SIGINT, 0),
                                            (signal.SIGSEGV, 139), (signal.SIGABRT, 134),
                                            (signal.SIGPWR, 158), (signal.SIGRTMAX, 192)])
def test_the_terminal_is_restored_whatever_ends_it(top, workload, number, status):
    terminal = top("-p", workload.pid)
    terminal.wait_for("COMMAND")
    os.kill(terminal.pid, number)
    assert terminal.wait_for_exit() == status


@pytest.mark.host_only
def test_the_terminal_is_restored_after_a_second_ctrl_c(top):
    terminal = top("--", "sh", "-c", "trap '' INT; exec sleep 60")
    terminal.wait_for("COMMAND")
    terminal.press("C-c")
    time.sleep(0.4)  # too late for an echo of the first, and within the command's second to exit
    with contextlib.suppress(ProcessLookupError):
        os.kill(terminal.pid, signal.SIGINT)
    terminal.wait_for_exit()


@pytest.mark.host_only
def test_ctrl_c_ends_it_as_soon_as_the_command_has_gone(tmp_path_factory):
    def is_within_the_commands_second():
        argv = [MEMFAULT, "top", "-i", "100ms", "--", "sleep", 60]
        with Terminal(tmp_path_factory.mktemp("top"), argv) as terminal:
            terminal.wait_for(r"\d+ sleep")
            began = time.monotonic()
            terminal.press("C-c")
            assert terminal.wait_for_exit() == 128 + signal.SIGINT
            return time.monotonic() - began < 1

    # To wait that second out fails every try; a busy machine fails only some.
    wait_until(is_within_the_commands_second, "a prompt exit")


@pytest.mark.host_only
def test_a_command_keeps_off_the_screen_and_its_name_stays_text(top):
    terminal = top("-i", "100ms", "--", program("brief"), 2, "\x1b[2Jé",
                   environment=["LC_ALL=C", "NO_COLOR=1"])
    terminal.wait_for(r"\\x1b\[2J\? .* exited .*[-.:=+*#%@]")
    assert terminal.text().isascii() and not re.search(r"\x1b\[[34][0-8]", terminal.text("-e"))
    terminal.press("Enter")
    terminal.wait_for("has exited")
    terminal.press("q")
    assert terminal.wait_for_exit() == 0


@pytest.mark.host_only
def test_a_recording_is_stepped_through_without_root(spawn, cleanup, tmp_path, nobody):
    path = nobody.home / "app.mf"
    recorder = spawn(MEMFAULT, "record", "-o", path, "--", program("workload"))
    workload = Workload(recorder)
    start = workload.map_small(GIB)
    for page in range(3):
        time.sleep(0.1)  # two steps of the replay
        workload.store(start + page * 256 * MIB)
    recorder.finish()
    path.chmod(0o644)

    as_nobody = ["setpriv", f"--reuid={nobody.uid}", f"--regid={nobody.gid}", "--clear-groups"]
    terminal = cleanup.enter_context(
        Terminal(tmp_path, [*as_nobody, nobody.copy(MEMFAULT), "top", "-i", "50ms", path]))
    terminal.wait_for(r"paused at ([\d.]+) of \1 s")
    open_gigabyte(terminal, start)
    terminal.wait_for("^ 3 of")
    terminal.wait_for("step_store")

    def step(key):
        before = terminal.text()
        terminal.press(key)
        after = wait_until(lambda: (now := terminal.text()) != before and now, "a step")
        return len(re.findall(LIT, grid(after)))

    seen = [3]
    while seen[-1]:
        seen.append(step("["))
    assert sorted(set(seen)) == [0, 1, 2, 3] and seen == sorted(seen, reverse=True)
    assert step("]") == 1
    assert step("}") == 3


@pytest.mark.host_only
def test_a_recording_does_not_end_on_the_rates_of_a_sliver(top, tmp_path):
    forgery = Forgery()
    forgery.fault(1000, 100, after_ns=500 * 10**6)
    forgery.fault(2000, 1, after_ns=500 * 10**6 + 1000)
    (tmp_path / "r").write_bytes(bytes(forgery))
    terminal = top("-i", "1s", tmp_path / "r")
    terminal.wait_for("paused at")
    terminal.wait_for(" 101 faults/s")


@pytest.mark.host_only
def test_without_a_terminal_it_says_what_to_use(top, workload):
    assert_one_line(memfault("top", "-p", workload.pid), 1, "terminal", "memfault heatmap")
    terminal = top("-p", workload.pid, environment=["TERM=dumb"])
    assert terminal.wait_for_exit() == 1
    assert "type 'dumb'" in terminal.text()


@pytest.mark.guest_only
def test_it_opens_on_the_whole_machine_idle_processes_too(top, workload):
    terminal = top(size=(150, 50))
    terminal.wait_for(rf"^ *{workload.pid} workload")
    terminal.wait_for(r"^ +1 \S")
    assert "all processes" in terminal.text()
