#include "base/util.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *must_have(void *memory)
{
	if (memory)
		return memory;
	fputs("memfault: out of memory; raise its memory limit or give it less to look at\n",
	      stderr);
	exit(EXIT_FAILURE);
}

void *must_alloc(size_t count, size_t size)
{
	return must_have(calloc(MAX(count, 1), size));
}

void *must_realloc(void *memory, size_t count, size_t size)
{
	return must_have(reallocarray(memory, MAX(count, 1), size));
}

char *must_strdup(const char *text)
{
	return must_have(strdup(text));
}

char *must_format(const char *format, ...)
{
	char *text;
	va_list args;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	return must_have(length < 0 ? NULL : text);
}

FILE *must_open_memstream(char **text, size_t *size)
{
	return must_have(open_memstream(text, size));
}
