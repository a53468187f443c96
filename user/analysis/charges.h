/*
 * Which cell each resident page of a process was charged to. A page's mapping may be renamed, split
 * or reported late, and the page must still leave the cell that it entered. A zeroed one is empty.
 */
#pragma once

#include "base/table.h"

struct charges {
	struct table blocks;
};

/* Told of `pages` that have left a cell. */
typedef void charge_listener(void *context, uint32_t cell, uint64_t pages);

/* These take page numbers. Only pages that are not charged may be added. */
void charges_add(struct charges *charges, uint64_t first, uint64_t end, uint32_t cell);
void charges_remove(struct charges *charges, uint64_t first, uint64_t end,
		    charge_listener *listener, void *context);
/* Removes every page. `listener` may be NULL. */
void charges_free(struct charges *charges, charge_listener *listener, void *context);
