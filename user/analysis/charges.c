#include "analysis/charges.h"

#include "base/util.h"

#define BLOCK_PAGES 256

struct block {
	uint32_t used;
	uint32_t cells[BLOCK_PAGES]; /* each + 1 */
};

void charges_add(struct charges *charges, uint64_t first, uint64_t end, uint32_t cell)
{
	while (first < end) {
		struct table_entry *entry = table_insert(&charges->blocks, first / BLOCK_PAGES);
		uint64_t stop = MIN(end, (entry->key + 1) * BLOCK_PAGES);

		if (!entry->pointer)
			entry->pointer = must_alloc(1, sizeof(struct block));

		struct block *block = entry->pointer;

		block->used += (uint32_t)(stop - first);
		for (; first < stop; first++)
			block->cells[first % BLOCK_PAGES] = cell + 1;
	}
}

static void clear(struct block *block, size_t at, size_t end, charge_listener *listener,
		  void *context)
{
	while (at < end) {
		uint32_t cell = block->cells[at], pages = 0;

		for (; at < end && block->cells[at] == cell; at++, pages++)
			block->cells[at] = 0;
		if (cell) {
			block->used -= pages;
			listener(context, cell - 1, pages);
		}
	}
}

void charges_remove(struct charges *charges, uint64_t first, uint64_t end,
		    charge_listener *listener, void *context)
{
	for (uint64_t index = first / BLOCK_PAGES; index * BLOCK_PAGES < end; index++) {
		struct block *block = table_pointer(&charges->blocks, index);
		uint64_t base = index * BLOCK_PAGES;

		if (!block)
			continue;
		clear(block, MAX(first, base) - base, MIN(end - base, BLOCK_PAGES), listener,
		      context);
		if (!block->used) {
			free(block);
			table_remove(&charges->blocks, index);
		}
	}
}

void charges_free(struct charges *charges, charge_listener *listener, void *context)
{
	table_for_each(entry, &charges->blocks) {
		if (listener)
			clear(entry->pointer, 0, BLOCK_PAGES, listener, context);
		free(entry->pointer);
	}
	table_free(&charges->blocks);
}
