/*
 * One step of a stack walk. The kernel and user sides share it, so they cannot disagree.
 * Whoever includes this defines struct unwind_memory and unwind_read().
 */
#pragma once

#include <stdbool.h>

#include "unwind.h"

struct unwind_memory;
static bool unwind_read(struct unwind_memory *memory, __u64 address, __u64 *value);

enum unwind_result {
	UNWIND_MORE,
	UNWIND_DONE,
	UNWIND_NO_RULE,
	UNWIND_UNREADABLE,
};

/* arm64 keeps a signature in the top bits of a return address. */
#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define UNWIND_PC_MASK ((1ULL << 48) - 1)
#else
#define UNWIND_PC_MASK (~0ULL)
#endif

/* BPF functions take at most five arguments. */
static inline __attribute__((always_inline)) bool unwind_restore(struct unwind_memory *memory,
								 const struct unwind_rule *rule,
								 int which, __u64 base, __u64 cfa,
								 __u64 *value)
{
	__u8 place = rule->place[which];

	if (place == UNWIND_LOST)
		*value = 0;
	if (place == UNWIND_UNCHANGED || place == UNWIND_LOST)
		return true;
	return unwind_read(memory, (place == UNWIND_AT_CFA ? cfa : base) + rule->offset[which],
			   value);
}

/*
 * Turns a frame's registers into its caller's. The pc is left inside the call instruction: what
 * follows a call that never returns may belong to another function.
 */
static inline __attribute__((always_inline)) enum unwind_result
unwind_step(struct unwind_memory *memory, const struct unwind_rule *rule,
	    struct unwind_registers *registers)
{
	__u64 *value = registers->value;
	__u64 base = value[rule->base % UNWIND_REGISTERS], cfa = base + rule->cfa_offset;

	if (rule->flags & (UNWIND_OUTERMOST | UNWIND_DEAD_END))
		return rule->flags & UNWIND_OUTERMOST ? UNWIND_DONE : UNWIND_NO_RULE;
	if (rule->flags & UNWIND_NULL_ENDS && !base)
		return UNWIND_DONE;
	if (rule->flags & UNWIND_INDIRECT && !unwind_read(memory, cfa, &cfa))
		return UNWIND_UNREADABLE;
	cfa += rule->cfa_addend;

	/* In the order in which compilers lay them out, so that reads move up the stack. */
	value[UNWIND_PC] = value[UNWIND_AUX];
	if (!unwind_restore(memory, rule, UNWIND_AUX, base, cfa, &value[UNWIND_AUX]) ||
	    !unwind_restore(memory, rule, UNWIND_FP, base, cfa, &value[UNWIND_FP]) ||
	    !unwind_restore(memory, rule, UNWIND_PC, base, cfa, &value[UNWIND_PC]) ||
	    !value[UNWIND_PC])
		return UNWIND_UNREADABLE;
	value[UNWIND_PC] =
		(value[UNWIND_PC] & UNWIND_PC_MASK) - !(rule->flags & UNWIND_INTERRUPTED);
	value[UNWIND_SP] = cfa;
	return UNWIND_MORE;
}
