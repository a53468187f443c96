/* The same tracer for kernels up to 6.1. Its settings lie alike, so the two share a skeleton. */
#define FOR_OLD_KERNELS

#include "tracer.bpf.c" // NOLINT(bugprone-suspicious-include)
