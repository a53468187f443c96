"""Measures memfault beside perf and bpftrace. Run it as root on a quiet machine: `make bench`."""
import argparse
import os
import sys
import tempfile

import overhead
import scaling
import stacks

PARTS = {part.__name__: part for part in (overhead.storms, overhead.programs, overhead.bystander,
                                          stacks.depths, stacks.coverage,
                                          scaling.attach, scaling.growth, scaling.report)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    options = parser.parse_args()
    for name in set(options.parts) - PARTS.keys():
        parser.error(f"no part is called '{name}'; choose from {', '.join(PARTS)}")
    os.environ.pop("SUDO_UID", None)  # every contender runs its load as root
    print(f"Linux {os.uname().release}, {os.cpu_count()} CPUs, medians of {options.rounds} rounds")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in options.parts or PARTS:
            PARTS[name](options.rounds)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
