/*
 * The one sanitizer for untrusted bytes. Printable UTF-8 passes; a control character, a
 * direction override or an invalid byte becomes \xNN. Every format's escaper starts from it.
 */
#pragma once

#include <stddef.h>
#include <stdio.h>

#define TEXT_UNIT_MAX 5

/*
 * Puts the safe form of the first character of the non-empty `*text` in `unit`, as a string, and
 * steps past it. Returns the terminal columns that the unit takes.
 */
int text_next(const char **text, char unit[TEXT_UNIT_MAX]);

void text_write(FILE *out, const char *text);
/* The safe form, for the caller to free. */
char *text_escape(const char *text);
int text_width(const char *text);
/* Writes exactly `width` columns: padded on the right, or with its middle cut out. */
void text_write_column(FILE *out, const char *text, int width);
/* What follows the last slash. */
const char *text_basename(const char *path);
