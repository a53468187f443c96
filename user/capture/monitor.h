/*
 * The aggregating capture: the kernel sums up each process's faults, and the monitor sends the sums
 * to a model as EVENT_ACTIVITY. Functions that fail have already said why, and return -errno.
 */
#pragma once

#include <stddef.h>

#include "model/model.h"

#define MONITOR_ROWS_MAX 262144

/* With neither `all` nor `cgroup`, it follows the pids given to monitor_start(). */
struct monitor_options {
	bool all;
	const char *cgroup;
	uint64_t interval_ns; /* 0: a second */
	uint64_t rows;	      /* how many processes can be active in a second; 0: the default */
	bool perf_faults;     /* see faults begin through perf even where tracepoints exist */
	bool verbose;
};

struct monitor;

/* Loads and attaches the programs, and sends EVENT_START. */
int monitor_new(struct monitor **result, const struct monitor_options *options,
		struct model *model);
void monitor_free(struct monitor *monitor);

/* Finds the processes that are running already. `launched` is a held child, or 0. */
int monitor_start(struct monitor *monitor, const uint32_t *pids, size_t count, uint32_t launched);

/* How long until monitor_poll() has something to do. */
int monitor_timeout_ms(const struct monitor *monitor);
/* Passes on the sums and ends the interval, if either is due. Needs no privilege. */
int monitor_poll(struct monitor *monitor);
/* Passes on the sums and ends the interval now. */
void monitor_settle(struct monitor *monitor);
/* Whether the pids that it was given have all exited, and if asked their children too. */
bool monitor_is_done(const struct monitor *monitor, bool children_too);
