#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#undef ARRAY_SIZE /* libiberty has one too */
#include "base/util.h"

#define ELLIPSIS "..."

struct sink {
	char *text;
	size_t length;
	jmp_buf full;
};

typedef int demangler(const char *symbol, int options, demangle_callbackref write, void *sink);

/* Back references let a short symbol stand for gigabytes, and a jump is the only way to stop. */
static void append(const char *text, size_t length, void *context)
{
	struct sink *sink = context;
	size_t taken = MIN(length, DEMANGLED_MAX - sizeof(ELLIPSIS) - sink->length);

	memcpy(sink->text + sink->length, text, taken);
	sink->length += taken;
	sink->text[sink->length] = '\0';
	if (taken < length) {
		memcpy(sink->text + sink->length, ELLIPSIS, sizeof(ELLIPSIS));
		longjmp(sink->full, 1);
	}
}

static int copy_as_is(const char *symbol, UNUSED int options, demangle_callbackref write,
		      void *sink)
{
	write(symbol, strlen(symbol), sink);
	return true;
}

static bool try_with(demangler *method, const char *symbol, struct sink *sink)
{
	sink->length = 0;
	if (setjmp(sink->full))
		return true;
	return method(symbol, DMGL_ANSI, append, sink);
}

void demangle(const char *symbol, char name[DEMANGLED_MAX])
{
	char bare[4 * DEMANGLED_MAX];
	struct sink sink = { .text = name };

	name[0] = '\0';
	snprintf(bare, sizeof(bare), "%.*s", (int)strcspn(symbol, "@"), symbol);
	/* Rust's older symbols are valid C++ ones too, so it goes first. */
	if (!try_with(rust_demangle_callback, bare, &sink) &&
	    !try_with(cplus_demangle_v3_callback, bare, &sink))
		try_with(copy_as_is, bare, &sink);
}
