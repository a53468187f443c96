/* Undoes what editors, shells, terminals and web pages do to text on its way into a file. */
#pragma once

#include <stddef.h>

/*
 * The text as UTF-8 with "\n" line ends, without byte order marks, colour sequences or NULs, and
 * with plain spaces for non-breaking ones. The caller frees it.
 */
char *saved_text_clean(const void *bytes, size_t size);
