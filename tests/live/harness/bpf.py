"""The BPF objects that one process holds. Other tracers may be running, so none are counted."""
import ctypes
import platform
import re
from pathlib import Path

GET_NEXT_ID = {"prog": 11, "map": 12, "link": 31}


def objects_of(pid):
    """A set of (kind, id)."""
    return {(kind, int(number)) for info in Path(f"/proc/{pid}/fdinfo").iterdir()
            for kind, number in re.findall(r"^(prog|map|link)_id:\s+(\d+)", _text(info), re.M)}


def _text(path):
    try:
        return path.read_text()
    except FileNotFoundError:
        return ""


def still_loaded(objects):
    bpf = {"x86_64": 321, "aarch64": 280}[platform.machine()]
    syscall = ctypes.CDLL(None).syscall

    def exists(kind, number):
        ids = (ctypes.c_uint32 * 3)(number - 1)
        return not syscall(bpf, GET_NEXT_ID[kind], ids, ctypes.sizeof(ids)) and ids[1] == number

    return {entry for entry in objects if exists(*entry)}
