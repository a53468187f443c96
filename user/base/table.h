/* A hash table from any 64-bit key to a number or a pointer. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table_entry {
	uint64_t key;
	union {
		uint64_t number;
		void *pointer;
	};
	bool used;
};

struct table {
	struct table_entry *entries;
	size_t count, capacity;
};

/* Entries stay where they are until the next insertion or removal. */
struct table_entry *table_find(const struct table *table, uint64_t key);
/* Finds the key's entry, or adds one whose value is zero. */
struct table_entry *table_insert(struct table *table, uint64_t key)
	__attribute__((returns_nonnull));
/* The key's pointer, or NULL. */
void *table_pointer(const struct table *table, uint64_t key);
void table_remove(struct table *table, uint64_t key);
void table_free(struct table *table);

/* The entry after `previous` (NULL: the first), in no useful order. */
struct table_entry *table_next(const struct table *table, const struct table_entry *previous);

#define table_for_each(entry, table)                                        \
	for (struct table_entry * (entry) = table_next(table, NULL); entry; \
	     (entry) = table_next(table, entry))
