"""Runs `memfault maps` and `memfault diff` for their JSON."""
from .process import memfault
from .tracer import parse_json_lines


def _records(*arguments, **options):
    result = memfault(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return parse_json_lines(result.stdout)


def maps(*arguments, **options):
    return _records("maps", *arguments, **options)


def diff(*arguments):
    return _records("diff", *arguments)


def at(address, *source):
    """What `maps --at` says of an address."""
    [record] = maps(*source, "--at", hex(address))
    return record


def mapping_at(records, address):
    [record] = [r for r in records.where(type="mapping") if r["start"] <= address < r["end"]]
    return record


def label(records, name):
    [record] = records.where(type="label", label=name)
    return record


def snapshot(pids, path):
    result = memfault("maps", "-p", pids, "--save", path)
    assert result.returncode == 0, result.stderr
    return path
