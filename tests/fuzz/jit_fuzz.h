/* A JIT's file must give the same names whether it is read whole or while it grows. */
#pragma once

#include <assert.h>
#include <string.h>

#include "base/util.h"
#include "symbols/jit_names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void fuzz_jit_parser(jit_parser *parse, const uint8_t *data, size_t size)
{
	struct jit_names whole = { 0 }, grown = { 0 };
	struct jit_cursor at_once = { 0 }, by_steps = { 0 };
	const char *bytes = (const char *)data;

	parse(&whole, &at_once, bytes, size);
	assert(at_once.broken || at_once.offset + JIT_PARSE_MIN > size);

	for (size_t written = 0; written < size;) {
		written = MIN(size, written + 1 + data[written]);
		if (by_steps.offset < written)
			parse(&grown, &by_steps, bytes + by_steps.offset,
			      written - by_steps.offset);
	}
	assert(by_steps.offset == at_once.offset && grown.bytes == whole.bytes);

	for (uint64_t address = 0; address < 0x4000; address += 0x100) {
		const char *a = jit_names_find(&whole, address),
			   *b = jit_names_find(&grown, address);

		assert(a && b ? !strcmp(a, b) && strlen(a) <= JIT_NAME_MAX : a == b);
	}
	jit_names_free(&whole);
	jit_names_free(&grown);
}
