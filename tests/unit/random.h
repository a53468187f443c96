/* Seeded random numbers, the same on every machine. */
#pragma once

#include <stdint.h>

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*seed >> 16) % limit;
}
