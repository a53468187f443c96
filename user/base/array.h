/* A growable array of any type. A zeroed one is empty; growing it moves its items. */
#pragma once

#include <string.h>

#include "base/util.h"

#define ARRAY(type)                     \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

/* Makes the array at least `wanted` items long; the new items are zero. */
#define array_extend(array, wanted)                                                          \
	((array)->items = array_extend_((array)->items, &(array)->count, &(array)->capacity, \
					(wanted), sizeof(__typeof__(*(array)->items))))

/* Appends a zeroed item and yields its address. */
#define array_push(array) \
	(array_extend(array, (array)->count + 1), &(array)->items[(array)->count - 1])

#define array_for_each(item, array)                                \
	for (__typeof__ (&*(array)->items)(item) = (array)->items; \
	     (item) && (item) < (array)->items + (array)->count; (item)++)

#define array_sort(array, compare)                                            \
	((array)->count ? qsort((array)->items, (array)->count,               \
				sizeof(__typeof__(*(array)->items)), compare) \
			: (void)0)

#define array_free(array) (free((array)->items), (void)memset((array), 0, sizeof(*(array))))

static inline void *array_extend_(void *items, size_t *count, size_t *capacity, size_t wanted,
				  size_t size)
{
	if (items && wanted <= *count)
		return items;
	if (!items || wanted > *capacity) {
		*capacity = MAX(MAX(wanted, 8), *capacity * 2);
		items = must_realloc(items, *capacity, size);
	}
	memset((char *)items + *count * size, 0, (wanted - *count) * size);
	*count = wanted;
	return items;
}
