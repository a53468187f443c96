"""Making recordings and reading their reports."""
import re
import struct
import zlib

from .process import memfault
from .tracer import parse_json_lines


def report(path, *arguments):
    """The records of `memfault report --json`."""
    result = memfault("report", "--json", path, *arguments)
    assert result.returncode == 0, result.stderr
    return parse_json_lines(result.stdout)


def rows(path, *arguments):
    """The report's rows by name. Where names repeat, the largest row has it."""
    return {row["name"]: row for row in reversed(report(path, *arguments).where(type="row"))}


def prose(path, *arguments):
    """The text report, with its wrapping undone."""
    result = memfault("report", path, *arguments)
    assert result.returncode == 0, result.stderr
    return re.sub(r"\s+", " ", result.stdout)


def folded(path, *arguments):
    """A list of (frames from the root, value)."""
    result = memfault("report", "--format", "folded", path, *arguments)
    assert result.returncode == 0, result.stderr
    lines = (line.rsplit(" ", 1) for line in result.stdout.splitlines())
    return [(stack.split(";"), int(value)) for stack, value in lines]


def under(function, stacks):
    """How much of folded() passes through the function."""
    return sum(value for frames, value in stacks if function in frames)


def _checked(fields):
    return fields + struct.pack("<I", zlib.crc32(fields))


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _difference(step):
    return _varint(step * 2 if step >= 0 else -step * 2 - 1)


class Forgery:
    """A recording of one chunk, written from docs/recording-format.md and not by memfault."""
    START, NAME, FRAME, STACK, PROCESS, FAULT = 0, 1, 2, 3, 4, 9

    def __init__(self, page_size=4096):
        self.fields, self.times, self.addresses = bytearray(), bytearray(), bytearray()
        self.head, self.last_fault, self.block = [0] * 7, [0] * 8, 0
        self.event(self.START, page_size, 0, b"forged")
        self.event(self.PROCESS, 0, 42, 0, 0, b"forged")

    def _changes(self, values, previous):
        changed = [i for i, value in enumerate(values) if value != previous[i]]
        self.fields += _varint(sum(1 << i for i in changed))
        for i in changed:
            self.fields += _difference(values[i] - previous[i])
        previous[:] = values

    def event(self, kind, *values, stack=0, after_ns=0):
        self._changes([kind, 1, 42, stack, 2, 0, 0], self.head)
        self.times += _difference(after_ns)
        for value in values:
            is_text = isinstance(value, bytes)
            self.fields += _varint(len(value)) + value + b"\0" if is_text else _varint(value)

    def fault(self, block, count, stack=0, after_ns=0):
        self.event(self.FAULT, stack=stack, after_ns=after_ns)
        self._changes([0, count, 1, 0, 1, 0, 0, 0], self.last_fault)
        self.addresses += _difference(block - self.block)
        self.block = block

    def __bytes__(self):
        lanes = self.fields, self.times, self.addresses
        return self.file(zlib.compress(struct.pack("<3I", *map(len, lanes)) + b"".join(lanes)))

    @staticmethod
    def file(stored, version=1, size=None):
        chunks = (_checked(struct.pack("<3I", number, size or len(data), zlib.crc32(data))) + data
                  for number, data in enumerate([stored, b""]))
        return _checked(b"\x89MFAULT\n" + struct.pack("<I", version)) + b"".join(chunks)
