"""Drives tests/programs/workload.c, which does one step for each line that it reads."""
import errno
import os

from .linux import (MADV_NOHUGEPAGE, MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE,
                    PROT_READ, PROT_WRITE)
from .machine import PAGE


class Workload:
    """`pid` and `tid` are those of whichever thread now takes the steps, as it sees them."""

    def __init__(self, process):
        self.process = process
        self.identify()

    def identify(self):
        self.pid, self.tid = self.do("getpid"), self.do("gettid")

    def send(self, verb, *arguments):
        """Starts a step. An argument is a number, or a string that it passes by address."""
        words = [str(a) if isinstance(a, int) else "x" + os.fsencode(a).hex() for a in arguments]
        self.process.write_line(" ".join([verb, *words]))

    def attempt(self, verb, *arguments):
        """Takes a step, and returns its result or a negative errno."""
        self.send(verb, *arguments)
        return int(self.process.read_line())

    def do(self, verb, *arguments):
        result = self.attempt(verb, *arguments)
        assert result >= 0, f"{verb}{arguments} failed with {errno.errorcode[-result]}"
        return result

    def switch(self, verb, *arguments):
        """A step after which another thread or process answers. Returns its thread id."""
        self.do(verb, *arguments)
        self.identify()
        return self.tid

    def reserve(self, length, align=PAGE):
        """Inaccessible address space, with a margin so that nothing merges with what goes there."""
        flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE
        start = self.do("mmap", 0, length + align + 2 * PAGE, 0, flags, -1, 0) + PAGE
        return start + -start % align

    def hole(self, length, align=PAGE):
        """Like reserve(), but unmapped: what is mapped into a reservation becomes part of it."""
        start = self.reserve(length, align)
        self.do("munmap", start, length)
        return start

    def map(self, length, flags=MAP_PRIVATE, prot=PROT_READ | PROT_WRITE, fd=-1, offset=0, at=None):
        """A mapping that is an area of its own in smaps, unless `at` says where."""
        flags |= MAP_FIXED | (MAP_ANONYMOUS if fd < 0 else 0)
        return self.do("mmap", at or self.hole(length), length, prot, flags, fd, offset)

    def map_small(self, length, **options):
        """Like map(), but it gets no huge pages whatever the machine's setting."""
        start = self.map(length, **options)
        self.attempt("madvise", start, length, MADV_NOHUGEPAGE)
        return start

    def open(self, path, flags=os.O_RDWR):
        return self.do("open", path, flags)

    def store(self, start, length=1, stride=PAGE):
        self.do("store", start, length, stride)

    def load(self, start, length=1, stride=PAGE):
        self.do("load", start, length, stride)
