# The test program and the benchmark of `record` and `report`.

# As distributions build: no frame pointers. Equal functions must keep their own names.
PROGRAM_FLAGS_owners := -O2 -fomit-frame-pointer $(if $(findstring clang,$(CC)),,-fno-ipa-icf)

.PHONY: bench-report
bench-report: $(BUILD)/memfault $(BUILD)/tests/programs/owners
	@$(SUDO) $(PYTHON) -B scripts/bench-report $^
