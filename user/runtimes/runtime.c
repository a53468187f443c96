#include "runtimes/runtime.h"

/* The build defines EACH_RUNTIME from the files in known/. */
#define DECLARE_RUNTIME(name) extern const struct runtime name##_runtime;
#define LIST_RUNTIME(name) &name##_runtime,

EACH_RUNTIME(DECLARE_RUNTIME)

static const struct runtime *const runtimes[] = { EACH_RUNTIME(LIST_RUNTIME) NULL };

bool runtimes_recognize(const struct target_area *area, struct label *label)
{
	for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
		if ((*runtime)->recognize && (*runtime)->recognize(area, label))
			return true;
	return false;
}

static void survey(struct target *target, const struct runtime *runtime)
{
	struct label label;

	target->reads_left = TARGET_READS;
	array_for_each(area, &target->areas)
		if (runtime->recognize && runtime->recognize(area, &label))
			target_label(target, area->start, area->end, label);
	runtime->survey(target);
}

void runtimes_survey(struct target *target)
{
	for (enum rank rank = 0; rank < RANK_COUNT; rank++)
		for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
			if ((*runtime)->rank == rank)
				survey(target, *runtime);
}
