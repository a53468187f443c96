/* jit-PID.dump, as Linux's tools/perf/Documentation/jitdump-specification.txt describes it. */
#include <string.h>

#include "base/util.h"
#include "symbols/jit_names.h"

#define JITDUMP_MAGIC 0x4a695444

enum {
	CODE_LOAD = 0,
	CODE_MOVE = 1,
};

struct file_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct record_header {
	uint32_t kind, size;
	uint64_t time;
};

/* The name and the machine code follow. */
struct code_load {
	struct record_header header;
	uint32_t pid, tid;
	uint64_t vma, address, size, index;
};

struct code_move {
	struct record_header header;
	uint32_t pid, tid;
	uint64_t vma, from, to, size, index;
};

_Static_assert(sizeof(struct code_load) + JIT_NAME_MAX <= JIT_PARSE_MIN, "a name must fit");

/* These two return the size of what they read, or 0 if it is incomplete or broken. */
static size_t parse_file_header(struct jit_cursor *cursor, const char *bytes, size_t size)
{
	struct file_header header;

	if (size < sizeof(header))
		return 0;
	memcpy(&header, bytes, sizeof(header));
	cursor->broken = header.magic != JITDUMP_MAGIC || header.size < sizeof(header);
	return cursor->broken ? 0 : header.size;
}

static size_t parse_record(struct jit_names *names, struct jit_cursor *cursor, const char *bytes,
			   size_t size)
{
	struct record_header header;
	struct code_load load;
	struct code_move move;

	if (size < sizeof(header))
		return 0;
	memcpy(&header, bytes, sizeof(header));
	cursor->broken = header.size < sizeof(header);

	/* The rest is machine code, which is skipped unread. */
	size_t wanted = MIN(header.size, JIT_PARSE_MIN);

	if (cursor->broken || size < wanted)
		return 0;
	if (header.kind == CODE_LOAD && wanted > sizeof(load)) {
		memcpy(&load, bytes, sizeof(load));
		jit_names_add(names, load.address, load.size, bytes + sizeof(load),
			      wanted - sizeof(load));
	} else if (header.kind == CODE_MOVE && wanted >= sizeof(move)) {
		memcpy(&move, bytes, sizeof(move));
		jit_names_move(names, move.from, move.to, move.size);
	}
	return header.size;
}

void jitdump_parse(struct jit_names *names, struct jit_cursor *cursor, const char *bytes,
		   size_t size)
{
	for (size_t at = 0; at < size && !cursor->broken;) {
		size_t step = cursor->offset ? parse_record(names, cursor, bytes + at, size - at)
					     : parse_file_header(cursor, bytes, size);

		if (!step)
			return;
		cursor->offset += step;
		at += step;
	}
}
