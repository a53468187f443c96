/* The figures of a report. docs/reports.md defines them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum measure {
	MEASURE_RESIDENT, /* = survived + new */
	MEASURE_PEAK,
	MEASURE_TOUCHED,
	MEASURE_CHURN,
	MEASURE_COPIED,
	MEASURE_LAZY,
	MEASURE_HUGE,
	MEASURE_SURVIVED,
	MEASURE_NEW,
	MEASURE_TRANSIENT,
	MEASURE_RELEASED,
	MEASURE_FREED, /* = transient + released */
	MEASURE_FAULTS,
	MEASURE_HUGE_FAULTS,
	MEASURE_MAJOR_FAULTS,
	MEASURE_WAIT,
	MEASURE_COUNT,
};

#define MEASURE_BIT(measure) (1U << (measure))

enum unit {
	UNIT_BYTES,
	UNIT_COUNT,
	UNIT_NANOSECONDS,
};

struct measure_info {
	const char *name;    /* for --figure, and in pprof */
	const char *field;   /* in JSON */
	const char *heading; /* of its column */
	enum unit unit;
};

const struct measure_info *measure_info(enum measure measure);
bool measure_find(const char *name, enum measure *measure);

struct measures {
	uint64_t of[MEASURE_COUNT];
	/* The file offsets between which the major faults lay; `end` is 0 without any. */
	uint64_t major_start, major_end;
};

void measures_add(struct measures *sum, const struct measures *part);
/* Widens the range of major faults to include this one. */
void measures_add_major_range(struct measures *measures, uint64_t start, uint64_t end);
