#include "symbols/jit_names.h"

#include <search.h>
#include <string.h>

#include "base/util.h"

struct code {
	uint64_t first, last;
	char name[];
};

/* Ranges in the tree never overlap, so calling overlapping ones equal keeps it ordered. */
static int compare_code(const void *left, const void *right)
{
	const struct code *a = left, *b = right;

	return (a->first > b->last) - (a->last < b->first);
}

static struct code *find_overlap(const struct jit_names *names, uint64_t first, uint64_t last)
{
	struct code **node = tfind(&(struct code){ first, last }, &names->tree, compare_code);

	return node ? *node : NULL;
}

static size_t cost_of(size_t name_length)
{
	const size_t node_and_malloc_headers = 56;

	return sizeof(struct code) + name_length + node_and_malloc_headers;
}

static void take_out(struct jit_names *names, const struct code *code)
{
	tdelete(code, &names->tree, compare_code);
	names->bytes -= cost_of(strlen(code->name));
}

void jit_names_add(struct jit_names *names, uint64_t start, uint64_t size, const char *name,
		   size_t length)
{
	uint64_t last = start + size - 1;
	struct code *code;

	length = strnlen(name, MIN(length, JIT_NAME_MAX));
	if (!size || last < start || !length)
		return;
	while ((code = find_overlap(names, start, last))) {
		take_out(names, code);
		free(code);
	}
	if (names->bytes + cost_of(length) > JIT_NAMES_BYTES)
		return;

	code = must_alloc(1, sizeof(*code) + length + 1);
	code->first = start;
	code->last = last;
	memcpy(code->name, name, length);
	if (tsearch(code, &names->tree, compare_code))
		names->bytes += cost_of(length);
	else
		free(code);
}

void jit_names_move(struct jit_names *names, uint64_t from, uint64_t to, uint64_t size)
{
	struct code *code = find_overlap(names, from, from);

	if (!code)
		return;
	take_out(names, code);
	jit_names_add(names, to, size, code->name, strlen(code->name));
	free(code);
}

const char *jit_names_find(const struct jit_names *names, uint64_t address)
{
	const struct code *code = find_overlap(names, address, address);

	return code ? code->name : NULL;
}

void jit_names_free(struct jit_names *names)
{
	tdestroy(names->tree, free);
	*names = (struct jit_names){ 0 };
}
