#include "capture/drain.h"

#include <errno.h>
#include <sched.h>
#include <sys/epoll.h>
#include <unistd.h>

struct drain {
	struct probes *probes;
	struct ring_buffer *ring;
	int epoll;
	record_handler *handler;
	void *context;
	uint64_t stop_after_ns;
	bool marked;
};

static int take_record(void *context, void *record, size_t size)
{
	struct drain *drain = context;
	const struct record_head *head = record;

	if (head->type == RECORD_MARK)
		drain->marked = true;
	else
		drain->handler(drain->context, head, size);
	/* Chasing the writer would never end, and would cut every run of faults short. */
	return head->time_ns > drain->stop_after_ns ? -EAGAIN : 0;
}

int drain_new(struct drain **result, struct probes *probes, record_handler *handler, void *context)
{
	struct drain *drain = must_alloc(1, sizeof(*drain));
	int ring_fd = bpf_map__fd(probes->skeleton->maps.ring);
	/* Edge-triggered: a ring that merely holds records must not wake us. */
	struct epoll_event wake = { .events = EPOLLIN | EPOLLET };

	*drain = (struct drain){ .probes = probes, .handler = handler, .context = context };
	drain->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (drain->epoll >= 0 && !epoll_ctl(drain->epoll, EPOLL_CTL_ADD, ring_fd, &wake))
		drain->ring = ring_buffer__new(ring_fd, take_record, drain, NULL);
	if (!drain->ring) {
		int err = -errno;

		drain_free(drain);
		return loader_fail(err, "map the ring buffer");
	}
	*result = drain;
	return 0;
}

void drain_free(struct drain *drain)
{
	if (!drain)
		return;
	ring_buffer__free(drain->ring);
	if (drain->epoll >= 0)
		close(drain->epoll);
	free(drain);
}

int drain_fd(const struct drain *drain)
{
	return drain->epoll;
}

void drain_now(struct drain *drain)
{
	epoll_wait(drain->epoll, &(struct epoll_event){ 0 }, 1, 0);
	drain->stop_after_ns = drain->probes->start_ns + probes_now(drain->probes);
	ring_buffer__consume(drain->ring);
	__atomic_store_n(&drain->probes->skeleton->bss->reader_woken, false, __ATOMIC_RELAXED);
}

void drain_catch_up(struct drain *drain)
{
	enum request_result result;

	drain->marked = false;
	do {
		drain_now(drain);
		result = probes_request(drain->probes->skeleton->progs.request_mark);
	} while (result == REQUEST_MORE);
	for (; result == REQUEST_DONE && !drain->marked; sched_yield())
		drain_now(drain);
}
