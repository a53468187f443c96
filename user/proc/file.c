#include "proc/file.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

char *proc_read(const char *format, ...)
{
	char path[PATH_MAX], *text = NULL;
	size_t capacity = 0;
	va_list args;

	va_start(args, format);
	int length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);

	FILE *file = length < PATH_MAX ? fopen(path, "re") : NULL;

	if (!file)
		return NULL;
	if (getdelim(&text, &capacity, '\0', file) < 0) {
		free(text);
		text = NULL;
	}
	fclose(file);
	return text;
}

static bool parse_value(const char *text, uint64_t *value)
{
	char *end;

	*value = strtoull(text, &end, 10);
	if (!strncmp(end, " kB", strlen(" kB")))
		*value *= KIB;
	return end > text;
}

bool proc_field(const char *text, const char *key, uint64_t *value)
{
	size_t length = strlen(key);

	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (!strncmp(line, key, length) && (line[length] == ':' || line[length] == ' '))
			return parse_value(line + length + 1, value);
	}
	return false;
}

bool proc_number(const char *folder, const char *name, uint64_t *value)
{
	char *text = proc_read("%s/%s", folder, name);
	bool found = text && parse_value(text, value);

	free(text);
	return found;
}
