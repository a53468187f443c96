/* The current thread's call path. */
#pragma once

#include "ring.h"

static __always_inline __u64 stack_token(struct task_struct *task, struct space *space,
					 enum lane lane)
{
	return 0;
}
