/* Walks the current thread's user stack with the rules that the reader has taught us so far. */
#pragma once

#include "ring.h"
#include "stack_layout.h"
#include "unwind_step.h"

/* A read of user memory costs about as much as 700 more bytes in the same read. */
#define STACK_WINDOW 1024
/* A read that touches an absent page yields nothing, so none crosses a multiple of this. */
#define SMALLEST_PAGE 4096

/* The part of the stack that was read last. */
struct unwind_memory {
	__u64 start, size;
	__u8 bytes[STACK_WINDOW];
};

/* Walks keep their state here, where the verifier does not try to follow it. */
struct walk {
	__u64 busy;
	__u64 hash;
	__u64 copies; /* made on this CPU */
	struct unwind_memory window;
	/* The rest is the record, as it is sent. */
	struct record_head head;
	struct stack_record record;
	union {
		__u64 frames[STACK_DEPTH_MAX];
		__u8 tail[STACK_DEPTH_MAX * sizeof(__u64) + STACK_COPY_MAX + SMALLEST_PAGE];
	};
};

/* These have one entry unless stacks are on. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct rule_bucket);
} stack_rules SEC(".maps");

/* One for each CPU; the entries of a per-CPU array cannot be this large. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk);
} stack_walks SEC(".maps");

static __always_inline __u64 to_page_end(__u64 address)
{
	return SMALLEST_PAGE - address % SMALLEST_PAGE;
}

static __always_inline bool unwind_read(struct unwind_memory *window, __u64 address, __u64 *value)
{
	__u64 offset = address - window->start;

	if (address % sizeof(*value))
		return false;
	if (offset >= window->size) {
		__u64 size = to_page_end(address);

		barrier_var(size);
		if (size > STACK_WINDOW)
			size = STACK_WINDOW;
		if (bpf_probe_read_user(window->bytes, size, (const void *)address))
			return false;
		window->start = address;
		window->size = size;
		offset = 0;
	}
	barrier_var(offset);
	*value = *(__u64 *)&window->bytes[offset & (STACK_WINDOW - sizeof(*value))];
	return true;
}

static __always_inline bool read_slot(const volatile struct rule_slot *shared, __u64 key,
				      struct rule_slot *slot)
{
	slot->words[0] = shared->words[0];
	slot->words[1] = shared->words[1];
	return shared->seal == rule_seal(key, slot);
}

static long walk_frame(__u32 index, struct walk **context)
{
	struct walk *walk = *context;
	struct stack_record *record = &walk->record;
	__u64 address = record->registers.value[UNWIND_PC], key = stack_hash(record->code, address);
	__u32 bucket_index = rule_bucket_of(key);
	const struct rule_bucket *bucket = bpf_map_lookup_elem(&stack_rules, &bucket_index);
	struct rule_slot slot;

	walk->frames[index % STACK_DEPTH_MAX] = address;
	walk->hash = stack_hash(walk->hash, address);
	record->depth = index + 1;
	if (!bucket || (!read_slot(&bucket->ways[0], key, &slot) &&
			!read_slot(&bucket->ways[1], key, &slot))) {
		record->end = STACK_COPIED;
		return 1;
	}

	enum unwind_result result = unwind_step(&walk->window, &slot.rule, &record->registers);

	if (result == UNWIND_DONE)
		record->end = STACK_COMPLETE;
	return result != UNWIND_MORE;
}

/* Starts from the record's code and registers, and fills in its frames, depth and end. */
static __always_inline void walk_stack(struct walk *walk)
{
	walk->window.size = 0;
	walk->record.end = STACK_CUT;
	bpf_loop(STACK_DEPTH_MAX, walk_frame, &walk, 0);
}

/* An absent page is copied as zeros, at which the reader's walk would stop. */
static long copy_page(__u32 index, struct walk **context)
{
	struct walk *walk = *context;
	const struct stack_record *record = &walk->record;
	__u64 from = record->copy_start, end = from + record->copy_size;

	if (index)
		from += to_page_end(from) + (index - 1) * (__u64)SMALLEST_PAGE;
	if (from >= end)
		return 1;

	__u64 size = end - from < to_page_end(from) ? end - from : to_page_end(from);
	__u64 to = record->depth * sizeof(__u64) + from - record->copy_start;

	barrier_var(size);
	barrier_var(to);
	if (size > SMALLEST_PAGE || to > sizeof(walk->tail) - SMALLEST_PAGE)
		return 1;
	bpf_probe_read_user(walk->tail + to, size, (const void *)from);
	return 0;
}

/* Puts the range that the record names after its frames. */
static __always_inline void copy_stack(struct walk *walk)
{
	bpf_loop(STACK_COPY_MAX / SMALLEST_PAGE + 1, copy_page, &walk, 0);
}
