/*
 * The interface to what is known of allocators and language runtimes. A file known/NAME.c defines
 * `const struct runtime NAME_runtime`, and the build finds it.
 */
#pragma once

#include "runtimes/target.h"

/* A later one labels over an earlier one. */
enum rank {
	RANK_PROGRAM,
	RANK_THREADS,
	RANK_ALLOCATOR,
	RANK_LANGUAGE,
	RANK_COUNT,
};

struct runtime {
	enum rank rank;
	/*
	 * Optional: labels an area by its name and flags alone, or returns false. A trace calls it
	 * for each new area, so that the label is there before the first fault.
	 */
	bool (*recognize)(const struct target_area *area, struct label *label);
	/* Labels what it can of any process, with target_label(). Most often that is nothing. */
	void (*survey)(struct target *target);
};

/* These ask every runtime. */
bool runtimes_recognize(const struct target_area *area, struct label *label);
void runtimes_survey(struct target *target);
