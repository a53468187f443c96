/*
 * Threads that do random things to memory at once, then print "ready PID" and wait.
 *
 * usage: racer SEED THREADS STEPS FILE [MANNER...]
 *
 * Each thread has an arena of its own. They also map and unmap where the kernel chooses, so one
 * thread soon reuses what another just freed. The manners:
 *
 *   together   they all fight over one arena
 *   huge       with transparent huge pages
 *   exec       children exec, and a thread starts the program afresh while the others race
 *   reclaim    they also advise MADV_PAGEOUT, MADV_COLD and MADV_FREE
 *   merge      they offer their pages to KSM, and keep giving khugepaged work
 *   userfault  another thread serves some of their faults, through userfaultfd
 *   endless    new threads replace those that are done, and borrow at ever new addresses
 */
#include <err.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS_MAX 1024
#define STACK_BYTES (256 << 10)
#define ARENA_PAGES 2048
#define RANGE_PAGES 96 /* FILE must be this long */
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define SELF "/proc/self/exe"
#define LARGEST_PAGE 65536
#define WANDER_START (1UL << 44)
#define WANDER_STRIDE (2UL << 20)
#define WANDER_STEPS (1UL << 23)
#define REST_US 20000

struct racer {
	unsigned int seed;
	char *arena;
	pthread_t thread;
};

static size_t page;
static int steps, file, userfault_fd;
static bool together, huge, execs, reclaims, merges, userfaults, endless;
static char **again; /* the arguments for starting afresh, or NULL */
static unsigned long wandered;
static char *field; /* for khugepaged, which wants longer areas than a race leaves in an arena */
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

/* Every way of serving a fault can fail, when the range has changed since; then it is retried. */
static void *serve_faults(void *unused)
{
	static const char source[LARGEST_PAGE] __attribute__((aligned(LARGEST_PAGE))) = { 1 };
	struct uffd_msg message;

	while (read(userfault_fd, &message, sizeof(message)) == sizeof(message)) {
		struct uffdio_range range = { message.arg.pagefault.address & -page, page };

		if (message.arg.pagefault.flags & UFFD_PAGEFAULT_FLAG_WRITE)
			ioctl(userfault_fd, UFFDIO_COPY,
			      &(struct uffdio_copy){ range.start, (unsigned long)source, page });
		else
			ioctl(userfault_fd, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){ range });
		ioctl(userfault_fd, UFFDIO_WAKE, &range);
	}
	return unused;
}

static void begin_serving_faults(void)
{
	pthread_t server;

	userfault_fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC);
	if (ioctl(userfault_fd, UFFDIO_API, &(struct uffdio_api){ UFFD_API }) ||
	    pthread_create(&server, NULL, serve_faults, NULL))
		err(EXIT_FAILURE, "userfaultfd");
}

static void offer(char *start, size_t length)
{
	if (merges)
		madvise(start, length, MADV_MERGEABLE);
	if (userfaults)
		ioctl(userfault_fd, UFFDIO_REGISTER,
		      &(struct uffdio_register){ { (unsigned long)start, length },
						 UFFDIO_REGISTER_MODE_MISSING });
}

static void map_anew(struct racer *racer, char *start, size_t length)
{
	static const int flags[] = { ANONYMOUS,	  ANONYMOUS,
				     ANONYMOUS,	  ANONYMOUS | MAP_POPULATE,
				     MAP_PRIVATE, MAP_SHARED | MAP_ANONYMOUS };
	int chosen = flags[below(racer, sizeof(flags) / sizeof(flags[0]))];

	(void)mmap(start, length, READ_WRITE, chosen | MAP_FIXED,
		   chosen & MAP_ANONYMOUS ? -1 : file, 0);
	offer(start, length);
}

static void borrow(size_t length)
{
	unsigned long turn = __atomic_fetch_add(&wandered, 1, __ATOMIC_RELAXED) % WANDER_STEPS;
	char *hint = endless ? (char *)(WANDER_START + turn * WANDER_STRIDE) : NULL;
	char *start = mmap(hint, length, READ_WRITE, ANONYMOUS, -1, 0);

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
		if (execs)
			execl(SELF, "racer", NULL);
		_exit(EXIT_SUCCESS);
	}
	waitpid(child, NULL, 0);
}

/* Many of these calls fail, in whole or in part, on what earlier ones left. That is the point. */
static void step(struct racer *racer)
{
	static const int protections[] = { READ_WRITE, READ_WRITE, PROT_READ, PROT_NONE };
	static const int releases[] = { MADV_DONTNEED, MADV_PAGEOUT, MADV_COLD, MADV_FREE };
	char *start = somewhere(racer);
	size_t length = (1 + below(racer, RANGE_PAGES)) * page, choice = below(racer, 100);

	if (field && choice < 10) {
		start = field + (start - racer->arena);
		madvise(start, length, MADV_DONTNEED);
		touch(start, length, 7 * page, true);
	} else if (choice < 40) {
		touch(start, length, (1 + below(racer, 3)) * page, choice < 30);
	} else if (choice < 58) {
		map_anew(racer, start, length);
	} else if (choice < 63) {
		munmap(start, length);
	} else if (choice < 71) {
		mprotect(start, length, protections[below(racer, 4)]);
	} else if (choice < 79) {
		madvise(start, length, releases[reclaims ? below(racer, 4) : 0]);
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
	if (again) {
		execv(SELF, again);
		err(EXIT_FAILURE, "exec");
	}
	return NULL;
}

static char *new_arena(void)
{
	char *arena = mmap(NULL, ARENA_PAGES * page, READ_WRITE, ANONYMOUS, -1, 0);

	offer(arena, ARENA_PAGES * page);
	if (huge) {
		madvise(arena, ARENA_PAGES * page, MADV_HUGEPAGE);
		touch(arena, ARENA_PAGES * page / 2, page, true);
	}
	return arena;
}

static char *new_field(void)
{
	char *start = mmap(NULL, ARENA_PAGES * page, READ_WRITE, ANONYMOUS, -1, 0);

	madvise(start, ARENA_PAGES * page, MADV_NOHUGEPAGE);
	touch(start, ARENA_PAGES * page, 16 * page, true);
	madvise(start, ARENA_PAGES * page, MADV_HUGEPAGE);
	return start;
}

static void read_manners(int argc, char **argv)
{
	for (int i = 5; i < argc; i++) {
		together |= !strcmp(argv[i], "together");
		huge |= !strcmp(argv[i], "huge");
		reclaims |= !strcmp(argv[i], "reclaim");
		merges |= !strcmp(argv[i], "merge");
		userfaults |= !strcmp(argv[i], "userfault");
		endless |= !strcmp(argv[i], "endless");
		execs |= !strcmp(argv[i], "exec") || !strcmp(argv[i], "execed");
		if (!strcmp(argv[i], "exec")) {
			argv[i] = "execed";
			again = argv;
		}
	}
}

static void run_race(struct racer *racers, int threads)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	for (int i = 0; i < threads; i++)
		if (pthread_create(&racers[i].thread, &attributes, race, &racers[i]))
			errx(EXIT_FAILURE, "cannot create thread %d", i);
	for (int i = 0; i < threads; i++)
		pthread_join(racers[i].thread, NULL);
}

int main(int argc, char **argv)
{
	static struct racer racers[THREADS_MAX];
	struct sigaction action = { .sa_handler = escape_fault, .sa_flags = SA_NODEFER };
	int threads = argc > 4 ? atoi(argv[2]) : 0;

	if (threads < 1 || threads > THREADS_MAX)
		return 2;
	read_manners(argc, argv);
	page = (size_t)getpagesize();
	steps = atoi(argv[3]);
	file = open(argv[4], O_RDONLY);
	prctl(PR_SET_THP_DISABLE, !huge, 0, 0, 0);
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGBUS, &action, NULL);
	if (userfaults)
		begin_serving_faults();
	if (merges)
		field = new_field();

	pthread_barrier_init(&barrier, NULL, (unsigned int)threads);
	for (int i = 0; i < threads; i++) {
		racers[i].seed = (unsigned int)(atoi(argv[1]) * THREADS_MAX + i);
		racers[i].arena = together && i ? racers[0].arena : new_arena();
	}
	run_race(racers, threads);
	/* Later threads get the stacks that libc kept from the first. */
	while (endless && !usleep(REST_US))
		run_race(racers, threads);
	printf("ready %d\n", getpid());
	fflush(stdout);
	pause();
}
