#include "symbols/cfi.h"

#include <dwarf.h>

#include "base/util.h"

#ifdef __aarch64__
static const int dwarf_number[UNWIND_REGISTERS] = {
	[UNWIND_AUX] = 30, [UNWIND_FP] = 29, [UNWIND_PC] = 32, [UNWIND_SP] = 31
};
#define CALL_PUSHES 0
#else
static const int dwarf_number[UNWIND_REGISTERS] = {
	[UNWIND_AUX] = 3, [UNWIND_FP] = 6, [UNWIND_PC] = 16, [UNWIND_SP] = 7
};
#define CALL_PUSHES 8
#endif

#define EXPRESSION_DEPTH 8

enum {
	BASE_NONE = UNWIND_REGISTERS,
	BASE_CFA,
};

/* An expression's value in terms of the registers: base + offset, or [base + offset] + addend. */
struct term {
	int base;
	bool indirect;
	uint64_t offset, addend;
};

struct machine {
	struct term stack[EXPRESSION_DEPTH];
	int depth;
	uint64_t pc;
};

static bool push(struct machine *machine, int base, uint64_t offset)
{
	if (machine->depth == EXPRESSION_DEPTH)
		return false;
	machine->stack[machine->depth++] = (struct term){ .base = base, .offset = offset };
	return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	/* A rule is for one address, so the pc, which a PLT's expression tests, is a constant. */
	if (number == (uint64_t)dwarf_number[UNWIND_PC])
		return push(machine, BASE_NONE, machine->pc + offset);
	for (int which = 0; which < UNWIND_REGISTERS; which++)
		if (number == (uint64_t)dwarf_number[which])
			return push(machine, which, offset);
	return false;
}

static bool combine(struct machine *machine, int operation)
{
	if (machine->depth < 2 || machine->stack[machine->depth - 1].base != BASE_NONE)
		return false;

	uint64_t right = machine->stack[--machine->depth].offset;
	struct term *left = &machine->stack[machine->depth - 1];

	if (operation == DW_OP_plus)
		*(left->indirect ? &left->addend : &left->offset) += right;
	else if (operation == DW_OP_and)
		left->offset &= right;
	else if (operation == DW_OP_ge)
		left->offset = (int64_t)left->offset >= (int64_t)right;
	else
		left->offset <<= right % 64;
	return operation == DW_OP_plus || left->base == BASE_NONE;
}

static bool dereference(struct machine *machine)
{
	struct term *top = machine->depth ? &machine->stack[machine->depth - 1] : NULL;

	if (!top || top->indirect || top->base == BASE_NONE)
		return false;
	top->indirect = true;
	return true;
}

static bool execute(struct machine *machine, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_call_frame_cfa:
		return push(machine, BASE_CFA, 0);
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(machine, BASE_NONE, op->atom - DW_OP_lit0);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(machine, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return push_register(machine, op->number, op->number2);
	case DW_OP_plus_uconst:
		return push(machine, BASE_NONE, op->number) && combine(machine, DW_OP_plus);
	case DW_OP_plus:
	case DW_OP_and:
	case DW_OP_ge:
	case DW_OP_shl:
		return combine(machine, op->atom);
	case DW_OP_deref:
		return dereference(machine);
	default:
		return false;
	}
}

static bool evaluate(const Dwarf_Op *ops, size_t count, uint64_t pc, struct term *result)
{
	struct machine machine = { .pc = pc };

	for (size_t at = 0; at < count; at++)
		if (!execute(&machine, &ops[at]))
			return false;
	if (machine.depth)
		*result = machine.stack[machine.depth - 1];
	return machine.depth;
}

static bool translate_cfa(Dwarf_Frame *frame, uint64_t pc, struct unwind_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;
	struct term cfa;

	if (dwarf_frame_cfa(frame, &ops, &count) || !evaluate(ops, count, pc, &cfa) ||
	    cfa.base >= UNWIND_REGISTERS || (int64_t)cfa.offset != (int32_t)cfa.offset ||
	    cfa.addend > UINT8_MAX)
		return false;
	rule->base = (uint8_t)cfa.base;
	rule->cfa_offset = (int32_t)cfa.offset;
	rule->cfa_addend = (uint8_t)cfa.addend;
	rule->flags |= cfa.indirect ? UNWIND_INDIRECT : 0;
	return true;
}

static void translate_register(Dwarf_Frame *frame, uint64_t pc, int number, int which,
			       struct unwind_rule *rule)
{
	Dwarf_Op storage[3], *ops;
	size_t count;
	struct term saved;

	rule->place[which] = UNWIND_LOST;
	if (dwarf_frame_register(frame, number, storage, &ops, &count))
		return;
	if (!count) {
		/* libdw also calls rbx undefined wherever a function leaves it alone. */
		if (which == UNWIND_PC && ops)
			rule->flags |= UNWIND_OUTERMOST;
		if (which != UNWIND_PC || !CALL_PUSHES)
			rule->place[which] = UNWIND_UNCHANGED;
	} else if (evaluate(ops, count, pc, &saved) && !saved.indirect &&
		   (saved.base == BASE_CFA || saved.base == rule->base) &&
		   (int64_t)saved.offset == (int16_t)saved.offset) {
		rule->place[which] = saved.base == BASE_CFA ? UNWIND_AT_CFA : UNWIND_AT_BASE;
		rule->offset[which] = (int16_t)saved.offset;
	}
}

bool cfi_find_rule(Dwarf_CFI *table, uint64_t address, struct unwind_rule *rule)
{
	Dwarf_Frame *frame;
	bool is_signal = false;

	if (!table || dwarf_cfi_addrframe(table, address, &frame))
		return false;

	int return_address = dwarf_frame_info(frame, NULL, NULL, &is_signal);

	*rule = (struct unwind_rule){ .flags = is_signal ? UNWIND_INTERRUPTED : 0 };

	bool has_cfa = translate_cfa(frame, address, rule);

	translate_register(frame, address, dwarf_number[UNWIND_AUX], UNWIND_AUX, rule);
	translate_register(frame, address, dwarf_number[UNWIND_FP], UNWIND_FP, rule);
	translate_register(frame, address, return_address, UNWIND_PC, rule);
	if (!has_cfa || rule->place[UNWIND_PC] == UNWIND_LOST)
		rule->flags |= UNWIND_DEAD_END;
	free(frame);
	return true;
}

struct unwind_rule cfi_frame_pointer_rule(void)
{
	return (struct unwind_rule){
		.base = UNWIND_FP,
		.cfa_offset = 16,
		.place = { [UNWIND_AUX] = UNWIND_LOST,
			   [UNWIND_FP] = UNWIND_AT_CFA,
			   [UNWIND_PC] = UNWIND_AT_CFA },
		.offset = { [UNWIND_FP] = -16, [UNWIND_PC] = -8 },
	};
}

struct unwind_rule cfi_entry_rule(void)
{
	return (struct unwind_rule){
		.base = UNWIND_SP,
		.cfa_offset = CALL_PUSHES,
		.place[UNWIND_PC] = CALL_PUSHES ? UNWIND_AT_CFA : UNWIND_UNCHANGED,
		.offset[UNWIND_PC] = -CALL_PUSHES,
	};
}

struct unwind_rule cfi_least_frame_rule(void)
{
	struct unwind_rule rule = CALL_PUSHES ? cfi_entry_rule() : cfi_frame_pointer_rule();

	/* One word of padding aligns the stack. */
	rule.cfa_offset += CALL_PUSHES;
	return rule;
}
