# Static, so that a thousand of its children take seconds under emulation and not minutes.
PROGRAM_FLAGS_brief := -static

.PHONY: bench-machine
bench-machine: $(BUILD)/memfault $(BUILD)/tests/programs/brief
	@$(SUDO) $(PYTHON) -B scripts/bench-machine $(BENCH_FLAGS)
