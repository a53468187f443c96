/* Gives each distinct byte string a small number, counted from 1. A zeroed pool is empty. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/table.h"

struct pool_item {
	void *bytes;
	size_t size;
};

struct pool {
	ARRAY(struct pool_item) items;
	struct table by_hash;
};

/* The number of these bytes, which are copied when new. A struct must have no padding. */
uint32_t pool_add(struct pool *pool, const void *bytes, size_t size);
uint32_t pool_add_text(struct pool *pool, const char *text);
/* The pool's copy, with a NUL after it, or NULL for a number never given. `size` may be NULL. */
const void *pool_get(const struct pool *pool, uint32_t id, size_t *size);
/* Also the highest number given. */
uint32_t pool_count(const struct pool *pool);
void pool_free(struct pool *pool);

uint64_t pool_hash(const void *bytes, size_t size);
