/* Turns DWARF call frame information into the compact rules that a stack walk applies. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#include "unwind.h"

/* False if the table, which may be NULL, does not cover the address. */
bool cfi_find_rule(Dwarf_CFI *table, uint64_t address, struct unwind_rule *rule);

/* For code that keeps a chain of frame pointers. */
struct unwind_rule cfi_frame_pointer_rule(void);
/* For a function that has not touched the stack since it was called. */
struct unwind_rule cfi_entry_rule(void);
/* For a function whose frame holds only what it needs to make a call, as _init's does. */
struct unwind_rule cfi_least_frame_rule(void);
