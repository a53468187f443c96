/* Sizes, counts and durations, as people write and read them. */
#pragma once

#include <stdint.h>

#define UNITS_MAX 32

/* These yield a string that lives to the end of the enclosing block. */
/* "0 B", "4 KiB", "8.0 MiB" */
#define units_bytes(bytes) units_bytes_(bytes, (char[UNITS_MAX]){ 0 })
/* "+4 KiB", "-8.0 MiB", "0 B" */
#define units_change(bytes) units_change_(bytes, (char[UNITS_MAX]){ 0 })
/* "262,144" */
#define units_count(count) units_count_(count, (char[UNITS_MAX]){ 0 })
/* "850 ns", "12 us", "3.4 ms", "1.2 s" */
#define units_duration(ns) units_duration_(ns, (char[UNITS_MAX]){ 0 })

const char *units_bytes_(uint64_t bytes, char buffer[UNITS_MAX]);
const char *units_change_(int64_t bytes, char buffer[UNITS_MAX]);
const char *units_count_(uint64_t count, char buffer[UNITS_MAX]);
const char *units_duration_(uint64_t ns, char buffer[UNITS_MAX]);

/* "" for one, else "s". */
const char *units_plural(uint64_t count);

/* These return 0 or -EINVAL. */
/* "10" (seconds), "1.5s", "500ms", "2m", "1h" */
int units_parse_duration(const char *text, uint64_t *ns);
/* "4096", "64K", "1.5GiB", "200MB": all powers of 1024 */
int units_parse_bytes(const char *text, uint64_t *bytes);
/* Hexadecimal, with or without "0x" */
int units_parse_address(const char *text, uint64_t *address);
/* Decimal digits only */
int units_parse_count(const char *text, uint64_t *count);
