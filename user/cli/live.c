#include "cli/live.h"

#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/diag.h"
#include "base/privilege.h"
#include "base/signals.h"
#include "cli/live_capture.h"
#include "runtimes/dotnet_names.h"

/* Ctrl-C reaches a launched command too. This is its time to exit, so that we get its status. */
#define GRACE_NS NS_PER_S
/* The monitor has no descriptor that tells when the target has exited. */
#define EXIT_POLL_MS 50
/* To open the binaries of other users' processes, deleted ones included. */
#define STACK_PRIVILEGES                                              \
	(PRIVILEGE(CAP_SYS_PTRACE) | PRIVILEGE(CAP_DAC_READ_SEARCH) | \
	 PRIVILEGE(CAP_CHECKPOINT_RESTORE))

struct run {
	const struct live_options *options;
	const struct live_hooks *hooks;
	struct live_target target;
	const struct live_capture *capture;
	void *state; /* the capture's own, once it has been loaded */
	struct signals signals;
	uint64_t deadline; /* by clock_now() */
	bool stopping;	   /* a signal has asked us to */
};

static int call_hook(const struct run *run, int (*hook)(void *context))
{
	return hook ? hook(run->hooks->context) : 0;
}

/* Worth saying before "try sudo", which would not help. */
static int check_pids_exist(const id_list *pids)
{
	array_for_each(pid, pids)
		if (kill((pid_t)*pid, 0) && errno == ESRCH)
			return diag_fail(
				-ESRCH,
				"cannot trace pid %u: no such process; find its pid with ps or pgrep",
				*pid);
	return 0;
}

/* It takes none to read a command that we launched as the user whom we then become. */
static uint64_t label_privileges(const struct live_options *options)
{
	if (options->no_labels || (options->command && privilege_under_sudo()))
		return 0;
	return PRIVILEGE(CAP_SYS_PTRACE) | PRIVILEGE(CAP_DAC_READ_SEARCH);
}

static int hold_command(struct run *run)
{
	const struct live_options *options = run->options;

	if (options->tracer.stacks)
		dotnet_names_by_environment();
	return launch_hold(&run->target.launch,
			   &(struct launch_options){ options->command,
						     options->command_stdout_to_stderr,
						     options->full_screen });
}

static int begin(struct run *run)
{
	const struct live_options *options = run->options;
	const struct live_capture *capture = run->capture;
	int err = check_pids_exist(&options->pids);

	if (!err && options->command)
		err = hold_command(run);
	/* After the fork, so that the command gets the signals as we got them. */
	if (!err && (err = signals_open(&run->signals, options->extra_signal)))
		diag_print("cannot watch for signals: %s", diag_reason(err));
	if (!err)
		err = capture->load(&run->state, &run->target);
	if (!err)
		err = call_hook(run, run->hooks->loaded);
	if (!err && capture->before_drop)
		err = capture->before_drop(run->state);
	if (!err && (err = privilege_drop(options->keep_privileges | label_privileges(options) |
					  (options->tracer.stacks ? STACK_PRIVILEGES : 0))))
		diag_print("cannot give up privileges: %s; check SUDO_UID and SUDO_GID",
			   diag_reason(err));
	if (!err && capture->after_drop)
		err = capture->after_drop(run->state);
	if (!err && options->command)
		err = launch_release(&run->target.launch);
	run->deadline = options->duration_ns ? clock_now() + options->duration_ns : UINT64_MAX;
	return err;
}

/* A full screen stays up after its target has ended, until the user leaves. */
static bool ends_with_target(const struct run *run)
{
	return !run->options->full_screen || run->stopping;
}

static int take_signals(struct run *run)
{
	siginfo_t info;
	int number, err = 0;

	while (!err && (number = signals_next(&run->signals, &info))) {
		if (number == run->options->extra_signal) {
			err = call_hook(run, run->hooks->signalled);
			continue;
		}

		bool command_got_it =
			run->options->command && number == SIGINT && info.si_code == SI_KERNEL;

		run->deadline = MIN(run->deadline, clock_now() + (command_got_it ? GRACE_NS : 0));
		run->stopping = true;
	}
	return err;
}

/* Returns whether to go on. */
static bool wait_for_work(const struct run *run, uint64_t most_ns)
{
	const struct live_options *options = run->options;
	struct pollfd ready[] = { { run->capture->fd(run->state), POLLIN },
				  { run->signals.fd, POLLIN } };
	uint64_t timeout_ms = (uint64_t)run->capture->timeout_ms(run->state);

	timeout_ms = MIN(timeout_ms, most_ns / NS_PER_MS + 1);
	if ((options->command || options->pids.count) && ends_with_target(run))
		timeout_ms = MIN(timeout_ms, EXIT_POLL_MS);
	if (run->hooks->wait)
		return run->hooks->wait(run->hooks->context, run->signals.fd, (int)timeout_ms);
	poll(ready, ARRAY_SIZE(ready), (int)timeout_ms);
	return true;
}

static int follow(struct run *run)
{
	for (;;) {
		int err = run->capture->poll(run->state);
		uint64_t now = clock_now();

		if (!err)
			err = call_hook(run, run->hooks->polled);
		if (err || now >= run->deadline ||
		    (run->capture->has_target_ended(run->state) && ends_with_target(run)) ||
		    !wait_for_work(run, run->deadline - now))
			return err;
		if (run->options->prunes)
			model_prune(run->target.model);
		err = take_signals(run);
		if (err)
			return err;
	}
}

int live_run(const struct live_options *options, struct model *model,
	     const struct live_hooks *hooks)
{
	struct run run = {
		.options = options,
		.hooks = hooks,
		.target = { options, model },
		.capture = options->aggregate ? &live_monitor : &live_tracer,
		.signals.fd = -1,
	};
	struct launch *launch = &run.target.launch;
	int err = begin(&run);
	bool could_not_exec = err && launch->ended;

	if (!err)
		err = follow(&run);
	if (!err)
		err = run.capture->settle(run.state);
	if (!err)
		err = call_hook(&run, hooks->finished);
	if (run.state)
		run.capture->free(run.state);
	launch_close(launch);
	signals_close(&run.signals);

	if (err && !could_not_exec)
		return EXIT_FAILURE;
	if (options->command && !launch_reap(launch, false))
		diag_print("%s is still running, untraced, as pid %d", launch->name, launch->pid);
	return launch->status;
}
