/* What the kernel has, going by its type information and never by its version. Needs no root. */
#pragma once

#include <stdbool.h>

struct features {
	bool fault_tracepoints;
	bool old;   /* before 6.1, or taken for that because MEMFAULT_OLD_KERNEL is set */
	bool casts; /* bpf_rdonly_cast() */
	const char
		*missing; /* the first thing that the tracer needs and the kernel lacks, or NULL */
};

/* Returns -errno, quietly, if the kernel's BTF cannot be read. */
int features_detect(struct features *features);
