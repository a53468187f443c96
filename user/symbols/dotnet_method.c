#include "symbols/dotnet_method.h"

#include <stdio.h>
#include <string.h>

const char *dotnet_method_shorten(const char *name, char buffer[JIT_NAME_MAX])
{
	const char *colons = name ? strstr(name, "::") : NULL;
	const char *end = colons ? strchr(colons, '(') : NULL, *start = NULL;

	if (!end || name[strlen(name) - 1] != ']')
		return name;
	/* The class follows its assembly. The return type before them may have brackets too. */
	for (const char *at = name; (at = strstr(at, "] ")) && at < colons; at++)
		start = at + strlen("] ");
	if (!start)
		return name;
	snprintf(buffer, JIT_NAME_MAX, "%.*s", (int)(end - start), start);
	return buffer;
}
