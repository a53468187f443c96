#include "base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/util.h"

#define DIGITS "0123456789"

struct suffix {
	const char *text;
	uint64_t scale;
};

static void format_bytes(uint64_t bytes, char *buffer, size_t size)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 1023.5; unit++)
		value /= 1024;

	int decimals = unit > 0 && value < 99.95 && (unit > 1 || bytes % KIB);

	snprintf(buffer, size, "%.*f %s", decimals, value, names[unit]);
}

const char *units_bytes_(uint64_t bytes, char buffer[UNITS_MAX])
{
	format_bytes(bytes, buffer, UNITS_MAX);
	return buffer;
}

const char *units_change_(int64_t bytes, char buffer[UNITS_MAX])
{
	buffer[0] = bytes < 0 ? '-' : '+';
	format_bytes(bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes, buffer + 1, UNITS_MAX - 1);
	return bytes ? buffer : buffer + 1;
}

const char *units_count_(uint64_t count, char buffer[UNITS_MAX])
{
	char *at = buffer + UNITS_MAX - 1;

	*at = '\0';
	for (int digits = 0; count || !digits; digits++, count /= 10) {
		if (digits && digits % 3 == 0)
			*--at = ',';
		*--at = DIGITS[count % 10];
	}
	return at;
}

const char *units_duration_(uint64_t ns, char buffer[UNITS_MAX])
{
	static const char *const names[] = { "ns", "us", "ms", "s" };
	double value = (double)ns;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < ARRAY_SIZE(names); unit++)
		value /= 1000;
	snprintf(buffer, UNITS_MAX, "%.*f %s", unit > 0 && value < 9.95, value, names[unit]);
	return buffer;
}

const char *units_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static int parse_scaled(const char *text, const struct suffix *suffixes, uint64_t *result)
{
	size_t length = strspn(text, DIGITS ".");
	char *end;
	long double value = strtold(text, &end);

	if (!length || end != text + length)
		return -EINVAL;
	end += *end == ' ';
	for (const struct suffix *suffix = suffixes; suffix->text; suffix++) {
		if (strcasecmp(end, suffix->text) != 0 || value * suffix->scale >= INT64_MAX)
			continue;
		*result = (uint64_t)(value * suffix->scale + 0.5L);
		return 0;
	}
	return -EINVAL;
}

int units_parse_duration(const char *text, uint64_t *ns)
{
	static const struct suffix suffixes[] = {
		{ "", NS_PER_S },
		{ "ns", 1 },
		{ "us", 1000 },
		{ "ms", NS_PER_MS },
		{ "s", NS_PER_S },
		{ "m", 60 * NS_PER_S },
		{ "min", 60 * NS_PER_S },
		{ "h", 3600 * NS_PER_S },
		{ NULL, 0 },
	};

	return parse_scaled(text, suffixes, ns);
}

int units_parse_bytes(const char *text, uint64_t *bytes)
{
	static const struct suffix suffixes[] = {
		{ "", 1 },	     { "B", 1 },	   { "K", KIB },   { "KB", KIB },
		{ "KiB", KIB },	     { "M", MIB },	   { "MB", MIB },  { "MiB", MIB },
		{ "G", GIB },	     { "GB", GIB },	   { "GiB", GIB }, { "T", KIB * GIB },
		{ "TB", KIB * GIB }, { "TiB", KIB * GIB }, { NULL, 0 },
	};

	return parse_scaled(text, suffixes, bytes);
}

static int parse_digits(const char *text, const char *digits, int base, uint64_t *result)
{
	if (!*text || text[strspn(text, digits)])
		return -EINVAL;
	errno = 0;
	*result = strtoull(text, NULL, base);
	return errno ? -EINVAL : 0;
}

int units_parse_address(const char *text, uint64_t *address)
{
	if (!strncasecmp(text, "0x", 2))
		text += 2;
	return parse_digits(text, DIGITS "abcdefABCDEF", 16, address);
}

int units_parse_count(const char *text, uint64_t *count)
{
	return parse_digits(text, DIGITS, 10, count);
}
