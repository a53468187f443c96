/* Asks every runtime about one process of a model, and tells the model what has changed. */
#pragma once

#include "model/model.h"
#include "proc/status.h"

struct survey {
	bool live;    /* the process can be looked at, by its pid */
	bool tracing; /* it will be surveyed again: be quick, and omit what goes stale */
	const task_list *threads; /* NULL: those that the model knows */
	struct table *notes;	  /* what was learned of files; kept for later surveys, or NULL */
	uint64_t time_ns;

	/* What was found: see struct target. */
	bool denied, moving, unsure;
};

void survey_run(struct survey *survey, struct model *model, const struct process *process);
