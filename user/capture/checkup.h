/* Examines what this kernel and our privileges allow. Needs no root. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE, /* worth knowing; tracing works */
	VERDICT_FAILED,
};

struct check {
	const char *name;
	enum verdict verdict;
	char *finding;
	const char *cure; /* or NULL */
};

typedef ARRAY(struct check) check_list;

/* Returns whether tracing works. If all else is well, it loads the tracer to be sure. */
bool checkup_run(check_list *checks, bool verbose);
void checkup_free(check_list *checks);
