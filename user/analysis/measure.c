#include "analysis/measure.h"

#include <string.h>

#include "base/util.h"

static const struct measure_info infos[MEASURE_COUNT] = {
	[MEASURE_RESIDENT] = { "resident", "resident_bytes", "RESIDENT" },
	[MEASURE_PEAK] = { "peak", "peak_bytes", "AT PEAK" },
	[MEASURE_TOUCHED] = { "touched", "touched_bytes", "TOUCHED" },
	[MEASURE_CHURN] = { "churn", "churn_bytes", "CHURN" },
	[MEASURE_COPIED] = { "copied", "copied_bytes", "COPIED" },
	[MEASURE_LAZY] = { "lazy", "lazy_bytes", "LAZY" },
	[MEASURE_HUGE] = { "huge", "huge_bytes", "HUGE" },
	[MEASURE_SURVIVED] = { "survived", "survived_bytes", "SURVIVED" },
	[MEASURE_NEW] = { "new", "new_bytes", "NEW" },
	[MEASURE_TRANSIENT] = { "transient", "transient_bytes", "TRANSIENT" },
	[MEASURE_RELEASED] = { "released", "released_bytes", "RELEASED" },
	[MEASURE_FREED] = { "freed", "freed_bytes", "FREED" },
	[MEASURE_FAULTS] = { "faults", "faults", "FAULTS", UNIT_COUNT },
	[MEASURE_HUGE_FAULTS] = { "huge-faults", "huge_faults", "HUGE FLT", UNIT_COUNT },
	[MEASURE_MAJOR_FAULTS] = { "major-faults", "major_faults", "MAJOR", UNIT_COUNT },
	[MEASURE_WAIT] = { "wait", "wait_ns", "WAITED", UNIT_NANOSECONDS },
};

const struct measure_info *measure_info(enum measure measure)
{
	return &infos[measure];
}

bool measure_find(const char *name, enum measure *measure)
{
	for (enum measure each = 0; each < MEASURE_COUNT; each++) {
		if (!strcmp(infos[each].name, name)) {
			*measure = each;
			return true;
		}
	}
	return false;
}

void measures_add_major_range(struct measures *measures, uint64_t start, uint64_t end)
{
	measures->major_start = measures->major_end ? MIN(measures->major_start, start) : start;
	measures->major_end = MAX(measures->major_end, end);
}

void measures_add(struct measures *sum, const struct measures *part)
{
	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
		sum->of[measure] += part->of[measure];
	if (part->major_end)
		measures_add_major_range(sum, part->major_start, part->major_end);
}
