/*
 * usage: stacks_storm DEPTH CALLERS
 * Faults in batches under DEPTH frames of about 128 bytes, and prints the CPU nanoseconds a fault
 * took in the median batch. With 2 callers, no fault has the stack of the one before.
 * It keeps frame pointers, so that perf walks the same frames.
 */
#include <stdlib.h>
#include <time.h>

#include "stacks.h"

#define BATCHES 31
#define BATCH_PAGES 2048

static long cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static size_t callers;

FRAME static void touch_too(char *page)
{
	*(volatile char *)page = 2;
}

/* NOLINTNEXTLINE(misc-no-recursion): it builds the stack to be walked */
FRAME static void fault_under(char *pages, long depth)
{
	volatile char locals[96];

	locals[0] = 0;
	if (depth > 1)
		fault_under(pages, depth - 1);
	else
		for (size_t page = 0; page < BATCH_PAGES; page++)
			(page % callers ? touch_too : touch)(pages + page * page_size());
	locals[1] = locals[0];
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(int argc, char **argv)
{
	char *pages = announce_pages(BATCH_PAGES);
	long took[BATCHES];

	if (argc != 3)
		return 2;
	callers = argv[2][0] == '2' ? 2 : 1;
	for (int batch = 0; batch < BATCHES; batch++) {
		long began = cpu_ns();

		fault_under(pages, strtol(argv[1], NULL, 10));
		took[batch] = cpu_ns() - began;
		madvise(pages, BATCH_PAGES * page_size(), MADV_DONTNEED);
	}
	qsort(took, BATCHES, sizeof(*took), compare);
	printf("%ld\n", took[BATCHES / 2] / BATCH_PAGES);
	return 0;
}
