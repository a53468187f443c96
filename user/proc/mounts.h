/* Reads /proc/PID/mountinfo. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct mount {
	uint32_t device; /* major << 20 | minor */
	const char *root, *point, *type, *options;
};

struct mounts {
	ARRAY(struct mount) list;
	char *text;
};

/* The list is empty if the file cannot be read. */
void mounts_read(struct mounts *mounts, uint32_t pid);
void mounts_free(struct mounts *mounts);
