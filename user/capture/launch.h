/* A child that waits until the tracer is ready, then runs a command as the user who ran sudo. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct launch_options {
	char *const *argv;
	bool stdout_to_stderr;
	bool off_terminal; /* standard streams that are a terminal become /dev/null */
};

struct launch {
	pid_t pid;  /* 0: nothing was launched */
	int socket; /* to the held child; -1 once it is released */
	const char *name;
	bool ended;
	int status; /* once ended, as a shell gives it: the exit code, or 128 + signal */
};

/* These two report their own failures and return -errno. */
int launch_hold(struct launch *launch, const struct launch_options *options);
/* Returns once the exec is done. If it failed, `status` is 126 or 127. */
int launch_release(struct launch *launch);

/* Whether the command has ended, reaping it if so. */
bool launch_reap(struct launch *launch, bool block);
/* A child still held exits without running anything; a running command is left alone. */
void launch_close(struct launch *launch);
