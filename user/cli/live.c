#include "cli/live.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/diag.h"
#include "base/privilege.h"
#include "base/signals.h"
#include "base/units.h"
#include "capture/launch.h"
#include "runtimes/dotnet_names.h"
#include "runtimes/labeller.h"

/* Ctrl-C reaches a launched command too. This is its time to exit, so that we get its status. */
#define GRACE_NS NS_PER_S
#define READER_NICENESS (-10)
/* The monitor has no descriptor that tells when the target has exited. */
#define EXIT_POLL_MS 50
/* To open the binaries of other users' processes, deleted ones included. */
#define STACK_PRIVILEGES                                              \
	(PRIVILEGE(CAP_SYS_PTRACE) | PRIVILEGE(CAP_DAC_READ_SEARCH) | \
	 PRIVILEGE(CAP_CHECKPOINT_RESTORE))

const struct option_spec live_target_specs[] = {
	{ "pid", 'p', "PID[,PID]", option_ids, offsetof(struct live_options, pids),
	  "attach to running processes" },
	{ "duration", 'd', "TIME", option_duration, offsetof(struct live_options, duration_ns),
	  "stop after TIME: 10, 500ms, 2m" },
	{ "wait", 0, NULL, option_flag, offsetof(struct live_options, wait_for_children),
	  "go on until the target's children have exited too" },
	{ 0 },
};

const struct option_spec live_capture_specs[] = {
	{ "buffer", 0, "SIZE", option_bytes, offsetof(struct live_options, tracer.buffer_bytes),
	  "size of the ring buffer (default 8M to 64M, by need)" },
	{ "debuginfod", 0, NULL, option_flag, offsetof(struct live_options, tracer.debuginfod),
	  "download debug files from DEBUGINFOD_URLS" },
	{ "perf-faults", 0, NULL, option_flag, offsetof(struct live_options, tracer.perf_faults),
	  "use perf events in place of the fault tracepoints" },
	{ "dotnet-names", 0, NULL, option_flag, offsetof(struct live_options, dotnet_names),
	  "ask a running .NET process to name its methods" },
	{ "no-labels", 0, NULL, option_flag, offsetof(struct live_options, no_labels),
	  "do not read the target's memory to label it" },
	{ 0 },
};

const struct option_spec live_machine_specs[] = {
	{ "all", 'a', NULL, option_flag, offsetof(struct live_options, monitor.all),
	  "every process, summed up in the kernel" },
	{ "cgroup", 0, "PATH", option_text, offsetof(struct live_options, monitor.cgroup),
	  "the same for a cgroup and its descendants" },
	{ "interval", 'i', "TIME", option_duration,
	  offsetof(struct live_options, monitor.interval_ns), "how long each sum runs" },
	{ "max-processes", 0, "N", option_count, offsetof(struct live_options, monitor.rows),
	  "room for N active processes a second (default 8192)" },
	{ 0 },
};

struct run {
	const struct live_options *options;
	const struct live_hooks *hooks;
	struct model *model;
	struct tracer *tracer; /* one of these two */
	struct monitor *monitor;
	struct labeller *labeller; /* or NULL */
	dotnet_names asked;
	struct launch launch;
	struct signals signals;
	uint64_t deadline;   /* by clock_now() */
	uint32_t last_ended; /* this process and all before it have ended */
};

static int check_machine_options(const struct command *command, struct live_options *options)
{
	struct monitor_options *monitor = &options->monitor;

	if (monitor->all + (monitor->cgroup != NULL) + (options->pids.count > 0) > 1)
		return options_usage_error(command, "give only one of -a, --cgroup and -p");
	options->aggregate |= monitor->all || monitor->cgroup;
	monitor->all |=
		options->aggregate && !monitor->cgroup && !options->pids.count && !options->command;
	options->no_labels |= options->aggregate && !options->full_screen;
	monitor->perf_faults = options->tracer.perf_faults;
	monitor->verbose = options->tracer.verbose;
	if (!options->aggregate && (monitor->interval_ns || monitor->rows))
		return options_usage_error(command, "-i and --max-processes need -a or --cgroup");
	if (options->aggregate && options->tracer.stacks && !options->full_screen)
		return options_usage_error(command,
					   "-a and --cgroup have only sums, and no stacks");
	if (monitor->interval_ns && monitor->interval_ns < NS_PER_MS)
		return options_usage_error(command, "--interval must be at least 1ms");
	if (monitor->rows > MONITOR_ROWS_MAX)
		return options_usage_error(command, "--max-processes can be at most %d",
					   MONITOR_ROWS_MAX);
	return OPTIONS_PARSED;
}

int live_check_options(const struct command *command, struct live_options *options,
		       const struct operands *operands)
{
	options->command = operands->command;
	options->tracer.verbose = operands->verbose;
	if (options->command && options->pids.count)
		return options_usage_error(command, "give either -p PID or -- COMMAND, not both");
	if (check_machine_options(command, options) != OPTIONS_PARSED)
		return EXIT_USAGE;
	if (!options->command && !options->pids.count && !options->aggregate)
		return options_usage_error(command, "nothing to trace: give -p PID or -- COMMAND");
	if (options->tracer.debuginfod && !options->tracer.stacks)
		return options_usage_error(
			command, "--debuginfod finds names for stacks, and none are being taken");
	if (options->dotnet_names && (!options->tracer.stacks || !options->pids.count))
		return options_usage_error(
			command,
			"--dotnet-names is for stacks with -p; a launched command has names anyway");
	if (options->tracer.buffer_bytes > TRACER_BUFFER_MAX)
		return options_usage_error(command, "--buffer can be at most %s",
					   units_bytes(TRACER_BUFFER_MAX));
	return OPTIONS_PARSED;
}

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

static int attach(struct run *run)
{
	const id_list *pids = &run->options->pids;

	if (run->options->command)
		return tracer_await_exec(run->tracer, (uint32_t)run->launch.pid);
	return tracer_attach(run->tracer, pids->items, pids->count);
}

static int begin(struct run *run)
{
	const struct live_options *options = run->options;
	int err = check_pids_exist(&options->pids);

	if (options->command && options->tracer.stacks)
		dotnet_names_by_environment();
	if (!err && options->command)
		err = launch_hold(&run->launch,
				  &(struct launch_options){ options->command,
							    options->command_stdout_to_stderr,
							    options->full_screen });
	/* After the fork, so that the command gets the signals as we got them. */
	if (!err && (err = signals_open(&run->signals, options->extra_signal)))
		diag_print("cannot watch for signals: %s", diag_reason(err));
	/* A target with many busy threads must not starve its reader. It is fine if we may not. */
	if (!options->aggregate && getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, READER_NICENESS);
	if (!options->no_labels && !options->aggregate)
		run->labeller = labeller_new(run->model);
	if (!err && options->aggregate)
		err = monitor_new(&run->monitor, &options->monitor, run->model);
	else if (!err)
		err = tracer_new(&run->tracer, &options->tracer, run->model);
	for (size_t i = 0; !err && options->dotnet_names && i < options->pids.count; i++)
		err = dotnet_names_start(&run->asked, options->pids.items[i]);
	if (!err)
		err = call_hook(run, run->hooks->loaded);
	if (!err && run->monitor)
		err = monitor_start(run->monitor, options->pids.items, options->pids.count,
				    (uint32_t)run->launch.pid);
	if (!err && (err = privilege_drop(options->keep_privileges | label_privileges(options) |
					  (options->tracer.stacks ? STACK_PRIVILEGES : 0))))
		diag_print("cannot give up privileges: %s; check SUDO_UID and SUDO_GID",
			   diag_reason(err));
	/* After the drop, since attaching already reads the target's binaries. */
	if (!err && run->tracer)
		err = attach(run);
	if (!err && options->command)
		err = launch_release(&run->launch);
	run->deadline = options->duration_ns ? clock_now() + options->duration_ns : UINT64_MAX;
	return err;
}

static bool is_monitoring_over(struct run *run)
{
	const struct live_options *options = run->options;
	bool by_pid = !options->monitor.all && !options->monitor.cgroup;
	bool over = options->command ? launch_reap(&run->launch, false)
				     : monitor_is_done(run->monitor, false);

	if (over && by_pid && options->wait_for_children)
		over = monitor_is_done(run->monitor, true);
	return over && !options->full_screen;
}

static bool is_over(struct run *run)
{
	if (run->monitor)
		return is_monitoring_over(run);
	if (run->options->command) {
		const struct process *command =
			model_find_pid(run->model, (uint32_t)run->launch.pid);

		/* Until the model has seen its exit, it may lack its last children too. */
		if ((command && !command->ended) || !launch_reap(&run->launch, command))
			return false;
	}
	for (const struct process *process =
		     model_next_process(run->model, model_process(run->model, run->last_ended));
	     process; process = model_next_process(run->model, process)) {
		if (!process->ended)
			return !run->options->wait_for_children &&
			       (process->parent || run->options->command);
		run->last_ended = process->id;
	}
	return true;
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
	}
	return err;
}

/* Returns whether to go on. */
static bool wait_for_work(const struct run *run, uint64_t most_ns)
{
	const struct live_options *options = run->options;
	struct pollfd ready[] = { { run->tracer ? tracer_fd(run->tracer) : -1, POLLIN },
				  { run->signals.fd, POLLIN } };
	uint64_t timeout_ms =
		run->monitor ? (uint64_t)monitor_timeout_ms(run->monitor) : TRACER_POLL_MS;

	timeout_ms = MIN(timeout_ms, most_ns / NS_PER_MS + 1);
	if (run->hooks->wait)
		return run->hooks->wait(run->hooks->context, run->signals.fd, (int)timeout_ms);
	if (options->command || options->pids.count)
		timeout_ms = MIN(timeout_ms, EXIT_POLL_MS);
	poll(ready, ARRAY_SIZE(ready), (int)timeout_ms);
	return true;
}

static int follow(struct run *run)
{
	for (;;) {
		int err = run->monitor ? monitor_poll(run->monitor) : tracer_poll(run->tracer);
		uint64_t now = clock_now();

		if (!err)
			err = call_hook(run, run->hooks->polled);
		if (err || now >= run->deadline || is_over(run) ||
		    !wait_for_work(run, run->deadline - now))
			return err;
		if (run->options->prunes)
			model_prune(run->model);
		err = take_signals(run);
		if (err)
			return err;
	}
}

int live_run(const struct live_options *options, struct model *model,
	     const struct live_hooks *hooks)
{
	struct run run = { .options = options, .hooks = hooks, .model = model, .signals.fd = -1 };
	int err = begin(&run);
	bool could_not_exec = err && run.launch.ended;

	if (!err)
		err = follow(&run);
	if (!err && run.monitor)
		monitor_settle(run.monitor);
	else if (!err)
		err = tracer_settle(run.tracer);
	if (!err && run.labeller)
		labeller_settle(run.labeller);
	if (!err)
		err = call_hook(&run, hooks->finished);
	monitor_free(run.monitor);
	tracer_free(run.tracer);
	dotnet_names_stop(&run.asked);
	labeller_free(run.labeller);
	launch_close(&run.launch);
	signals_close(&run.signals);

	if (err && !could_not_exec)
		return EXIT_FAILURE;
	if (options->command && !launch_reap(&run.launch, false))
		diag_print("%s is still running, untraced, as pid %d", run.launch.name,
			   run.launch.pid);
	return run.launch.status;
}
