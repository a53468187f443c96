#include "capture/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/privilege.h"

#define EXIT_SIGNALLED 128

static void leave_terminal(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && null >= 0; fd++)
		if (isatty(fd))
			dup2(null, fd);
}

static _Noreturn void run_child(int socket, const struct launch_options *options)
{
	int err = privilege_become_caller();
	char go;

	/* If the tracer fails or is killed first, the socket closes and the command never runs. */
	if (read(socket, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	if (options->stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (options->off_terminal)
		leave_terminal();
	if (!err) {
		execvp(options->argv[0], options->argv);
		err = -errno;
	}
	send(socket, &err, sizeof(err), MSG_NOSIGNAL);
	_exit(err == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int launch_hold(struct launch *launch, const struct launch_options *options)
{
	int ends[2];

	*launch = (struct launch){ .socket = -1, .name = options->argv[0] };
	/* Inherited as ignored, it would have the kernel throw the exit status away. */
	signal(SIGCHLD, SIG_DFL);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return diag_fail(-errno, "cannot start %s: %s", launch->name, diag_reason(errno));

	pid_t pid = fork();
	int err = pid < 0 ? -errno : 0;

	close(ends[pid ? 1 : 0]);
	if (!pid)
		run_child(ends[1], options);
	if (err) {
		close(ends[0]);
		return diag_fail(err, "cannot start %s: %s", launch->name, diag_reason(err));
	}
	launch->pid = pid;
	launch->socket = ends[0];
	return 0;
}

int launch_release(struct launch *launch)
{
	int err = 0;

	/* A successful exec closes the other end with nothing written. */
	if (send(launch->socket, "", 1, MSG_NOSIGNAL) != 1 ||
	    recv(launch->socket, &err, sizeof(err), MSG_WAITALL) < 0)
		err = -errno;
	close(launch->socket);
	launch->socket = -1;
	if (!err)
		return 0;
	launch_reap(launch, true);
	if (err == -ENOENT)
		return diag_fail(
			err,
			"cannot run %s: command not found; check its name, or give its full path",
			launch->name);
	return diag_fail(err, "cannot run %s: %s; check that it is a program that %s may execute",
			 launch->name, diag_reason(err),
			 getenv("SUDO_UID") ? "the user who ran sudo" : "you");
}

bool launch_reap(struct launch *launch, bool block)
{
	int status;

	if (launch->pid && !launch->ended &&
	    waitpid(launch->pid, &status, block ? 0 : WNOHANG) > 0) {
		launch->ended = true;
		launch->status =
			WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALLED + WTERMSIG(status);
	}
	return launch->ended;
}

void launch_close(struct launch *launch)
{
	if (!launch->pid || launch->socket < 0)
		return;
	close(launch->socket);
	launch->socket = -1;
	launch_reap(launch, true);
}
