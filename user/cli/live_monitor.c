/* A live run of the monitor, which sums up the faults of many processes. */
#include "cli/live_capture.h"

struct monitoring {
	struct live_target *target;
	struct monitor *monitor;
};

static int load(void **self, struct live_target *target)
{
	struct monitoring *monitoring = *self = must_alloc(1, sizeof(*monitoring));

	monitoring->target = target;
	return monitor_new(&monitoring->monitor, &target->options->monitor, target->model);
}

static int start(void *self)
{
	const struct monitoring *monitoring = self;
	const id_list *pids = &monitoring->target->options->pids;

	return monitor_start(monitoring->monitor, pids->items, pids->count,
			     (uint32_t)monitoring->target->launch.pid);
}

static int poll_monitor(void *self)
{
	return monitor_poll(((struct monitoring *)self)->monitor);
}

static bool has_target_ended(void *self)
{
	const struct monitoring *monitoring = self;
	const struct live_options *options = monitoring->target->options;
	bool by_pid = !options->monitor.all && !options->monitor.cgroup;
	bool ended = options->command ? launch_reap(&monitoring->target->launch, false)
				      : monitor_is_done(monitoring->monitor, false);

	if (ended && by_pid && options->wait_for_children)
		return monitor_is_done(monitoring->monitor, true);
	return ended;
}

static int fd(const void *self UNUSED)
{
	return -1;
}

static int timeout_ms(const void *self)
{
	return monitor_timeout_ms(((const struct monitoring *)self)->monitor);
}

static int settle(void *self)
{
	monitor_settle(((struct monitoring *)self)->monitor);
	return 0;
}

static void free_monitoring(void *self)
{
	monitor_free(((struct monitoring *)self)->monitor);
	free(self);
}

const struct live_capture live_monitor = {
	.load = load,
	.before_drop = start,
	.poll = poll_monitor,
	.has_target_ended = has_target_ended,
	.fd = fd,
	.timeout_ms = timeout_ms,
	.settle = settle,
	.free = free_monitoring,
};
