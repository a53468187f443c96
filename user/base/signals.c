#include "base/signals.h"

#include <errno.h>
#include <unistd.h>

#include "base/util.h"

static sigset_t stop_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct sigaction action;

		/* Under nohup a hang-up must stay unseen, and a blocked signal is never ignored. */
		sigaction(numbers[i], NULL, &action);
		if (numbers[i] != SIGHUP || action.sa_handler != SIG_IGN)
			sigaddset(&set, numbers[i]);
	}
	return set;
}

int signals_open(struct signals *signals, int extra)
{
	sigset_t set = stop_signals();

	if (extra)
		sigaddset(&set, extra);
	sigprocmask(SIG_BLOCK, &set, &signals->original_mask);
	signals->fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	return signals->fd < 0 ? -errno : 0;
}

int signals_next(const struct signals *signals, struct signalfd_siginfo *info)
{
	struct signalfd_siginfo received;

	if (read(signals->fd, &received, sizeof(received)) != sizeof(received))
		return 0;
	if (info)
		*info = received;
	return (int)received.ssi_signo;
}

void signals_stop_catching(void)
{
	sigset_t set = stop_signals();

	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

void signals_close(struct signals *signals)
{
	if (signals->fd >= 0)
		close(signals->fd);
	signals->fd = -1;
}

static void do_nothing(int number UNUSED)
{
}

void signals_survive_write_errors(void)
{
	static const int numbers[] = { SIGPIPE, SIGXFSZ };

	/* A handler, because SIG_IGN would be inherited by a launched command. */
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (signal(numbers[i], do_nothing) == SIG_IGN)
			signal(numbers[i], SIG_IGN);
}
