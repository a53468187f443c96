# The program that the tests and the benchmark of `record` and `report` trace.

# As distributions build: no frame pointers. Equal functions must keep their own names.
PROGRAM_FLAGS_owners := -O2 -fomit-frame-pointer $(if $(findstring clang,$(CC)),,-fno-ipa-icf)

bench: $(BUILD)/tests/programs/owners
