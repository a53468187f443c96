#include "analysis/charges.h"

#include "base/util.h"

#define BLOCK_PAGES 256

/* Neighbouring pages mostly share a cell. Then a bit for each is enough, and stays in the cache. */
struct block {
	uint32_t used;
	uint32_t cell;	 /* of every page, while `cells` is NULL */
	uint32_t *cells; /* of each */
	uint64_t charged[BLOCK_PAGES / 64];
};

static void free_block(struct block *block)
{
	free(block->cells);
	free(block);
}

static bool is_charged(const struct block *block, size_t at)
{
	return block->charged[at / 64] >> at % 64 & 1;
}

static uint32_t cell_at(const struct block *block, size_t at)
{
	return block->cells ? block->cells[at] : block->cell;
}

static void fill(struct block *block, size_t at, size_t end, uint32_t cell)
{
	if (!block->used)
		block->cell = cell;
	if (!block->cells && cell != block->cell) {
		block->cells = must_alloc(BLOCK_PAGES, sizeof(*block->cells));
		for (size_t i = 0; i < BLOCK_PAGES; i++)
			block->cells[i] = block->cell;
	}
	block->used += (uint32_t)(end - at);
	for (; at < end; at++) {
		block->charged[at / 64] |= 1ULL << at % 64;
		if (block->cells)
			block->cells[at] = cell;
	}
}

void charges_add(struct charges *charges, uint64_t first, uint64_t end, uint32_t cell)
{
	for (uint64_t index = first / BLOCK_PAGES; index * BLOCK_PAGES < end; index++) {
		struct table_entry *entry = table_insert(&charges->blocks, index);
		uint64_t base = index * BLOCK_PAGES;

		if (!entry->pointer)
			entry->pointer = must_alloc(1, sizeof(struct block));
		fill(entry->pointer, MAX(first, base) - base, MIN(end - base, BLOCK_PAGES), cell);
	}
}

static void clear(struct block *block, size_t at, size_t end, charge_listener *listener,
		  void *context)
{
	while (at < end) {
		uint32_t cell = cell_at(block, at), pages = 0;

		for (; at < end && cell_at(block, at) == cell; at++) {
			pages += is_charged(block, at);
			block->charged[at / 64] &= ~(1ULL << at % 64);
		}
		block->used -= pages;
		if (pages)
			listener(context, cell, pages);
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
			free_block(block);
			table_remove(&charges->blocks, index);
		}
	}
}

void charges_free(struct charges *charges, charge_listener *listener, void *context)
{
	table_for_each(entry, &charges->blocks) {
		if (listener)
			clear(entry->pointer, 0, BLOCK_PAGES, listener, context);
		free_block(entry->pointer);
	}
	table_free(&charges->blocks);
}
