/* Diagnostics: one sanitized line on stderr that names the cause and the next step. */
#pragma once

#include "base/util.h"

void diag_print(const char *format, ...) PRINTF_LIKE(1, 2);

/* Prints the line and yields `error`, so that whoever knows the cause reports it, once. */
#define diag_fail(error, ...) (diag_print(__VA_ARGS__), (error))

/* strerror in the middle of a sentence: "no such process". Takes an errno of either sign. */
#define diag_reason(error) diag_reason_(error, (char[DIAG_REASON_MAX]){ 0 })

#define DIAG_REASON_MAX 64
const char *diag_reason_(int error, char buffer[DIAG_REASON_MAX]);
