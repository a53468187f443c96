"""Drives tests/programs/racer.c, whose threads do random things to memory."""
import os

from .machine import PAGE, program
from .memory import cached_file

FIRST_SEED = int(os.environ.get("SEED", 1))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("SEEDS", 1)))


def racer(folder, seed, threads, steps, *manners):
    """The command. Its threads take `steps` steps between them."""
    return [program("racer"), seed, threads, steps // threads, cached_file(folder, 96 * PAGE),
            *manners]
