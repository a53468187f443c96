"""What tracing costs the target, and everybody else."""
import shutil
import subprocess

from contenders import CONTENDERS, MEMFAULT, MIB, REAL, installed, medians, race, run

STORMS = {"sequential": "a fault", "random": "a fault", "threads": "a fault, in two threads",
          "churn": "an mmap, a fault and a munmap"}
# Each memfault command beside the perf command that tells as much.
RIVALS = {"trace": "perf", "record --no-stacks": "perf", "record": "perf -g", "heatmap": "perf"}


def storms(rounds: int) -> None:
    names = installed(*CONTENDERS)
    for load, operation in STORMS.items():
        results = race(names, [load], rounds)
        bare = results.pop("bare")
        print(f"\n{load}: {operation} takes {bare.ns:,.0f} ns bare")
        print(f"  {'':20}{'ADDS':>10}{'OF PERF':>9}{'OWN CPU':>9}{'MEMORY':>10}{'BYTES/OP':>10}"
              f"{'LOST':>9}")
        for name, result in results.items():
            rival = results.get(RIVALS.get(name, ""))
            ratio = f"{(result.ns - bare.ns) / (rival.ns - bare.ns):.2f}" if rival else ""
            print(f"  {name:20}{result.ns - bare.ns:7,.0f} ns{ratio:>9}{result.cpu_s:7.2f} s"
                  f"{result.peak_bytes / MIB:6.0f} MiB{result.file_bytes / result.operations:10.1f}"
                  f"{result.lost:9,.0f}")


def programs(rounds: int) -> None:
    names = installed("bare", "record --no-stacks", "record", "perf -g")
    print(f"\n{'real programs':14}{'BARE':>8}", *(f"{name:>19}" for name in names[1:]))
    for program, command in REAL.items():
        if not shutil.which(command[0]):
            print(f"  skipped {program}: it is not installed")
            continue
        bare, *traced = race(names, ["run", *command], rounds).values()
        print(f"  {program:12}{bare.ns / 1e9:6.2f} s",
              *(f"{result.ns / bare.ns - 1:+19.1%}" for result in traced))


def beside_a_tracer(load: str) -> float:
    with subprocess.Popen([MEMFAULT, "--", "cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as tracer:
        assert tracer.stdout
        tracer.stdout.readline()
        ns = run("bare", [load]).ns
        tracer.communicate()
    return ns


def bystander(rounds: int) -> None:
    print("\na process that is not traced, while another is")
    for load, operation in ("sequential", "a fault"), ("calls", "an empty system call"):
        pairs = [(run("bare", [load]).ns, beside_a_tracer(load)) for _ in range(rounds)]
        alone, beside = medians(pairs)
        print(f"  {operation:22}{alone:6,.0f} ns{beside - alone:+6,.0f} ns"
              f"{beside / alone - 1:+8.1%}")
