"""What memfault itself takes: to start, to grow with its target, and to report."""
import json
import statistics
import subprocess
import time
from pathlib import Path

from contenders import MEMFAULT, MIB, OUTPUT, RECORD, STORM, race, test_program, timed

SIZES = {"resident": (1, 10), "mappings": (6000, 60000)}
UNITS = {"resident": "GiB resident", "mappings": "mappings"}
STORMS = {"pages of 32 MiB": [STORM, "random"],
          "bytes of 1 GiB": [test_program("owners"), "storm", "12"]}


def seconds_to_attach(*load: str) -> float:
    with subprocess.Popen([STORM, *load], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout
        target.stdout.readline()
        began = time.monotonic()
        with subprocess.Popen([MEMFAULT, "-p", str(target.pid)], stdout=subprocess.PIPE) as tracer:
            assert tracer.stdout
            next(line for line in tracer.stdout if b" attach " in line)
            took = time.monotonic() - began
            target.communicate(b"\n")
            tracer.communicate()
    return took


def attach(rounds: int) -> None:
    took = statistics.median(seconds_to_attach("mappings", "1") for _ in range(rounds))
    print(f"\nfrom starting memfault to its first line, for a small process: {took * 1e3:.0f} ms")


def growth(rounds: int) -> None:
    print(f"\n{'record --no-stacks, 256 GiB reserved':38}{'OWN CPU':>9}{'MEMORY':>12}{'LOST':>6}"
          f"{'ATTACH':>10}")
    for load, sizes in SIZES.items():
        for size in sizes:
            result, = race(["record --no-stacks"], [load, str(size)], min(rounds, 3)).values()
            print(f"  {f'{size:,} {UNITS[load]}':36}{result.cpu_s:7.2f} s"
                  f"{result.peak_bytes / MIB:8.1f} MiB{result.lost:6,.0f}"
                  f"{seconds_to_attach(load, str(size)) * 1e3:7.0f} ms")


def report(rounds: int) -> None:
    """A random storm has an event for each fault, since no two fold into a run."""
    print(f"\n{'report on a random storm':26}{'FAULTS':>11}{'LOST':>6}{'BYTES A FAULT':>15}"
          f"{'FAULTS A CPU SECOND':>21}")
    for name, load in STORMS.items():
        Path(OUTPUT).unlink(missing_ok=True)
        timed(*RECORD, "--", *load, quiet=True)
        lines = subprocess.check_output([MEMFAULT, "report", "--json", OUTPUT]).splitlines()
        totals = json.loads(lines[0])
        faults = totals["faults"]
        took = statistics.median(timed(MEMFAULT, "report", OUTPUT, quiet=True).cpu_s
                                 for _ in range(rounds))
        print(f"  {name:24}{faults:11,}{totals['lost']:6,}"
              f"{Path(OUTPUT).stat().st_size / faults:15.1f}{faults / took / 1e6:13.1f} million")
