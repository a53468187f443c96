#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <wchar.h>

#include "base/util.h"

/* The length of the well-formed UTF-8 sequence at `bytes`, or 0. */
static size_t decode(const unsigned char *bytes, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;

	size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);

	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

static bool is_printable(uint32_t code)
{
	bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
	bool reorders = code == 0x061c || code == 0x200e || code == 0x200f ||
			(code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

	return !control && !reorders && code != 0xfffe && code != 0xffff;
}

int text_next(const char **text, char unit[TEXT_UNIT_MAX])
{
	uint32_t code;
	size_t length = decode((const unsigned char *)*text, &code);

	if (!length || !is_printable(code))
		return snprintf(unit, TEXT_UNIT_MAX, "\\x%02x", (unsigned char)*(*text)++);
	memcpy(unit, *text, length);
	unit[length] = '\0';
	*text += length;

	int width = length == 1 ? 1 : wcwidth((wchar_t)code);

	return width < 0 ? 1 : width;
}

void text_write(FILE *out, const char *text)
{
	char unit[TEXT_UNIT_MAX];

	while (*text) {
		text_next(&text, unit);
		fputs(unit, out);
	}
}

char *text_escape(const char *text)
{
	char *safe = must_alloc(strlen(text) + 1, TEXT_UNIT_MAX);

	for (char *end = safe; *text; end += strlen(end))
		text_next(&text, end);
	return safe;
}

int text_width(const char *text)
{
	char unit[TEXT_UNIT_MAX];
	int width = 0;

	while (*text)
		width += text_next(&text, unit);
	return width;
}

void text_write_column(FILE *out, const char *text, int width)
{
	static const char gap[] = "..";
	int whole = text_width(text), kept = MAX(width - (int)strlen(gap), 0);
	int head = whole > width ? kept / 2 : whole, tail = whole - (kept - head);
	int column = 0, written = 0;
	bool cut = false;
	char unit[TEXT_UNIT_MAX];

	while (*text) {
		int columns = text_next(&text, unit);

		if (column + columns <= head || column >= tail) {
			fputs(unit, out);
			written += columns;
		} else if (!cut) {
			written += fprintf(out, "%.*s", MAX(width, 0), gap);
			cut = true;
		}
		column += columns;
	}
	fprintf(out, "%*s", MAX(width - written, 0), "");
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}
