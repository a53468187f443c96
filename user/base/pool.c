#include "base/pool.h"

uint64_t pool_hash(const void *bytes, size_t size)
{
	uint64_t hash = size;

	for (size_t at = 0; at < size; at += sizeof(hash)) {
		uint64_t word = 0;

		memcpy(&word, (const char *)bytes + at, MIN(sizeof(word), size - at));
		hash = (hash ^ word) * 0xff51afd7ed558ccdULL;
		hash ^= hash >> 29;
	}
	return hash;
}

uint32_t pool_add(struct pool *pool, const void *bytes, size_t size)
{
	struct table_entry *entry;

	/* Two strings with one hash take consecutive keys. */
	for (uint64_t key = pool_hash(bytes, size);; key++) {
		entry = table_insert(&pool->by_hash, key);
		if (!entry->number)
			break;

		const struct pool_item *known = &pool->items.items[entry->number - 1];

		if (known->size == size && (!size || !memcmp(known->bytes, bytes, size)))
			return (uint32_t)entry->number;
	}

	struct pool_item *item = array_push(&pool->items);

	item->bytes = must_alloc(size + 1, 1);
	item->size = size;
	if (size)
		memcpy(item->bytes, bytes, size);
	entry->number = pool->items.count;
	return pool_count(pool);
}

uint32_t pool_add_text(struct pool *pool, const char *text)
{
	return pool_add(pool, text, strlen(text));
}

const void *pool_get(const struct pool *pool, uint32_t id, size_t *size)
{
	const struct pool_item *item =
		id && id <= pool->items.count ? &pool->items.items[id - 1] : NULL;

	if (size)
		*size = item ? item->size : 0;
	return item ? item->bytes : NULL;
}

uint32_t pool_count(const struct pool *pool)
{
	return (uint32_t)pool->items.count;
}

void pool_free(struct pool *pool)
{
	array_for_each(item, &pool->items)
		free(item->bytes);
	array_free(&pool->items);
	table_free(&pool->by_hash);
}
