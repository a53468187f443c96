"""`memfault maps` against `pmap -X`, in CPU time too, which suffers less on a busy machine."""
import shutil
import subprocess

from contenders import MEMFAULT, OUTPUT, medians, test_program, timed


def compare(title: str, commands: dict[str, list[str]], rounds: int) -> None:
    """The commands take turns. Prints the median times of each, and their ratios to the first's."""
    runs = [[timed(*argv, quiet=True) for argv in commands.values()] for _ in range(rounds)]
    rows = [medians(own) for own in zip(*runs)]
    print(f"\n{title:<42}{'WALL':>10}{'RATIO':>7}{'CPU':>10}{'RATIO':>7}")
    for name, times in zip(commands, rows):
        figures = (f"{own * 1000:7.1f} ms{own / base:7.2f}" for own, base in zip(times, rows[0]))
        print(f"  {name:<40}{''.join(figures)}")


def start(mappings: int, reserved_gib: int) -> subprocess.Popen[bytes]:
    target = subprocess.Popen([test_program("many_mappings"), str(mappings), str(reserved_gib)],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert target.stdout
    if not target.stdout.readline():
        raise RuntimeError("the target could not make its mappings")
    return target


def maps_of(target: subprocess.Popen[bytes], *flags: str) -> list[str]:
    return [MEMFAULT, "maps", "-p", str(target.pid), *flags]


def maps(rounds: int) -> None:
    if not shutil.which("pmap"):
        print("\nskipped maps: pmap is not installed")
        return
    with start(60000, 0) as many, start(0, 0) as plain, start(0, 256) as reserving:
        compare("60,000 mappings", {
            "pmap -X": ["pmap", "-X", str(many.pid)],
            "memfault maps": maps_of(many),
            "memfault maps --by mapping": maps_of(many, "--by", "mapping"),
            "memfault maps --json": maps_of(many, "--json"),
            "memfault maps --save": maps_of(many, "--force", "--save", OUTPUT)}, rounds)
        for flags in (), ("--layout",):
            compare(" ".join(["memfault maps", *flags]), {
                "a small process": maps_of(plain, *flags),
                "the same with a reserve of 256 GiB": maps_of(reserving, *flags)}, rounds)
