#include "base/util.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *must(void *memory)
{
	if (memory)
		return memory;
	fputs("memfault: out of memory; raise its memory limit or give it less to look at\n",
	      stderr);
	exit(EXIT_FAILURE);
}

void *must_alloc(size_t count, size_t size)
{
	return must(calloc(MAX(count, 1), size));
}

void *must_realloc(void *memory, size_t count, size_t size)
{
	return must(reallocarray(memory, MAX(count, 1), size));
}

char *must_strdup(const char *text)
{
	return must(strdup(text));
}

char *must_format(const char *format, ...)
{
	char *text;
	va_list args;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	return must(length < 0 ? NULL : text);
}

FILE *must_open_memstream(char **text, size_t *size)
{
	return must(open_memstream(text, size));
}
