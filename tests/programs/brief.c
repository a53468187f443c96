/*
 * usage: brief COUNT [NAME]
 *
 * Runs COUNT children, one after the other, that each touch some pages and exit. Every second one
 * execs first. They call themselves NAME ("child"), in which a # stands for their number. For each
 * it prints the pid, and the minor and major faults that wait4(2) reports.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGES 16

static _Noreturn void live_briefly(const char *name)
{
	size_t size = PAGES * (size_t)getpagesize();
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	prctl(PR_SET_NAME, name);
	if (memory != MAP_FAILED)
		memset(memory, 1, size);
	_exit(memory == MAP_FAILED);
}

static _Noreturn void be_child(long number, const char *pattern)
{
	int plain = (int)strcspn(pattern, "#");
	char name[32];

	if (pattern[plain])
		snprintf(name, sizeof(name), "%.*s%ld", plain, pattern, number);
	else
		snprintf(name, sizeof(name), "%s", pattern);
	if (number % 2)
		execl("/proc/self/exe", "brief", "--child", name, NULL);
	live_briefly(name);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return EXIT_FAILURE;
	if (argc == 3 && !strcmp(argv[1], "--child"))
		live_briefly(argv[2]);
	for (long number = 0, count = strtol(argv[1], NULL, 10); number < count; number++) {
		struct rusage usage;
		int status;
		pid_t child = fork();

		if (!child)
			be_child(number, argc > 2 ? argv[2] : "child");
		if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status)
			return EXIT_FAILURE;
		printf("%d %ld %ld\n", child, usage.ru_minflt, usage.ru_majflt);
	}
	return EXIT_SUCCESS;
}
