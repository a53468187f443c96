#include "analysis/code.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "base/util.h"

const struct stack_event *code_frames(const struct model *model, struct code code)
{
	const struct stack_event *stack = model_stack(model, code.stack);

	return stack && stack->depth ? stack : NULL;
}

const char *code_absence(struct code code)
{
	if (code.stack)
		return "[stack missing]";
	switch (code.cause) {
	case CAUSE_BASELINE:
		return "[before the recording]";
	case CAUSE_INHERIT:
		return "[inherited]";
	case CAUSE_RECONCILE:
		return "[found by a scan]";
	default:
		return "[no stack]";
	}
}

const struct frame_event *code_frame(const struct model *model, uint32_t id)
{
	static const struct frame_event unknown = { .function = "[unknown]" };
	const struct frame_event *frame = model_frame(model, id);

	return frame ? frame : &unknown;
}

char *code_frame_name(const struct frame_event *frame)
{
	if (frame->function && *frame->function)
		return must_strdup(frame->function);
	if (frame->module)
		return must_format("%s+0x%" PRIx64, text_basename(frame->module), frame->offset);
	return must_format("0x%" PRIx64, frame->offset);
}

/* Not the "<" of an operator, nor the one of Rust's "<T as Trait>::method". */
static bool opens_arguments(const char *name, const char *at)
{
	const size_t length = strlen("operator");

	if (*at != '<' || at == name || !(isalnum((unsigned char)at[-1]) || at[-1] == '_'))
		return false;
	return (size_t)(at - name) < length || strncmp(at - length, "operator", length) != 0;
}

/* The ">" that matches the "<" at `at`, or NULL. */
static const char *closing_bracket(const char *at)
{
	for (int depth = 0; *at; at++) {
		depth += (*at == '<') - (*at == '>');
		if (!depth)
			return at;
	}
	return NULL;
}

char *code_short_name(const struct frame_event *frame)
{
	static const char anonymous[] = "(anonymous namespace)::";
	char *name = code_frame_name(frame), *shorter = must_alloc(strlen(name) + 1, 1),
	     *out = shorter;
	bool balanced = true;

	for (const char *at = name; *at;) {
		if (!strncmp(at, anonymous, strlen(anonymous))) {
			at += strlen(anonymous);
			continue;
		}

		bool opens = balanced && opens_arguments(name, at);
		const char *close = opens ? closing_bracket(at) : NULL;

		balanced &= !opens || close;
		*out++ = *at;
		at = close ? close : at + 1;
	}
	free(name);
	return shorter;
}

static bool begins_with_any(const char *text, const char *const *prefixes)
{
	for (; text && *prefixes; prefixes++)
		if (!strncmp(text, *prefixes, strlen(*prefixes)))
			return true;
	return false;
}

static bool equals_any(const char *text, const char *const *words)
{
	for (; text && *words; words++)
		if (!strcmp(text, *words))
			return true;
	return false;
}

/* The names of functions are for programs that are linked statically. */
bool code_is_go_between(const struct frame_event *frame)
{
	static const char *const modules[] = {
		"libc.so",     "libc-",		"libpthread",	       "ld-musl",
		"libstdc++",   "libc++",	"libjemalloc",	       "libtcmalloc",
		"libmimalloc", "libcoreclr.so", "libSystem.Native.so", "System.Private.CoreLib.dll",
		NULL,
	};
	static const char *const functions[] = {
		"malloc",   "calloc", "realloc", "free",    "sysmalloc",
		"memset",   "memcpy", "memmove", "xmalloc", "xcalloc",
		"xrealloc", "mmap",   "munmap",	 "madvise", NULL,
	};
	static const char *const families[] = {
		"operator new",
		"operator delete",
		"_int_",
		"__mem",
		"__libc_",
		"std::",
		"__gnu_cxx::",
		"alloc::",
		"<alloc::",
		"core::",
		"__rust_",
		"__rdl_",
		"runtime.malloc",
		"runtime.mem",
		"System.",
		"dynamicClass::IL_STUB_",
		NULL,
	};

	return (frame->module && begins_with_any(text_basename(frame->module), modules)) ||
	       equals_any(frame->function, functions) || begins_with_any(frame->function, families);
}

uint32_t code_responsible(const struct model *model, const struct stack_event *stack)
{
	for (uint32_t i = 0; i < stack->depth; i++)
		if (!code_is_go_between(code_frame(model, stack->frames[i])))
			return i;
	return 0;
}

uint32_t code_next_named(const struct model *model, const struct stack_event *stack, uint32_t index)
{
	for (; index < stack->depth; index++) {
		const struct frame_event *frame = code_frame(model, stack->frames[index]);

		if (frame->function && !code_is_go_between(frame))
			break;
	}
	return index;
}

char *code_name(const struct model *model, struct code code)
{
	const struct stack_event *stack = code_frames(model, code);

	if (!stack)
		return must_strdup(code_absence(code));
	return code_short_name(code_frame(model, stack->frames[code_responsible(model, stack)]));
}
