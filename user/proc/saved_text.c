#include "proc/saved_text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/util.h"

#define SNIFFED_BYTES 512

enum encoding {
	BYTES,
	UTF16_LITTLE,
	UTF16_BIG,
};

/* Mostly ASCII text in UTF-16 has a NUL in every other byte, with or without a byte order mark. */
static enum encoding sniff(const unsigned char *bytes, size_t size)
{
	size_t count = MIN(size, SNIFFED_BYTES), zeros[2] = { 0 };

	for (size_t i = 0; i < count; i++)
		zeros[i % 2] += !bytes[i];
	if (MAX(zeros[0], zeros[1]) <= count / 4)
		return BYTES;
	return zeros[1] > zeros[0] ? UTF16_LITTLE : UTF16_BIG;
}

static char *put_utf8(char *out, uint32_t code)
{
	static const unsigned char leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	*out++ = (char)(leads[more] | code >> 6 * more);
	while (more--)
		*out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
	return out;
}

static uint32_t unit_at(const unsigned char *bytes, enum encoding encoding)
{
	return encoding == UTF16_BIG ? bytes[0] << 8 | bytes[1] : bytes[1] << 8 | bytes[0];
}

static char *decode(const unsigned char *bytes, size_t size)
{
	enum encoding encoding = sniff(bytes, size);
	char *text = must_alloc(size + 1, encoding == BYTES ? 1 : 2), *out = text;

	for (size_t i = 0; encoding == BYTES && i < size; i++)
		if (bytes[i])
			*out++ = (char)bytes[i];
	for (size_t i = 0; encoding != BYTES && i + 2 <= size; i += 2) {
		uint32_t code = unit_at(bytes + i, encoding);
		uint32_t next = i + 4 <= size ? unit_at(bytes + i + 2, encoding) : 0;

		if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
			code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
			i += 2;
		}
		if (code)
			out = put_utf8(out, code);
	}
	return text;
}

static bool skip(const char **text, const char *prefix)
{
	if (**text != *prefix || strncmp(*text, prefix, strlen(prefix)) != 0)
		return false;
	*text += strlen(prefix);
	return true;
}

char *saved_text_clean(const void *bytes, size_t size)
{
	char *text = decode(bytes, size), *out = text;

	for (const char *in = text; *in;) {
		if (skip(&in, "\r\r\n") || skip(&in, "\r\n") || skip(&in, "\r")) {
			*out++ = '\n';
		} else if (skip(&in, "\xc2\xa0")) {
			*out++ = ' ';
		} else if (skip(&in, "\033[")) {
			in += strspn(in, "0123456789;?");
			in += *in >= '@' && *in <= '~';
		} else if (!skip(&in, "\xef\xbb\xbf")) {
			*out++ = *in++;
		}
	}
	*out = '\0';
	return text;
}
