# `make lint` runs clang-format, clang-tidy, shellcheck and flake8 on what has changed since it
# last passed; `make format` rewrites the C sources. Both take FILES="a.c b.py".

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
LINT := $(BUILD)/lint

LINTED := $(or $(FILES),$(shell find $(wildcard .ci bpf include packaging scripts tests user vmlinux) -type f))
# $(call scripts_for,PATTERN): the files without a suffix whose #! line matches.
scripts_for = $(shell awk 'FNR == 1 && /^\043!.*$(1)/ { print FILENAME } { nextfile }' /dev/null \
	$(foreach file,$(LINTED),$(if $(suffix $(notdir $(file))),,$(file))))

C_FILES := $(filter %.c %.h,$(LINTED))
LINT_STAMPS := $(C_FILES:%=$(LINT)/%.format) \
	$(patsubst %,$(LINT)/%.shellcheck,$(filter %.sh %.bash,$(LINTED)) $(call scripts_for,sh$$)) \
	$(patsubst %,$(LINT)/%.flake8,$(filter %.py,$(LINTED)) $(call scripts_for,python)) \
	$(patsubst %,$(LINT)/%.tidy,$(filter %.c,$(C_FILES)))

TIDY_FLAGS = $(OUR_CPPFLAGS) -std=gnu11
$(LINT)/bpf/%: TIDY_FLAGS = $(BPF_FLAGS)
$(LINT)/tests/programs/%: TIDY_FLAGS = -D_GNU_SOURCE -std=gnu11 \
	$(filter -m32 -ffreestanding -D% -I%,$(PROGRAM_FLAGS_$(basename $(<F))))

# Without carets, the compiler does not count aloud the warnings hidden in system headers.
$(LINT)/%.tidy: % $(wildcard .clang-tidy */.clang-tidy) | $(GENERATED)
	$(call step,TIDY) $(CLANG_TIDY) --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	@$(CLANG) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $@.d $< && touch $@

$(LINT)/%.format: % .clang-format
	@mkdir -p $(@D) && $(CLANG_FORMAT) --dry-run --Werror $< && touch $@

$(LINT)/%.shellcheck: %
	$(call step,SHELL) shellcheck --external-sources $< && touch $@

$(LINT)/%.flake8: %
	$(call step,FLAKE8) flake8 --max-line-length 100 $< && touch $@

.PHONY: lint lint-files format
lint:
	@$(MAKE) --no-print-directory --keep-going --output-sync \
		$(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) lint-files

lint-files: $(LINT_STAMPS)
	@:

format:
	@$(CLANG_FORMAT) -i $(C_FILES)

-include $(wildcard $(LINT_STAMPS:=.d))
