/* What /proc and the cgroup say of a whole process. Recordings store the order: append only. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In bytes, unless a comment says otherwise. */
enum fact {
	FACT_START_TICKS, /* when it began, since boot: with the pid, it tells processes apart */
	FACT_PEAK,	  /* the kernel's high-water mark of RSS */
	FACT_PAGE_TABLES,
	FACT_MAX_MAP_COUNT,  /* a count */
	FACT_CGROUP_VERSION, /* 1 or 2 */
	FACT_CGROUP_CHARGE,
	FACT_CGROUP_LIMIT, /* the lowest on the way to the root; unknown if there is none */
	FACT_CGROUP_ANONYMOUS,
	FACT_CGROUP_CACHE, /* shared memory included */
	FACT_CGROUP_SHMEM,
	FACT_CGROUP_MAPPED, /* of the cache */
	FACT_CGROUP_DIRTY,
	FACT_CGROUP_KERNEL,
	FACT_CGROUP_SWAP,
	FACT_COUNT,
};

struct facts {
	uint32_t known; /* a bit for each fact; the others are 0 */
	uint64_t values[FACT_COUNT];
	const char *cgroup; /* its path, or NULL */
};

static inline bool facts_have(const struct facts *facts, enum fact fact)
{
	return facts->known & 1U << fact;
}

static inline void facts_set(struct facts *facts, enum fact fact, uint64_t value)
{
	facts->known |= 1U << fact;
	facts->values[fact] = value;
}
