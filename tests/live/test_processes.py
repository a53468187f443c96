"""Threads, fork, exec and exit: each page stays with its own address space."""
import os
import signal

from harness import MIB, PAGE, program, resident_pages
from harness.linux import MADV_DONTFORK, MADV_WIPEONFORK, MAP_SHARED
from harness.memory import HUGE, cached_file, fill_huge

PAGES = MIB // PAGE


def filled(target, **options):
    start = target.map_small(MIB, **options)
    target.store(start, MIB)
    return start


def test_a_page_belongs_to_the_thread_that_touched_it(target):
    start = target.map_small(MIB)
    target.store(start)
    thread = target.switch("thread")
    target.store(start + PAGE, 2 * PAGE)
    target.switch("leave")
    target.store(start + 3 * PAGE)
    records = target.check().resident(start, MIB)
    assert (records.where(tid=target.pid).total(), records.where(tid=thread).total()) == (2, 2)


def test_a_child_inherits_and_then_copies_on_write(target):
    start, parent = filled(target), target.pid
    child = target.switch("fork")
    inherited = target.check().resident(start, MIB)
    assert (inherited.values("cause"), inherited.total()) == ({"inherit"}, PAGES)
    assert target.records().where(type="process", change="fork", pid=child)

    target.store(start, 10 * PAGE)
    copies = target.check().resident(start, MIB, kind="cow")
    assert (copies.total(), copies.total("faults")) == (0, 10)

    assert target.switch("exit_group", 0) == parent
    assert target.check().resident(start, MIB).total() == PAGES


def test_a_child_does_not_inherit_what_it_can_fault_in_again(target, disk_path):
    shared = filled(target, flags=MAP_SHARED)
    file = target.map(MIB, fd=target.open(cached_file(disk_path, MIB)))
    target.load(file, MIB)
    target.switch("fork")
    trace = target.check()
    assert not trace.resident(shared, MIB) and not trace.resident(file, MIB)


def test_one_private_copy_makes_a_child_inherit_the_file_pages_too(target, disk_path):
    start = target.map(MIB, fd=target.open(cached_file(disk_path, MIB)))
    target.load(start, MIB)
    target.store(start)
    target.switch("fork")
    assert target.check().resident(start, MIB, cause="inherit").total() == PAGES


def test_advice_keeps_pages_from_a_child(target):
    start = filled(target)
    target.do("madvise", start, MIB // 4, MADV_DONTFORK)
    target.do("madvise", start + MIB // 2, MIB // 4, MADV_WIPEONFORK)
    target.switch("fork")
    assert target.check().resident(start, MIB).total() == PAGES // 2
    target.store(start + MIB // 2)
    assert target.check().resident(start, MIB).total() == PAGES // 2 + 1


def test_copying_part_of_an_inherited_huge_page(target):
    start = fill_huge(target)
    target.switch("fork")
    target.store(start + 3 * PAGE)
    assert target.check().resident(start, HUGE).total() == HUGE // PAGE


def test_a_grandchild_is_followed(target):
    start = target.map_small(MIB)
    for generation in range(3):
        target.store(start + generation * PAGE)
        target.switch("fork")
    assert target.check().resident(start, MIB, cause="inherit").total() == 3


def test_a_fork_from_a_thread(target):
    start = filled(target)
    target.switch("thread")
    target.switch("fork")
    assert target.check().resident(start, MIB).total() == PAGES


def test_what_a_vfork_child_touches_is_its_parents(target):
    start = target.map_small(MIB)
    target.do("vfork", start, 12 * PAGE, PAGE)
    assert target.check().resident(start, MIB).total() == 12


def test_posix_spawn_leaves_the_parent_its_pages(target):
    start = filled(target)
    target.switch("spawn", program("workload"))
    own = target.map_small(MIB)
    target.store(own)
    assert target.check().resident(own, MIB).total() == 1
    target.switch("exit_group", 0)
    assert target.check().resident(start, MIB).total() == PAGES


def test_exec_releases_the_old_image(target):
    start = filled(target)
    target.switch("exec", program("workload"))
    trace = target.check()
    assert trace.resident(start, MIB, cause="release").total() <= -PAGES
    assert trace.where(type="process", change="exec")


def test_a_failed_exec_changes_nothing(target, tmp_path):
    start = filled(target)
    junk = tmp_path / "junk"
    junk.write_bytes(b"\0 not a program")
    junk.chmod(0o755)
    # The kernel copies the arguments into a new address space before it finds out.
    assert target.attempt("exec", junk) < 0
    trace = target.check()
    assert trace.resident(start, MIB).total() == PAGES
    assert not trace.where(type="process", change="exec")


def test_exec_from_a_thread_that_is_not_the_leader(target):
    pid = target.pid
    filled(target)
    target.switch("thread")
    assert target.switch("exec", program("workload")) == pid
    start = filled(target)
    trace = target.check()
    assert trace.resident(start, MIB, cause="fault")[-1]["tid"] == pid
    assert not trace.where(type="process", change="exit")


def test_the_process_outlives_its_leader(target, disk_path):
    path = cached_file(disk_path, MIB)
    target.switch("hand_over")
    start = filled(target, flags=MAP_SHARED, fd=target.open(path))
    assert not target.check().where(type="process", change="exit")
    os.truncate(path, 0)
    assert target.check(scans=True).resident(start, MIB).total() == 0


def test_the_teardown_at_exit_writes_no_record(target):
    child = target.switch("fork")
    filled(target)
    target.check()
    pages = resident_pages(child)
    os.kill(child, signal.SIGKILL)
    assert int(target.process.read_line()) == child
    target.identify()
    target.stage.wait_for(type="process", change="exit", pid=child)
    assert target.records().resident(pid=child).total() == pages


def test_short_lived_children_do_not_mix(target):
    """Each is likely to get the address space structure that the last one freed."""
    start = target.map_small(MIB)
    children = {}
    for count in range(1, 9):
        children[target.switch("fork")] = count
        target.store(start, count * PAGE)
        target.switch("exit_group", 0)
    trace = target.records()
    assert {child: trace.resident(start, MIB, pid=child).total() for child in children} == children


def test_pages_that_an_untraced_process_writes(target, workload):
    start = target.map_small(MIB)
    workload.do("store_in", target.pid, start + 9 * PAGE)
    record, = target.check(scans=True).resident(start, MIB)
    assert (record["start"], record["pages"]) == (start + 9 * PAGE, 1)


def test_pages_that_a_traced_child_writes_into_its_parent(target):
    start, parent = target.map_small(MIB), target.pid
    target.switch("fork")
    target.do("store_in", parent, start)
    assert not target.check().resident(start, MIB)
    target.switch("exit_group", 0)
    assert target.check(scans=True).resident(start, MIB).total() == 1
