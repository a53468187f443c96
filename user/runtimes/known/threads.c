/* Threads' stacks and the guards below them. */
#include "runtimes/runtime.h"

#define GUARD_MAX (128 * KIB)
/* glibc puts a thread's descriptor and its thread-local storage above its first frame. */
#define TOP_MAX (64 * KIB)
#define DESCRIPTOR_WORDS 512
#define ROUND_SIZE (256 * KIB)
#define UNGUARDED_MAX (64 * MIB)

static const struct target_area *find_guard(const struct target *target,
					    const struct target_area *stack)
{
	const struct target_area *guard = target_below(target, stack);

	return target_is_reserve(guard) && guard->end - guard->start <= GUARD_MAX &&
			       !(guard->flags & AREA_NO_DUMP)
		       ? guard
		       : NULL;
}

static void label_guard(struct target *target, const struct target_area *guard, bool estimate)
{
	target_label(target, guard->start, guard->end,
		     (struct label){ "guard", .evidence = "inaccessible, and right below a stack",
				     .estimate = estimate });
}

/* A thread's descriptor has pointers to itself, such as the head of an empty list. */
static bool has_descriptor(struct target *target, const struct target_area *area)
{
	uint64_t words[DESCRIPTOR_WORDS], start = area->end - sizeof(words);

	if (!target_read(target, start, words, sizeof(words)))
		return false;
	for (size_t i = 0; i < DESCRIPTOR_WORDS; i++)
		if (words[i] == start + i * sizeof(*words))
			return true;
	return false;
}

/* glibc keeps the stacks of ended threads for new ones, and saved text names no threads. */
static void label_by_shape(struct target *target, const struct target_area *area)
{
	const struct target_area *guard = target_is_data(area) ? find_guard(target, area) : NULL;

	if (!guard || area->flags & AREA_NO_RESERVE ||
	    ((area->end - area->start) % ROUND_SIZE && (area->end - guard->start) % ROUND_SIZE) ||
	    (target->pid && !has_descriptor(target, area)))
		return;
	target_label(target, area->start, area->end,
		     (struct label){ LABEL_STACK, "no known thread",
				     "a round size, with a guard below it", .estimate = true });
	label_guard(target, guard, true);
}

static struct label stack_of(struct target *target, const struct task *thread, const char *evidence)
{
	return (struct label){ LABEL_STACK, target_text(target, "%u %s", thread->tid, thread->comm),
			       evidence, .tid = thread->tid };
}

static void label_main_stack(struct target *target, const struct task *thread)
{
	array_for_each(area, &target->areas)
		if (area->flags & AREA_STACK)
			target_label(target, area->start, area->end,
				     stack_of(target, thread, "the kernel calls it [stack]"));
}

static void label_stack(struct target *target, const struct task *thread)
{
	const struct target_area *area = target_area_at(target, thread->stack_address);

	if (!target_is_data(area))
		return;

	const struct target_area *guard = find_guard(target, area);
	struct label label = stack_of(target, thread,
				      guard ? "the thread points into it, and a guard lies below"
					    : "the thread points into it");
	uint64_t end = area->end;

	/* A trace remembers threads that have ended, and their stacks may have made way. */
	if (!guard && (thread->stack_address - area->start > UNGUARDED_MAX ||
		       status_process_of(thread->tid) != target->pid))
		return;
	/* The kernel merges a stack with like memory above it, such as another unguarded stack. */
	if (thread->at_top && end - thread->stack_address > TOP_MAX)
		end = thread->stack_address + 1;
	label.estimate = !guard;
	target_label(target, area->start, end, label);
	if (guard)
		label_guard(target, guard, false);
}

/* The newest last, since stacks are reused; then downward, so that each ends the one above it. */
static int compare_threads(const void *left, const void *right)
{
	const struct task *a = left, *b = right;

	if (a->at_top != b->at_top)
		return COMPARE(a->at_top, b->at_top);
	return a->at_top ? COMPARE(b->stack_address, a->stack_address) : COMPARE(a->tid, b->tid);
}

static void survey(struct target *target)
{
	array_for_each(area, &target->areas)
		label_by_shape(target, area);
	array_sort(&target->threads, compare_threads);
	array_for_each(thread, &target->threads)
		(thread->tid == target->pid ? label_main_stack : label_stack)(target, thread);
}

const struct runtime threads_runtime = { RANK_THREADS, .survey = survey };
