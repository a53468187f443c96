"""The three heatmaps, in each format, from one recording of a known workload."""
import re
import time
import xml.etree.ElementTree as ElementTree

import pytest

from harness import (GIB, MEMFAULT, MIB, PAGE, Process, Workload, assert_one_line, memfault,
                     parse_json_lines, program)
from harness.linux import MADV_DONTNEED
from harness.recording import Forgery
from harness.tmux import Terminal

pytestmark = pytest.mark.host_only

NAME = '<b>&"\x1b[31m'
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """4 MiB at the start of a gibibyte, later 2 MiB in its middle, and then the first is freed."""
    path = tmp_path_factory.mktemp("heatmap") / "app.mf"
    argv = [MEMFAULT, "record", "--no-stacks", "-o", path, "--", program("workload")]
    with Process(argv) as recorder:
        workload = Workload(recorder)
        workload.do("prctl", 15, NAME)  # PR_SET_NAME
        start = workload.map_small(GIB, at=workload.reserve(GIB, 4 * MIB))
        workload.store(start, 4 * MIB)
        time.sleep(0.3)
        workload.store(start + GIB // 2, 2 * MIB)
        workload.do("madvise", start, 4 * MIB, MADV_DONTNEED)
        recorder.finish()
    return path, start


def draw(*arguments, **options):
    result = memfault("heatmap", *arguments, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize("figure, field, first, second", [
    ("faults", "faults", 4 * MIB // PAGE, 2 * MIB // PAGE),
    ("bytes", "gained_bytes", 4 * MIB, 2 * MIB),
    ("released", "released_bytes", 4 * MIB, 0),
])
def test_each_figure_lands_at_its_address(recording, figure, field, first, second):
    path, start = recording
    cells = parse_json_lines(draw(path, "--view", "address", "--figure", figure, "--json"))

    def within(begin, length):
        return [cell for cell in cells.where(type="address") if 0 <= cell["start"] - begin < length]

    early, late = within(start, 4 * MIB), within(start + GIB // 2, 2 * MIB)
    assert [sum(cell[field] for cell in part) for part in (early, late)] == [first, second]
    assert len(within(start, GIB)) == len(early) + len(late)
    assert all(a["time_ns"] < b["time_ns"] for a in early for b in late)


def test_the_address_picture_folds_gaps_and_names_mappings(recording):
    path, start = recording
    picture = draw(path, "--view", "address")
    assert re.search(rf"^{start:#x} │.*│ +[\d,]+  anon, 1.0 GiB$", picture, re.M)
    assert re.search(rf"┊ 508 MiB skipped\n{start + GIB // 2:#x} │", picture)
    assert "libc.so.6" in picture and re.search(r"faults per .* log scale$", picture)


def test_cells_add_up_to_what_the_report_counts(recording):
    path, _ = recording
    report = parse_json_lines(memfault("report", "--summary", "--json", path).stdout)
    process, = report.summary["processes"]
    for interval in "10ms", "1":
        cells = parse_json_lines(draw(path, "--json", "-i", interval)).where(type="cell")
        assert cells.total("faults") == process["faults"]
        assert len(cells.values("time_ns")) == len(cells)
    assert f"│ {process['faults']:,}\n" in draw(path)


@pytest.mark.parametrize("view", ["process", "latency", "address"])
def test_a_name_stays_text_in_every_picture(view, tmp_path):
    def run_named(*arguments, **options):
        script = 'printf %s "$0" >/proc/self/comm; x=$(seq 99999)'
        return draw("--view", view, *arguments, "--", "sh", "-c", script, NAME, **options)

    safe = NAME.replace("\x1b", r"\x1b")
    plain = run_named(env={"LC_ALL": "C", "PATH": "/usr/bin:/bin"})
    assert plain.isascii() and "\x1b" not in plain and safe in plain
    assert max(map(len, plain.splitlines())) <= 100

    run_named("-o", tmp_path / "picture.svg")
    root = ElementTree.parse(tmp_path / "picture.svg").getroot()
    texts = [text.text or "" for text in root.iter(SVG + "text")]
    assert any(safe in text for text in texts) and any("log scale" in text for text in texts)
    assert root.findall(f"{SVG}rect/{SVG}title")


def test_a_terminal_gets_colour_and_a_picture_that_fits(recording, cleanup, tmp_path):
    argv = [MEMFAULT, "heatmap", recording[0]]
    terminal = cleanup.enter_context(Terminal(tmp_path, argv, size=(60, 24)))
    assert terminal.wait_for_exit() == 0
    assert terminal.text().split() == terminal.text("-J").split()
    assert re.search(r"\[38;5;\d+m▇", terminal.text("-e"))


@pytest.mark.parametrize("seconds, unit", [(0.5, "ms"), (1.5, "s"), (130, "s"), (900, "min")])
def test_a_time_axis_has_one_unit(tmp_path, seconds, unit):
    forgery = Forgery()
    forgery.fault(1000, 1, after_ns=int(seconds * 10**9))
    (tmp_path / "r").write_bytes(bytes(forgery))
    axis = re.search(r"^ *time +0 (.*)", draw(tmp_path / "r"), re.M)[1]
    assert set(axis.split()[1::2]) == {unit}
    assert set(re.findall(r">[\d.]+ (\w+)</text", draw(tmp_path / "r", "-f", "svg"))) == {unit}


def test_what_cannot_be_drawn_is_refused_in_one_line(recording):
    path, _ = recording
    for status, phrase, *arguments in [
        (2, "one process", "--view", "address"),
        (2, "latency or address", "--view", "pages", path),
        (2, "no other --figure", "--view", "latency", "--figure", "bytes", path),
        (2, "not both", path, "-d", "1"),
        (2, "at least 1ms", path, "-i", "1us"),
        (1, "no cgroups", path, "--by", "cgroup"),
        (1, "no pid 1", path, "-p", "1"),
        (1, "would be lost", path, "-o", path),
    ]:
        assert_one_line(memfault("heatmap", *arguments), status, phrase)
