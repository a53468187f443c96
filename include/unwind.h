/* How to get from a frame to its caller's, in a form that the kernel side can apply. */
#pragma once

#include <linux/types.h>

/* The only registers that a walk tracks. */
enum unwind_register {
	/* x86-64: rbx, on which the lazy binder's frame rests. arm64: the link register. */
	UNWIND_AUX,
	UNWIND_FP,
	UNWIND_PC,
	UNWIND_SP,
	UNWIND_REGISTERS,
};

struct unwind_registers {
	__u64 value[UNWIND_REGISTERS];
};

/* Where the caller's value of a register is. The CFA is the caller's stack pointer. */
enum unwind_place {
	UNWIND_UNCHANGED, /* for the pc: in the link register */
	UNWIND_AT_CFA,
	UNWIND_AT_BASE,
	UNWIND_LOST,
};

enum unwind_flag {
	UNWIND_OUTERMOST = 1 << 0,
	UNWIND_DEAD_END = 1 << 1,    /* there is a caller, and no way to find it */
	UNWIND_INDIRECT = 1 << 2,    /* the CFA is stored at base + cfa_offset */
	UNWIND_INTERRUPTED = 1 << 3, /* a signal frame: the next pc is no return address */
	UNWIND_NULL_ENDS = 1 << 4,   /* a saved frame pointer of 0 marks the outermost frame */
};

struct unwind_rule {
	__s32 cfa_offset;
	__s16 offset[UNWIND_SP];
	__u8 place[UNWIND_SP]; /* enum unwind_place */
	__u8 base;	       /* enum unwind_register */
	__u8 flags;	       /* enum unwind_flag */
	__u8 cfa_addend;       /* added to an indirect CFA */
};

_Static_assert(sizeof(struct unwind_rule) == 16, "a rule is hashed as two words");
