# Each tests/unit/NAME_test.c is a cmocka program, built with the product's code under ASan and
# UBSan. `make test-unit` runs them all; `make test-unit UNITS=ledger` runs one.

SANITIZED := $(BUILD)/sanitized
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNITS ?= $(patsubst tests/unit/%_test.c,%,$(wildcard tests/unit/*_test.c))
UNIT_PROGRAMS := $(UNITS:%=$(SANITIZED)/tests/unit/%_test)
UNIT_SUPPORT := $(patsubst %.c,$(SANITIZED)/%.o,$(filter-out %_test.c,$(wildcard tests/unit/*.c)))
SANITIZED_OBJECTS := $(patsubst %.c,$(SANITIZED)/%.o,$(filter-out user/cli/main.c,$(SOURCES)))

$(SANITIZED)/%.o: %.c | $(GENERATED)
	$(call step,CC) $(CC) $(OUR_CPPFLAGS) $(OUR_CFLAGS) $(SANITIZE) -c -o $@ $<

$(SANITIZED)/libmemfault.a: $(SANITIZED_OBJECTS) $(UNIT_SUPPORT)
	$(call step,AR) rm -f $@ && $(AR) qcs $@ $^

$(SANITIZED)/tests/unit/%_test: $(SANITIZED)/tests/unit/%_test.o $(SANITIZED)/libmemfault.a
	$(call step,LINK) $(CC) $(SANITIZE) -o $@ $^ $(LIBS) -lcmocka

.PHONY: test-unit
test-unit: $(UNIT_PROGRAMS)
	@failed=0; for unit in $^; do $$unit || failed=1; done; exit $$failed

-include $(SANITIZED_OBJECTS:.o=.d) $(UNIT_SUPPORT:.o=.d) $(UNIT_PROGRAMS:=.d)
