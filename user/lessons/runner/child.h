/* The traced side of a lesson: memfault, run afresh so that its address space is plain. */
#pragma once

#include "lessons/lesson.h"

/* The runner starts `memfault demo CHILD_FLAG NAME`. */
#define CHILD_FLAG "--lesson-process"

/* Returns the exit status. */
int child_run(const struct lesson *lesson);
