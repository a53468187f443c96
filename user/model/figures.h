/* What the kernel says of a range of memory, in bytes. Recordings store the order: append only. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum figure {
	FIGURE_RESIDENT,
	FIGURE_PSS,
	FIGURE_SHARED_CLEAN,
	FIGURE_SHARED_DIRTY,
	FIGURE_PRIVATE_CLEAN,
	FIGURE_PRIVATE_DIRTY,
	FIGURE_ANONYMOUS,
	FIGURE_LAZY,
	FIGURE_HUGE, /* resident in transparent huge pages */
	FIGURE_LOCKED,
	/* These are no part of what is resident. */
	FIGURE_SWAP,
	FIGURE_HUGETLB,
	FIGURE_COUNT,
};

#define FIGURE_BIT(figure) (1U << (figure))

struct figures {
	uint32_t known; /* FIGURE_BIT()s; the other figures are 0 */
	uint64_t bytes[FIGURE_COUNT];
};

static inline bool figures_have(const struct figures *figures, enum figure figure)
{
	return figures->known & FIGURE_BIT(figure);
}

static inline void figures_add(struct figures *sum, const struct figures *part)
{
	sum->known |= part->known;
	for (int figure = 0; figure < FIGURE_COUNT; figure++)
		sum->bytes[figure] += part->bytes[figure];
}
