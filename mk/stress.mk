# The runs that are too long for `make test`. docs/testing.md describes them.

SEEDS ?= 20
SEED ?= 1
ATTACHES ?= 1000
SOAK_SECONDS ?= 600

.PHONY: test-kernels test-stress test-soak
test-kernels: test-programs precompile-tests
	@scripts/vm/matrix $(CONFIGURATIONS)

test-stress: LIVE = stress
test-stress: test-programs
	@$(SUDO) env SEEDS=$(SEEDS) SEED=$(SEED) ATTACHES=$(ATTACHES) $(PYTHON) -B $(PYTEST)

test-soak: LIVE = soak
test-soak: test-programs
	@$(SUDO) env SEED=$(SEED) SOAK_SECONDS=$(SOAK_SECONDS) $(PYTHON) -B $(PYTEST) -s
