/* All that a binary says about unwinding, and what we know of the code that it leaves out. */
#pragma once

#include <libelf.h>
#include <stdint.h>

#include "symbols/symtab.h"
#include "unwind.h"

struct unwind_table;

/* Reads what it needs at once. `elf` and `symtab` must outlive it. */
struct unwind_table *unwind_table_new(Elf *elf, uint64_t file_size, const struct symtab *symtab);
void unwind_table_free(struct unwind_table *table);

struct unwind_rule unwind_table_rule(const struct unwind_table *table, uint64_t address);
