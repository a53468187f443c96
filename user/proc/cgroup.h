/* What a process's memory cgroup, of version 1 or 2, is charged for. */
#pragma once

#include "model/facts.h"

/* Sets the FACT_CGROUP_ facts. Returns the cgroup's path for the caller to free, or NULL. */
char *cgroup_read_facts(uint32_t pid, struct facts *facts);
