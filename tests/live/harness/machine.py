"""Where things are, and what kind of machine this is."""
import contextlib
import os
import re
import shutil
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("TEST_BUILD", "build")
MEMFAULT = BUILD / "memfault"

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
PAGE = os.sysconf("SC_PAGE_SIZE")

IN_GUEST = "memfault.guest" in Path("/proc/cmdline").read_text().split()
# Only a failing test waits this long, in seconds.
TIMEOUT = int(os.environ.get("TEST_TIMEOUT", 120 if IN_GUEST else 30))


def program(name):
    """What tests/programs/NAME.c was built into."""
    return BUILD / "tests" / "programs" / name


def require(tool):
    """The path of an installed program. Skips the test without it."""
    return shutil.which(tool) or pytest.skip(f"{tool} is not installed")


def wait_until(condition, what, timeout=TIMEOUT):
    """Polls until condition() gives something true, and returns that."""
    deadline, pause = time.monotonic() + timeout, 0.005
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return result


@contextlib.contextmanager
def kernel_setting(path, value):
    """Changes a file of /proc/sys or /sys for a while. Only in a guest."""
    assert IN_GUEST, "a test that changes kernel settings must be marked guest_only"
    before = Path(path).read_text()
    chosen = re.search(r"\[(.*)\]", before)
    Path(path).write_text(str(value))
    try:
        yield
    finally:
        Path(path).write_text(chosen[1] if chosen else before)
