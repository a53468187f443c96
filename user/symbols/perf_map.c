/* perf-PID.map: lines of "START SIZE NAME", the numbers in hexadecimal with or without 0x. */
#include <ctype.h>
#include <string.h>

#include "base/util.h"
#include "symbols/jit_names.h"

/* Reads a number and the blanks after it. Returns where they end, or NULL. */
static const char *parse_field(const char *at, const char *end, uint64_t *value)
{
	if (end - at > 2 && at[0] == '0' && at[1] == 'x')
		at += 2;

	const char *digits = at;

	for (*value = 0; at < end && isxdigit((unsigned char)*at); at++)
		*value = *value << 4 | (uint64_t)(*at <= '9' ? *at - '0' : (*at | ' ') - 'a' + 10);
	if (at == digits || at - digits > 16 || at == end || *at != ' ')
		return NULL;
	while (at < end && *at == ' ')
		at++;
	return at;
}

static void parse_line(struct jit_names *names, const char *at, const char *end)
{
	uint64_t start, size;

	at = parse_field(at, end, &start);
	at = at ? parse_field(at, end, &size) : NULL;
	if (at)
		jit_names_add(names, start, size, at, (size_t)(end - at));
}

void perf_map_parse(struct jit_names *names, struct jit_cursor *cursor, const char *bytes,
		    size_t size)
{
	while (size) {
		size_t span = MIN(size, JIT_PARSE_MIN);
		const char *newline = memchr(bytes, '\n', span);

		if (!newline && span < JIT_PARSE_MIN)
			return; /* the writer is in the middle of this line */
		if (!cursor->in_long_line)
			parse_line(names, bytes, newline ? newline : bytes + span);
		cursor->in_long_line = !newline;
		if (newline)
			span = (size_t)(newline - bytes) + 1;
		cursor->offset += span;
		bytes += span;
		size -= span;
	}
}
