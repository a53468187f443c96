/* The small text files of /proc and /sys. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/util.h"

/* The whole file at a formatted path, for the caller to free; or NULL. */
char *proc_read(const char *format, ...) PRINTF_LIKE(1, 2);
/* Finds the line "KEY 12" or "KEY: 12 kB" in `text`, which may be NULL. kB become bytes. */
bool proc_field(const char *text, const char *key, uint64_t *value);
/* Reads a file that holds one number. */
bool proc_number(const char *folder, const char *name, uint64_t *value);
