/* A file for node_exporter's textfile collector, which must never be seen half written. */
#pragma once

#include <stddef.h>

/* Writes a new file beside the path, and renames it. Says nothing; returns 0 or -errno. */
int textfile_replace(const char *path, const char *text, size_t size);
