/*
 * A process as a runtime's file sees it: its areas and threads, and, if it is alive, its memory.
 *
 * That memory is untrusted, and changes as it is read. Reading never stops the process and never
 * brings a page in. Each runtime gets TARGET_READS reads, after which all fail, so a walk that
 * stops at a failed read always ends.
 */
#pragma once

#include "base/pool.h"
#include "model/label.h"
#include "proc/status.h"

#define TARGET_READS 200000

struct target_area {
	uint64_t start, end;
	uint64_t file_offset, inode;
	uint32_t device;
	uint32_t flags;	  /* enum area_flag */
	const char *name; /* "" for none */
	bool fresh;	  /* for recognize(): mmap has just made it, with these permissions */
};

/* Memory from malloc counts under this label if a library of this name asked for it. */
struct target_claim {
	const char *module;
	struct label label;
};

struct target {
	uint32_t pid; /* 0: there is no process to read, as with saved text */
	uint64_t page_size;
	bool tracing; /* a trace is waiting: skip searches */
	ARRAY(struct target_area) areas;
	task_list threads;
	struct table *notes; /* see target_note() */

	struct label_map *labels;
	ARRAY(struct target_claim) claims; /* the strongest first */
	struct pool texts;
	bool unsure; /* what should have been readable was not: older labels may be better */
	bool moving; /* labels can change while the layout does not */
	bool denied; /* we may not read its memory */

	size_t reads_left;
	struct target_memory *memory;
};

void target_free(struct target *target);

/* Labels the pages that the range touches. The texts are literals, areas' or target_text()'s. */
void target_label(struct target *target, uint64_t start, uint64_t end, struct label label);
const char *target_text(struct target *target, const char *format, ...) PRINTF_LIKE(2, 3);

/* These yield NULL where there is no such area. */
const struct target_area *target_area_at(const struct target *target, uint64_t address);
/* The neighbour that touches it. */
const struct target_area *target_below(const struct target *target, const struct target_area *area);
const struct target_area *target_above(const struct target *target, const struct target_area *area);
/* The lowest area of a file whose name, without its folder, begins so. */
const struct target_area *target_module(const struct target *target, const char *prefix);
/* The lowest area of the program's own file. */
const struct target_area *target_executable(const struct target *target);

/* These three take NULL, and say no. */
static inline bool target_is_anonymous(const struct target_area *area)
{
	return area && area->flags & AREA_ANONYMOUS && !(area->flags & (AREA_HEAP | AREA_STACK));
}

/* Anonymous, and not accessible. */
static inline bool target_is_reserve(const struct target_area *area)
{
	return target_is_anonymous(area) && !(area->flags & AREA_PERMISSIONS);
}

/* Anonymous, readable and writable. */
static inline bool target_is_data(const struct target_area *area)
{
	return target_is_anonymous(area) &&
	       (area->flags & AREA_PERMISSIONS) == (AREA_READ | AREA_WRITE);
}

bool target_read(struct target *target, uint64_t address, void *bytes, size_t size);
/* The 64 or 32 bits at the address, or 0 if they cannot be read. */
uint64_t target_word(struct target *target, uint64_t address);
int32_t target_int(struct target *target, uint64_t address);
/* Fails unless a whole string fits. */
bool target_string(struct target *target, uint64_t address, char *text, size_t size);

/* The address of what a module exports by this name, or 0. */
uint64_t target_symbol(struct target *target, const struct target_area *module, const char *name);
/* Where a module's last segment ends in memory, or 0. */
uint64_t target_module_end(struct target *target, const struct target_area *module);
bool target_has_section(struct target *target, const struct target_area *module, const char *name);
/* A number about a module's file, 0 at first, that outlasts this survey. Use it at once. */
uint64_t *target_note(struct target *target, const struct target_area *module, const char *name);

/* For the files that implement this header. */
int target_open_file(const struct target *target, const struct target_area *area);
void target_memory_free(struct target_memory *memory);
