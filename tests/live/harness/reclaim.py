"""A pytest plugin for machines that reclaim page cache while the tests run.

Reclaim changes a target between our reading and the kernel's, so that they no longer describe one
moment. The files that every target maps are locked in memory. For the rest, a test that fails while
the kernel was reclaiming is run again, and the closing report says so.
"""
import ctypes
import mmap
from pathlib import Path

from _pytest.runner import runtestprotocol

from .machine import BUILD, IN_GUEST

ATTEMPTS = 3
MCL_CURRENT = 1
RECLAIMERS = ("pgsteal_kswapd", "pgsteal_direct", "pgsteal_proactive")

_pinned, _rerun = [], []


def pages_reclaimed():
    counters = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return sum(int(counters.get(name, 0)) for name in RECLAIMERS)


def pytest_collection_finish(session):
    """Locking this process takes care of Python, the C library and the loader."""
    if IN_GUEST or session.config.option.collectonly:
        return
    for path in (BUILD / "memfault", *(BUILD / "tests" / "programs").iterdir()):
        if path.is_file() and not path.suffix:
            with open(path, "rb") as file:
                _pinned.append(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
    ctypes.CDLL(None).mlockall(MCL_CURRENT)


def pytest_runtest_protocol(item, nextitem):
    if IN_GUEST:  # where reclaim is the tests' own doing
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for left in reversed(range(ATTEMPTS)):
        before = pages_reclaimed()
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        if not (left and any(report.failed for report in reports if report.when == "call")
                and pages_reclaimed() > before):
            break
        _rerun.append(item.nodeid)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_terminal_summary(terminalreporter):
    for test in _rerun:
        terminalreporter.write_line(f"ran {test} again: it failed while the kernel was reclaiming")
