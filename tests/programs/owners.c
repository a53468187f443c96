/*
 * Small programs with a known answer to "who owns the resident bytes?". The first argument picks
 * one. Each ends with its memory still in place.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (1UL << 20)
#define HUGE_PAGE (2 * MIB)
/* A frame of its own, under its own name. */
#define OWNER __attribute__((noinline, used)) static

static size_t page_size;

/* The compiler may neither drop the memory nor turn the call before this into a jump. */
static void keep(const void *memory)
{
	__asm__ volatile("" : : "r"(memory) : "memory");
}

static void check(int worked, const char *what)
{
	if (!worked) {
		perror(what);
		exit(EXIT_FAILURE);
	}
}

static inline __attribute__((always_inline)) void touch(char *memory, size_t size, size_t stride)
{
	for (size_t at = 0; at < size; at += stride)
		((volatile char *)memory)[at] = 1;
}

OWNER char *reserve(size_t size)
{
	char *memory =
		mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	check(memory != MAP_FAILED, "mmap");
	return memory;
}

OWNER char *commit(char *memory, size_t size)
{
	check(!mprotect(memory, size, PROT_READ | PROT_WRITE), "mprotect");
	return memory;
}

OWNER void fill(char *memory, size_t size)
{
	touch(memory, size, page_size);
}

OWNER void leak_small_blocks(size_t total)
{
	for (size_t done = 0; done < total; done += 1000)
		keep(memset(malloc(1000), 1, 1000));
}

OWNER void borrow_and_return(size_t size)
{
	char *memory = malloc(size);

	keep(memset(memory, 1, size));
	free(memory);
	keep(NULL);
}

static void leak(const char *argument)
{
	(void)argument;
	leak_small_blocks(24 * MIB);
	borrow_and_return(40 * MIB);
}

static void churn(const char *argument)
{
	(void)argument;
	for (int i = 0; i < 3; i++)
		borrow_and_return(40 * MIB);
}

OWNER void advise_free(char *memory, size_t size)
{
	check(!madvise(memory, size, MADV_FREE), "madvise");
}

static void lazy(const char *argument)
{
	char *memory = commit(reserve(64 * MIB), 64 * MIB);

	(void)argument;
	fill(memory, 64 * MIB);
	advise_free(memory, 64 * MIB);
}

OWNER void touch_every_2_mib(char *memory)
{
	touch(memory, 64 * MIB, HUGE_PAGE);
}

/* Prints what the kernel says of itself, for the test to compare. */
static void print_smaps(void)
{
	FILE *smaps = fopen("/proc/self/smaps_rollup", "re");

	check(smaps != NULL, "smaps_rollup");
	for (int byte; (byte = getc(smaps)) != EOF;)
		putchar(byte);
	fclose(smaps);
}

static void huge(const char *argument)
{
	char *memory = reserve(64 * MIB + HUGE_PAGE);

	(void)argument;
	memory = commit(memory + -(size_t)memory % HUGE_PAGE, 64 * MIB);
	prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
	madvise(memory, 64 * MIB, MADV_HUGEPAGE);
	touch_every_2_mib(memory);
}

OWNER void overwrite(char *memory, size_t size)
{
	touch(memory, size, page_size);
	keep(memory);
}

/* As in a database: the child saves, while the parent goes on writing. */
static void saver(const char *argument)
{
	char *memory = commit(reserve(64 * MIB), 64 * MIB), byte;
	int done[2];

	(void)argument;
	fill(memory, 64 * MIB);
	check(!pipe(done), "pipe");
	if (!fork()) {
		close(done[1]);
		_exit((int)read(done[0], &byte, 1));
	}
	overwrite(memory, 16 * MIB);
	close(done[1]);
	wait(NULL);
}

OWNER void scan(const volatile char *memory, size_t size)
{
	for (size_t at = 0; at < size; at += page_size)
		(void)memory[at];
}

static long major_faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_majflt;
}

/* Reads the third MiB of a file that has just been dropped from the page cache. */
static void cold(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char *memory = mmap(NULL, 4 * MIB, PROT_READ, MAP_SHARED, fd, 0);

	check(memory != MAP_FAILED, path);
	fsync(fd);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	madvise(memory, 4 * MIB, MADV_RANDOM);

	long before = major_faults();

	scan(memory + 2 * MIB, MIB);
	printf("Major: %ld\n", major_faults() - before);
}

OWNER void use_a_little(size_t whole, size_t size)
{
	char *memory = malloc(whole);

	/* A small machine refuses to promise that much. */
	touch(memory ? memory : commit(reserve(whole), whole), size, page_size);
	keep(memory);
}

static void sparse(const char *argument)
{
	(void)argument;
	use_a_little(5000 * MIB, 10 * MIB);
}

OWNER void *work(void *size)
{
	prctl(PR_SET_NAME, "worker", 0, 0, 0);
	fill(commit(reserve((size_t)size), (size_t)size), (size_t)size);
	return NULL;
}

static void threads(const char *argument)
{
	pthread_t thread;

	(void)argument;
	check(!pthread_create(&thread, NULL, work, (void *)(8 * MIB)), "pthread_create");
	pthread_join(thread, NULL);
}

/* The worst case for a recording: random bytes of 1 GiB, so that no two faults join in a run. */
static void storm(const char *rounds)
{
	const size_t size = 1024 * MIB, pages = size / page_size;
	char *memory = commit(reserve(size), size);

	for (long round = rounds ? strtol(rounds, NULL, 10) : 1; round > 0; round--) {
		for (size_t i = 0; i < pages; i++)
			touch(memory + (size_t)random() % size, 1, 1);
		madvise(memory, size, MADV_DONTNEED);
	}
}

OWNER void hoard(void)
{
	for (;;)
		keep(memset(malloc(MIB), 1, MIB));
}

/* Joins the cgroup, takes a little, and after a line on stdin takes all that it can get. */
static void glutton(const char *cgroup_procs)
{
	FILE *procs = fopen(cgroup_procs, "we");

	check(procs && fputs("0", procs) >= 0 && !fclose(procs), cgroup_procs);
	leak_small_blocks(4 * MIB);
	puts("ready");
	fflush(stdout);
	getchar();
	hoard();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(const char *argument);
	} cases[] = {
		{ "leak", leak },     { "churn", churn },     { "lazy", lazy },
		{ "huge", huge },     { "saver", saver },     { "cold", cold },
		{ "sparse", sparse }, { "threads", threads }, { "glutton", glutton },
		{ "storm", storm },
	};

	page_size = (size_t)sysconf(_SC_PAGESIZE);
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run(argv[2]);
			print_smaps();
			return EXIT_SUCCESS;
		}
	}
	fputs("usage: owners CASE [ARGUMENT]\n", stderr);
	return 2;
}
