/*
 * Threads that do random things to memory at once, then print "ready PID" and wait.
 *
 * usage: racer SEED THREADS STEPS FILE [together] [huge]
 *
 * Each thread has an arena of its own, or with "together" they all fight over one. They also
 * map and unmap where the kernel chooses, so one thread soon reuses what another just freed.
 */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS_MAX 16
#define ARENA_PAGES 2048
#define RANGE_PAGES 96 /* FILE must be this long */
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

struct racer {
	unsigned int seed;
	char *arena;
	pthread_t thread;
};

static size_t page;
static int steps, file;
static bool huge;
static pthread_barrier_t barrier;
static __thread sigjmp_buf escape;

static void escape_fault(int number)
{
	siglongjmp(escape, number); /* NOLINT(bugprone-signal-handler,cert-sig30-c): synchronous */
}

static size_t below(struct racer *racer, size_t limit)
{
	return (size_t)rand_r(&racer->seed) % limit;
}

static char *somewhere(struct racer *racer)
{
	return racer->arena + below(racer, ARENA_PAGES - RANGE_PAGES) * page;
}

/* Stops at the first page that is not there to be touched. */
static void touch(volatile char *start, size_t length, size_t stride, bool write)
{
	if (sigsetjmp(escape, 0))
		return;
	for (size_t at = 0; at < length; at += stride) {
		if (write)
			start[at] = 1;
		else
			(void)start[at];
	}
}

static void map_anew(struct racer *racer, char *start, size_t length)
{
	static const int flags[] = { ANONYMOUS,	  ANONYMOUS,
				     ANONYMOUS,	  ANONYMOUS | MAP_POPULATE,
				     MAP_PRIVATE, MAP_SHARED | MAP_ANONYMOUS };
	int chosen = flags[below(racer, sizeof(flags) / sizeof(flags[0]))];

	(void)mmap(start, length, READ_WRITE, chosen | MAP_FIXED,
		   chosen & MAP_ANONYMOUS ? -1 : file, 0);
}

static void borrow(size_t length)
{
	char *start = mmap(NULL, length, READ_WRITE, ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return;
	touch(start, length, page, true);
	munmap(start, length);
}

static void fork_and_touch(char *start, size_t length)
{
	pid_t child = fork();

	if (!child) {
		touch(start, length, page, true);
		_exit(EXIT_SUCCESS);
	}
	waitpid(child, NULL, 0);
}

/* Many of these calls fail, in whole or in part, on what earlier ones left. That is the point. */
static void step(struct racer *racer)
{
	static const int protections[] = { READ_WRITE, READ_WRITE, PROT_READ, PROT_NONE };
	char *start = somewhere(racer);
	size_t length = (1 + below(racer, RANGE_PAGES)) * page, choice = below(racer, 100);

	if (choice < 40) {
		touch(start, length, (1 + below(racer, 3)) * page, choice < 30);
	} else if (choice < 58) {
		map_anew(racer, start, length);
	} else if (choice < 63) {
		munmap(start, length);
	} else if (choice < 71) {
		mprotect(start, length, protections[below(racer, 4)]);
	} else if (choice < 79) {
		madvise(start, length, MADV_DONTNEED);
	} else if (choice < 82) {
		madvise(start, length, huge ? MADV_HUGEPAGE : MADV_POPULATE_WRITE);
	} else if (choice < 90) {
		size_t old_length = (1 + below(racer, RANGE_PAGES / 4)) * page;

		mremap(start, old_length, length, MREMAP_MAYMOVE | MREMAP_FIXED, somewhere(racer));
	} else if (choice < 99) {
		borrow(length);
	} else {
		fork_and_touch(start, length);
	}
}

static void *race(void *racer)
{
	/* Every stack is mapped by now, so nothing of libc's can land in an arena's holes. */
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < steps; i++)
		step(racer);
	return NULL;
}

static char *new_arena(void)
{
	char *arena = mmap(NULL, ARENA_PAGES * page, READ_WRITE, ANONYMOUS, -1, 0);

	if (huge) {
		madvise(arena, ARENA_PAGES * page, MADV_HUGEPAGE);
		touch(arena, ARENA_PAGES * page / 2, page, true);
	}
	return arena;
}

int main(int argc, char **argv)
{
	struct racer racers[THREADS_MAX];
	struct sigaction action = { .sa_handler = escape_fault, .sa_flags = SA_NODEFER };
	int threads = argc > 4 ? atoi(argv[2]) : 0;
	bool together = false;

	if (threads < 1 || threads > THREADS_MAX)
		return 2;
	for (int i = 5; i < argc; i++) {
		together |= !strcmp(argv[i], "together");
		huge |= !strcmp(argv[i], "huge");
	}
	page = (size_t)getpagesize();
	steps = atoi(argv[3]);
	file = open(argv[4], O_RDONLY);
	prctl(PR_SET_THP_DISABLE, !huge, 0, 0, 0);
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGBUS, &action, NULL);

	pthread_barrier_init(&barrier, NULL, (unsigned int)threads);
	for (int i = 0; i < threads; i++) {
		racers[i].seed = (unsigned int)(atoi(argv[1]) * THREADS_MAX + i);
		racers[i].arena = together && i ? racers[0].arena : new_arena();
		if (pthread_create(&racers[i].thread, NULL, race, &racers[i]))
			return EXIT_FAILURE;
	}
	for (int i = 0; i < threads; i++)
		pthread_join(racers[i].thread, NULL);
	printf("ready %d\n", getpid());
	fflush(stdout);
	pause();
}
