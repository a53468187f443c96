/* The names that a JIT compiler gave to its code, and parsers of the two files that hold them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JIT_NAME_MAX 1024	   /* a longer name is cut */
#define JIT_NAMES_BYTES (64 << 20) /* for one process; past it, new code stays unnamed */

/* A zeroed one is empty. */
struct jit_names {
	void *tree;
	size_t bytes;
};

/* New code takes the place of all that it overlaps. `name` need not end in a NUL. */
void jit_names_add(struct jit_names *names, uint64_t start, uint64_t size, const char *name,
		   size_t length);
void jit_names_move(struct jit_names *names, uint64_t from, uint64_t to, uint64_t size);
/* NULL if no code is known there. Valid until the next change. */
const char *jit_names_find(const struct jit_names *names, uint64_t address);
void jit_names_free(struct jit_names *names);

/* How far a growing file has been read. A zeroed one is at the start. */
struct jit_cursor {
	uint64_t offset;
	bool in_long_line;
	bool broken; /* nothing further can be trusted */
};

/* Given this many bytes, a parser always moves on or gives up. */
#define JIT_PARSE_MIN 2048

/* A parser takes the bytes at the cursor and moves it past every whole entry among them. */
typedef void jit_parser(struct jit_names *names, struct jit_cursor *cursor, const char *bytes,
			size_t size);

jit_parser perf_map_parse, jitdump_parse;
