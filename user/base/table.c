#include "base/table.h"

#include "base/util.h"

static size_t home_of(const struct table *table, uint64_t key)
{
	uint64_t mixed = (key ^ key >> 32) * 0x9e3779b97f4a7c15ULL;

	return (mixed ^ mixed >> 32) & (table->capacity - 1);
}

/* The key's entry, or the free one where it belongs. */
static struct table_entry *probe(const struct table *table, uint64_t key)
{
	size_t at = home_of(table, key);

	while (table->entries[at].used && table->entries[at].key != key)
		at = (at + 1) & (table->capacity - 1);
	return &table->entries[at];
}

static void grow(struct table *table)
{
	struct table old = *table;

	table->capacity = MAX(16, old.capacity * 2);
	table->entries = must_alloc(table->capacity, sizeof(*table->entries));
	table_for_each(entry, &old)
		*probe(table, entry->key) = *entry;
	free(old.entries);
}

struct table_entry *table_find(const struct table *table, uint64_t key)
{
	struct table_entry *entry = table->count ? probe(table, key) : NULL;

	return entry && entry->used ? entry : NULL;
}

struct table_entry *table_insert(struct table *table, uint64_t key)
{
	if (table->count * 4 >= table->capacity * 3)
		grow(table);

	struct table_entry *entry = probe(table, key);

	if (!entry->used) {
		*entry = (struct table_entry){ .key = key, .used = true };
		table->count++;
	}
	return entry;
}

void *table_pointer(const struct table *table, uint64_t key)
{
	const struct table_entry *entry = table_find(table, key);

	return entry ? entry->pointer : NULL;
}

void table_remove(struct table *table, uint64_t key)
{
	const struct table_entry *entry = table_find(table, key);

	if (!entry)
		return;

	size_t mask = table->capacity - 1, hole = (size_t)(entry - table->entries);

	/* Pull back each follower that a probe could no longer reach across the hole. */
	for (size_t at = (hole + 1) & mask; table->entries[at].used; at = (at + 1) & mask) {
		size_t displaced = (at - home_of(table, table->entries[at].key)) & mask;

		if (displaced >= ((at - hole) & mask)) {
			table->entries[hole] = table->entries[at];
			hole = at;
		}
	}
	table->entries[hole].used = false;
	table->count--;
}

struct table_entry *table_next(const struct table *table, const struct table_entry *previous)
{
	size_t at = previous ? (size_t)(previous - table->entries) + 1 : 0;

	for (; at < table->capacity; at++)
		if (table->entries[at].used)
			return &table->entries[at];
	return NULL;
}

void table_free(struct table *table)
{
	free(table->entries);
	*table = (struct table){ 0 };
}
