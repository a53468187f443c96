/* Signals as a descriptor to poll, so that no handler and no global flag is needed. */
#pragma once

#include <signal.h>
#include <sys/signalfd.h>

struct signals {
	int fd;
	sigset_t original_mask;
};

/* Takes SIGINT, SIGTERM and SIGHUP, and `extra` unless it is 0. Returns 0 or -errno. */
int signals_open(struct signals *signals, int extra);
/* The next pending signal's number, or 0. `info` may be NULL. */
int signals_next(const struct signals *signals, struct signalfd_siginfo *info);
/* From now on Ctrl-C and SIGTERM kill: the second one must not wait for a stuck clean-up. */
void signals_stop_catching(void);
void signals_close(struct signals *signals);

/* Makes a closed pipe or a file size limit an error from write(2). Undone by exec. */
void signals_survive_write_errors(void);
