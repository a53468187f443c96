/*
 * Keeps the labels of traced processes up to date. It surveys a process when a page is about to be
 * counted under a label that may be stale, and takes at most a thirty-second of the time for that.
 */
#pragma once

#include "model/model.h"

struct labeller;

/* The model must have had no event yet, and must get none after labeller_free(). */
struct labeller *labeller_new(struct model *model);
void labeller_free(struct labeller *labeller);

/* Surveys every process that is still there, whatever it costs: call it before reporting. */
void labeller_settle(struct labeller *labeller);
