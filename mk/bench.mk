# `make bench` measures memfault beside perf and bpftrace; docs/performance.md has the method.
# PARTS="storms attach" picks some of it.

ROUNDS ?= 5
PROGRAM_FLAGS_storm := -fno-omit-frame-pointer

.PHONY: bench
bench: $(BUILD)/memfault $(BUILD)/tests/programs/storm
	@$(SUDO) $(PYTHON) -B scripts/bench/main.py --rounds $(ROUNDS) $(PARTS)
