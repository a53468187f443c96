/*
 * Like faults of one thread share a record. It is sent at the first, so nothing waits in the
 * kernel, and the others join its run in memory that the reader shares. records.h has the protocol.
 */
#pragma once

#include "ring.h"

/* It bounds how far a fault's place in the ring lies before its time. */
#define RUN_MAX_NS 1000000

/* Each CPU has its own slots, so a thread that has checked its run can write in it. */
const volatile __u32 runs_per_cpu = 1;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct run);
} runs SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} runs_begun SEC(".maps");

static __always_inline __u32 likeness_of(const struct fault_record *fault)
{
	return fault->before | fault->after << 8 | fault->flags << 16;
}

static __always_inline bool is_like_last(const struct streak *streak,
					 const struct fault_record *fault)
{
	return streak->likeness == likeness_of(fault) && streak->stack == fault->head.stack &&
	       fault->head.time_ns - streak->began_ns <= RUN_MAX_NS;
}

static __always_inline bool add_stop(struct run *run, const struct streak *streak,
				     const struct fault_record *fault)
{
	__u64 index = RUN_COUNT(streak->state) - 1ULL;
	__s64 offset = (__s64)(fault->address - streak->address);

	barrier_var(index);
	if (index >= RUN_STOPS || offset != (__s32)offset)
		return false;
	run->stops[index] =
		(struct run_stop){ (__s32)offset, fault->head.time_ns - streak->began_ns };
	return true;
}

/* Returns whether the fault has joined its thread's run, and so needs no record. */
static __always_inline bool join_run(struct streak *streak, const struct space *space,
				     const struct fault_record *fault)
{
	__u64 state = streak->state;
	__u32 slot = streak->slot;

	if (!state || streak->scattered != fault->scattered ||
	    streak->cpu != bpf_get_smp_processor_id() || streak->epoch != READ_ONCE(space->epoch) ||
	    !is_like_last(streak, fault))
		return false;

	struct run *run = bpf_map_lookup_elem(&runs, &slot);

	if (!run || READ_ONCE(run->state) != state)
		return false;
	if (fault->scattered ? !add_stop(run, streak, fault) : RUN_COUNT(state) >= FAULT_RUN_MAX)
		return false;
	if (__sync_val_compare_and_swap(&run->state, state, state + 1) != state)
		return false;
	streak->state++;
	return true;
}

static __always_inline void begin_run(struct streak *streak, struct fault_record *record)
{
	__u32 first = 0, cpu = bpf_get_smp_processor_id();
	__u32 *begun = bpf_map_lookup_elem(&runs_begun, &first);

	if (!begun)
		return;

	__u32 slot = cpu * runs_per_cpu + *begun % runs_per_cpu;
	struct run *run = bpf_map_lookup_elem(&runs, &slot);

	if (!run || READ_ONCE(run->state))
		return;
	*begun += 1;
	run->state = streak->state = (__u64)*begun << 32 | 1;
	record->run = slot + 1;
	streak->slot = slot;
	streak->cpu = cpu;
	streak->scattered = record->scattered;
}

/* Notes a fault that has a record of its own. If it continues a pattern, more may follow. */
static __always_inline void begin_streak(struct streak *streak, struct fault_record *record)
{
	if (!(record->flags & FAULT_MAJOR) && (!record->scattered || is_like_last(streak, record)))
		begin_run(streak, record);
	streak->likeness = likeness_of(record);
	streak->stack = record->head.stack;
	streak->began_ns = record->head.time_ns;
	streak->address = record->address;
}
