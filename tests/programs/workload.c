/*
 * A process that does exactly what a test tells it, one step at a time. Each line of stdin is a
 * verb and its arguments; the answer is a line with the result, or a negative errno. An argument
 * is a number, or "x" and the hex digits of a string. It ends with its input.
 *
 * Between steps it touches no new page, so smaps can be read while it waits.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define ARGUMENTS_MAX 6
#define LINE_BYTES 2048
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static void serve(void);

static void answer(long result)
{
	char line[32];
	int length = snprintf(line, sizeof(line), "%ld\n", result);

	if (write(STDOUT_FILENO, line, (size_t)length) != length)
		_exit(EXIT_FAILURE);
}

/* store START LENGTH STRIDE */
static long step_store(const long *arguments)
{
	for (long at = 0; at < arguments[1]; at += arguments[2])
		*(volatile char *)(arguments[0] + at) = 1;
	return 0;
}

/* load START LENGTH STRIDE */
static long step_load(const long *arguments)
{
	for (long at = 0; at < arguments[1]; at += arguments[2])
		(void)*(volatile char *)(arguments[0] + at);
	return 0;
}

/* hop START PAGES STEP: stores in every STEP-th page, around and around, PAGES times. */
static long step_hop(const long *arguments)
{
	for (long i = 0; i < arguments[1]; i++)
		*(volatile char *)(arguments[0] + i * arguments[2] % arguments[1] * getpagesize()) =
			1;
	return 0;
}

static sigjmp_buf escape;

static void escape_fault(int number)
{
	siglongjmp(escape, number); /* NOLINT(bugprone-signal-handler,cert-sig30-c): synchronous */
}

/* try_load ADDRESS: answers with SIGBUS if that is what it gets. */
static long step_try_load(const long *arguments)
{
	if (sigsetjmp(escape, 1))
		return SIGBUS;
	signal(SIGBUS, escape_fault);
	return step_load((long[]){ arguments[0], 1, 1 });
}

/* open PATH FLAGS */
static long step_open(const long *arguments)
{
	return open((const char *)arguments[0], (int)arguments[1], 0600);
}

/* grow_stack BYTES: answers with the lowest address touched. */
static long step_grow_stack(const long *arguments)
{
	long lowest = (long)__builtin_alloca((size_t)arguments[0]);

	step_store((long[]){ lowest, arguments[0], getpagesize() });
	return lowest; /* NOLINT(clang-analyzer-core.StackAddressEscape): only as a number */
}

/* store_in PID ADDRESS: writes one byte into another process. */
static long step_store_in(const long *arguments)
{
	struct iovec ours = { &(char){ 1 }, 1 }, theirs = { (void *)arguments[1], 1 };

	return process_vm_writev((pid_t)arguments[0], &ours, 1, &theirs, 1, 0);
}

/* faults MAJOR: the process's minor or major faults so far. */
static long step_faults(const long *arguments)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return arguments[0] ? usage.ru_majflt : usage.ru_minflt;
}

static long reap(pid_t child)
{
	return child < 0 ? -1 : waitpid(child, NULL, 0);
}

/* fork: the child answers and takes over. The parent answers once the child has gone. */
static long step_fork(const long *arguments __attribute__((unused)))
{
	pid_t child = fork();

	return child ? reap(child) : 0;
}

/* branch INPUT OUTPUT: a child in a session of its own serves those two paths. */
static long step_branch(const long *arguments)
{
	pid_t child = fork();

	if (!child) {
		setsid();
		close(STDIN_FILENO);
		close(STDOUT_FILENO);
		step_open((long[]){ arguments[0], O_RDONLY });
		step_open((long[]){ arguments[1], O_WRONLY });
		serve();
	}
	return child;
}

/* vfork START LENGTH STRIDE: a child stores there, in the memory it borrows, and exits. */
static long step_vfork(const long *arguments)
{
	pid_t child = vfork();

	if (!child)
		_exit((int)step_store(arguments));
	return reap(child);
}

/* The new image's first act is to answer for the step that started it. */
static char *const again[] = { "workload", "--answer", NULL };

/* exec PATH */
static long step_exec(const long *arguments)
{
	return execv((const char *)arguments[0], again);
}

/* spawn PATH: like fork, through posix_spawn. */
static long step_spawn(const long *arguments)
{
	pid_t child;

	errno = posix_spawn(&child, (const char *)arguments[0], NULL, NULL, again, environ);
	return errno ? -1 : reap(child);
}

static void *take_over(void *predecessor)
{
	if (predecessor)
		pthread_join((pthread_t)predecessor, NULL);
	answer(0);
	serve();
	return NULL;
}

/* thread: a new thread answers and takes over. This one answers once that one has left. */
static long step_thread(const long *arguments __attribute__((unused)))
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, take_over, NULL);
	return errno ? -1 : pthread_join(thread, NULL);
}

/* leave: ends this thread alone, without the libraries that pthread_exit would load. */
static long step_leave(const long *arguments __attribute__((unused)))
{
	return syscall(SYS_exit, 0);
}

/* hand_over: this thread ends, and then a new one answers. */
static long step_hand_over(const long *arguments)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, take_over, (void *)pthread_self());
	return errno ? -1 : step_leave(arguments);
}

static const struct {
	const char *verb;
	long (*take)(const long *arguments);
} steps[] = {
	{ "store", step_store },
	{ "load", step_load },
	{ "open", step_open },
	{ "grow_stack", step_grow_stack },
	{ "store_in", step_store_in },
	{ "faults", step_faults },
	{ "fork", step_fork },
	{ "vfork", step_vfork },
	{ "exec", step_exec },
	{ "spawn", step_spawn },
	{ "thread", step_thread },
	{ "leave", step_leave },
	{ "hand_over", step_hand_over },
	{ "branch", step_branch },
	{ "hop", step_hop },
	{ "try_load", step_try_load },
};

/* clang-format off */
#define CALL(name) { #name, SYS_##name }
/* clang-format on */

/* These verbs are the system call itself. */
static const struct {
	const char *verb;
	long number;
} calls[] = {
	CALL(brk),	CALL(close),	CALL(exit_group), CALL(fallocate),    CALL(ftruncate),
	CALL(getpid),	CALL(gettid),	CALL(madvise),	  CALL(memfd_create), CALL(mlock),
	CALL(mlock2),	CALL(mlockall), CALL(mmap),	  CALL(mprotect),     CALL(mremap),
	CALL(msync),	CALL(munlock),	CALL(munlockall), CALL(munmap),	      CALL(prctl),
	CALL(pread64),	CALL(shmat),	CALL(shmctl),	  CALL(shmdt),	      CALL(shmget),
	CALL(pwrite64), CALL(truncate),
};

static long take(const char *verb, const long *arguments)
{
	for (size_t i = 0; i < COUNT(steps); i++)
		if (!strcmp(verb, steps[i].verb))
			return steps[i].take(arguments);
	for (size_t i = 0; i < COUNT(calls); i++)
		if (!strcmp(verb, calls[i].verb))
			return syscall(calls[i].number, arguments[0], arguments[1], arguments[2],
				       arguments[3], arguments[4], arguments[5]);
	errno = ENOSYS;
	return -1;
}

/* A string is decoded in place. */
static long parse_argument(char *word)
{
	if (*word != 'x')
		return strtol(word, NULL, 0);

	char *end = word;

	for (const char *hex = word + 1; hex[0] && hex[1]; hex += 2)
		*end++ = (char)strtol((char[]){ hex[0], hex[1], '\0' }, NULL, 16);
	*end = '\0';
	return (long)word;
}

/* A byte at a time, so that the lines after a fork or an exec reach whoever takes over. */
static void read_line(char line[LINE_BYTES])
{
	memset(line, 0, LINE_BYTES);
	for (char *at = line; at < line + LINE_BYTES - 1; at++) {
		if (read(STDIN_FILENO, at, 1) != 1)
			_exit(EXIT_SUCCESS);
		if (*at == '\n')
			return;
	}
}

static void serve(void)
{
	for (;;) {
		char line[LINE_BYTES], *rest, *word;
		long arguments[ARGUMENTS_MAX] = { 0 };

		read_line(line);

		const char *verb = strtok_r(line, " \n", &rest);

		for (int i = 0; i < ARGUMENTS_MAX && (word = strtok_r(NULL, " \n", &rest)); i++)
			arguments[i] = parse_argument(word);

		long result = take(verb ? verb : "", arguments);

		answer(result == -1 ? -errno : result);
	}
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], again[1]))
		answer(0);
	serve();
}
