"""`memfault diff`, held to what the target did between its two sides."""
import shutil

import pytest

from harness import MEMFAULT, MIB, PAGE, Workload, assert_one_line, freeze, memfault, program
from harness.linux import MADV_DONTNEED, PROT_NONE, PROT_READ, PROT_WRITE
from harness.maps import at, diff, label, snapshot

READ_WRITE = PROT_READ | PROT_WRITE


def save_text(pid, path):
    return shutil.copyfile(f"/proc/{pid}/smaps", path)


@pytest.mark.parametrize("save_a, save_b",
                         [(snapshot, snapshot), (save_text, save_text), (save_text, snapshot)])
def test_what_became_of_each_mapping(workload, tmp_path, save_a, save_b):
    gone, shrunk, split, protected, filled, merged = (workload.map_small(MIB) for _ in range(6))
    new, grown = workload.reserve(MIB), workload.reserve(2 * MIB)
    workload.do("munmap", new, MIB)
    workload.do("mprotect", grown, MIB, READ_WRITE)
    workload.do("mprotect", merged, PAGE, PROT_NONE)
    workload.store(gone, 10 * PAGE)
    before = save_a(workload.pid, tmp_path / "a")

    workload.do("munmap", gone, MIB)
    workload.do("munmap", shrunk + MIB // 2, MIB // 2)
    workload.do("mprotect", split + PAGE, PAGE, PROT_READ)
    workload.do("mprotect", protected, MIB, PROT_READ)
    workload.do("mprotect", grown + MIB, PAGE, READ_WRITE)
    workload.do("mprotect", merged, PAGE, READ_WRITE)
    workload.store(filled, 7 * PAGE)
    workload.store(workload.map_small(MIB, at=new), 3 * PAGE)
    records = diff(before, save_b(workload.pid, tmp_path / "b"))

    def change(start):
        [record] = records.where(type="mapping", start=start)
        return (record["change"], record["reserved_bytes"]["change"],
                record["resident_bytes"]["change"])

    assert records[0]["same_process"]
    assert change(new) == ("new", MIB, 3 * PAGE)
    assert change(gone) == ("gone", -MIB, -10 * PAGE)
    assert change(shrunk) == ("shrunk", -MIB // 2, 0)
    assert change(grown) == ("grown", PAGE, 0)
    assert change(filled) == ("grown", 0, 7 * PAGE)
    assert change(split) == ("split", 0, 0)
    assert change(merged) == ("merged", 0, 0)
    assert change(protected) == ("protected", 0, 0)
    assert records[0]["resident_bytes"]["change"] == sum(
        record["resident_bytes"]["change"] for record in records.where(type="mapping"))
    assert ("survived_bytes" in records[0]) == (save_a is snapshot)


def test_pages_that_replace_others_are_not_hidden_by_a_flat_total(workload, tmp_path):
    start = workload.map_small(4 * MIB)
    workload.store(start, 2 * MIB)
    before = snapshot(workload.pid, tmp_path / "a")
    workload.do("madvise", start, MIB, MADV_DONTNEED)
    workload.store(start + 2 * MIB, MIB)
    after = snapshot(workload.pid, tmp_path / "b")
    anonymous = label(diff(before, after), "anonymous")

    assert anonymous["resident_bytes"]["change"] == 0
    assert (anonymous["new_bytes"], anonymous["released_bytes"]) == (MIB, MIB)
    assert anonymous["survived_bytes"] == anonymous["resident_bytes"]["after"] - MIB
    assert "1.0 MiB are new and 1.0 MiB were released" in memfault("diff", before, after).stdout


@pytest.fixture
def record(spawn, tmp_path):
    def run(name, kept, passing):
        """Records a run that keeps some memory, and for a while has more."""
        recorder = spawn(MEMFAULT, "record", "-o", tmp_path / name, "--", program("workload"))
        workload = Workload(recorder)
        start = workload.map_small(kept + passing)
        workload.store(start, kept + passing)
        workload.do("munmap", start + kept, passing)
        assert recorder.finish().returncode == 0
        return tmp_path / name, start, workload.tid
    return run


def test_two_runs_by_label_and_by_stack_with_peaks(record):
    (a, start, tid), (b, _, _) = record("a", MIB, 2 * MIB), record("b", 3 * MIB, 8 * MIB)
    records = diff(a, b)
    anonymous, stack = label(records, "anonymous"), records.where(type="stack")[0]

    assert not records[0]["same_process"] and not records.where(type="mapping")
    assert anonymous["resident_bytes"]["change"] == stack["resident_bytes"]["change"] == 2 * MIB
    assert anonymous["peak_bytes"]["change"] == stack["peak_bytes"]["change"] == 8 * MIB
    assert stack["function"] == "step_store" and "main" in stack["frames"]
    assert "step_store" in memfault("diff", a, b).stdout

    touched = at(start, a)["touched"]
    assert (touched["tid"], touched["cause"], touched["stack"][0]) == (tid, "fault", "step_store")
    assert touched["time_ns"] > 0


@pytest.mark.host_only
def test_what_one_side_lacks_is_no_change(workload, tmp_path):
    def save(name):
        return shutil.copyfile(f"/proc/{workload.pid}/{name}", tmp_path / name)

    freeze(workload.pid)
    plain, rollup, whole = save("maps"), save("smaps_rollup"), save("smaps")

    text = memfault("diff", plain, whole).stdout
    assert "No mapping changed" in text and "LABEL" not in text
    [total] = diff(rollup, whole)
    assert total["resident_bytes"]["change"] == 0 and "committed_bytes" not in total
    assert "different runs" not in memfault("diff", rollup, whole).stdout
    live = snapshot(workload.pid, tmp_path / "live")
    assert "plainer labels" in memfault("diff", whole, live).stdout


@pytest.mark.host_only
def test_a_lifes_peak_is_not_compared_with_a_recordings(workload, tmp_path):
    start, later = workload.map_small(4 * MIB), tmp_path / "later"
    workload.store(start, 4 * MIB)
    workload.do("munmap", start, 4 * MIB)
    before = snapshot(workload.pid, tmp_path / "before")
    assert memfault("record", "-o", later, "-p", workload.pid, "-d", "100ms").returncode == 0

    assert "peak_bytes" in diff(before, before)[0]
    assert "peak_bytes" not in diff(before, later)[0]


@pytest.mark.host_only
def test_output_replaces_no_snapshot_and_no_input(workload, tmp_path):
    saved, text = snapshot(workload.pid, tmp_path / "a"), save_text(workload.pid, tmp_path / "b")
    contents = saved.read_bytes(), text.read_bytes()

    for arguments in (("diff", text, text, "-o", saved), ("diff", saved, text, "-o", text),
                      ("maps", "-p", workload.pid, "-o", saved), ("maps", text, "-o", text),
                      ("trace", "-p", workload.pid, "-d", "100ms", "-o", saved)):
        assert_one_line(memfault(*arguments), 1, "would be lost")
    assert (saved.read_bytes(), text.read_bytes()) == contents


@pytest.mark.host_only
def test_a_replaced_file_becomes_private(workload, tmp_path):
    path = save_text(workload.pid, tmp_path / "a")
    path.chmod(0o644)

    assert memfault("maps", "-p", workload.pid, "--force", "--save", path).returncode == 0
    assert path.stat().st_mode & 0o777 == 0o600


def test_refusals(workload, tmp_path):
    a = snapshot(workload.pid, tmp_path / "a")

    assert_one_line(memfault("diff", a), 2, "two files")
    assert_one_line(memfault("diff", a, tmp_path / "absent"), 1, "absent")
    assert_one_line(memfault("diff", a, a, "-p", 1), 1, "no such pid")
    assert "No mapping changed" in memfault("diff", a, a).stdout
