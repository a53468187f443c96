"""What the live tests share. conftest.py wraps most of it in fixtures."""
from .machine import (BUILD, GIB, IN_GUEST, KIB, MEMFAULT, MIB, PAGE, ROOT, TIMEOUT, kernel_setting,
                      program, require, wait_until)
from .process import Process, User, assert_one_line, freeze, memfault, run
from .smaps import Area, read_smaps, resident_pages
from .tracer import Trace, Tracer, parse_json_lines
from .workload import Workload

__all__ = [
    "Area", "BUILD", "GIB", "IN_GUEST", "KIB", "MEMFAULT", "MIB", "PAGE", "Process", "ROOT",
    "TIMEOUT", "Trace", "Tracer", "User", "Workload", "assert_one_line", "freeze", "kernel_setting",
    "memfault", "parse_json_lines", "program", "read_smaps", "require", "resident_pages", "run",
    "wait_until",
]
