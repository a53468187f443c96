"""What memfault itself takes: to start, to grow with its target, and to report."""
import json
import statistics
import subprocess
import time

from contenders import MEMFAULT, MIB, OUTPUT, STORM, race, run

SIZES = {"resident": (1, 10), "mappings": (6000, 60000)}
UNITS = {"resident": "GiB resident", "mappings": "mappings"}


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
    run("record", ["random"])
    times = []
    for _ in range(rounds):
        began = time.monotonic()
        lines = subprocess.check_output([MEMFAULT, "report", "--format", "json", OUTPUT])
        times.append(time.monotonic() - began)
    faults = json.loads(lines.splitlines()[-1])["processes"][0]["faults"]
    print(f"\nreport: {faults / statistics.median(times) / 1e6:.1f} million events a second")
