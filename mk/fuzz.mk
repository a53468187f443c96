# Each tests/fuzz/NAME_fuzz.c is a libFuzzer target, with seeds in tests/fuzz/NAME/ if it has any.
# `make test-fuzz` gives each a short run from a fixed seed; `make fuzz` gives each FUZZ_SECONDS
# and keeps what it finds under build/. FUZZERS=NAME picks one.

FUZZED := $(BUILD)/fuzzed
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_RUNS ?= 20000
FUZZ_SECONDS ?= 600
FUZZERS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZED_OBJECTS := $(patsubst %.c,$(FUZZED)/%.o,$(filter-out user/cli/main.c,$(SOURCES)))

$(FUZZED)/%.o: %.c | $(GENERATED)
	$(call step,CC) $(CLANG) $(OUR_CPPFLAGS) $(OUR_CFLAGS) $(FUZZ_FLAGS) \
		-fsanitize=fuzzer-no-link -c -o $@ $<

$(FUZZED)/libmemfault.a: $(FUZZED_OBJECTS)
	$(call step,AR) rm -f $@ && $(AR) qcs $@ $^

$(FUZZED)/tests/fuzz/%_fuzz: $(FUZZED)/tests/fuzz/%_fuzz.o $(FUZZED)/libmemfault.a
	$(call step,LINK) $(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

# $(call run_fuzzer,CORPUS,OPTIONS). libFuzzer writes only to the first folder that it is given.
run_fuzzer = mkdir -p $(1) && $< -timeout=20 -artifact_prefix=$(FUZZED)/$*- $(2) $(1) \
	$(wildcard tests/fuzz/$*/)

MORE_SUITES += fuzz

.PHONY: test-fuzz fuzz
test-fuzz: $(FUZZERS:%=test-fuzz-%)
fuzz: $(FUZZERS:%=fuzz-%)

test-fuzz-%: $(FUZZED)/tests/fuzz/%_fuzz
	@rm -rf $(FUZZED)/short/$*
	@$(call run_fuzzer,$(FUZZED)/short/$*,-seed=1 -runs=$(FUZZ_RUNS)) 2>$(FUZZED)/$*.log || \
		{ tail -n 60 $(FUZZED)/$*.log; exit 1; }
	@echo "$*: $$(tail -n 1 $(FUZZED)/$*.log)"

fuzz-%: $(FUZZED)/tests/fuzz/%_fuzz
	$(call run_fuzzer,$(FUZZED)/corpus/$*,-max_total_time=$(FUZZ_SECONDS))

-include $(FUZZED_OBJECTS:.o=.d) $(FUZZERS:%=$(FUZZED)/tests/fuzz/%_fuzz.d)
