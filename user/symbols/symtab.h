/* The functions that a binary's symbol tables name, by address. A zeroed table is empty. */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct symbol {
	uint64_t start;
	uint32_t size, name;
};

struct symtab {
	ARRAY(struct symbol) symbols;
	ARRAY(char) names;
};

/* Adds the file's .symtab, or else its .dynsym and MiniDebugInfo. Keeps nothing of `elf`. */
void symtab_add(struct symtab *symtab, Elf *elf);
/* The function that contains the address, never merely the nearest. Mangled; NULL if none. */
const char *symtab_find(const struct symtab *symtab, uint64_t address);
void symtab_free(struct symtab *symtab);
