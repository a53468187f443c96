#include "base/diag.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

void diag_print(const char *format, ...)
{
	char line[2 * PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);

	char *safe = text_escape(line);

	fprintf(stderr, "memfault: %s\n", safe);
	free(safe);
}

const char *diag_reason_(int error, char buffer[DIAG_REASON_MAX])
{
	snprintf(buffer, DIAG_REASON_MAX, "%s", strerror(abs(error)));
	buffer[0] = (char)tolower((unsigned char)buffer[0]);
	return buffer;
}
