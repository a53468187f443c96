#include "capture/reader.h"

#include <errno.h>
#include <sched.h>
#include <sys/epoll.h>
#include <unistd.h>

struct reader {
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
	struct reader *reader = context;
	const struct record_head *head = record;

	if (head->type == RECORD_MARK)
		reader->marked = true;
	else
		reader->handler(reader->context, head, size);
	/* Chasing the writer would never end, and would cut every run of faults short. */
	return head->time_ns > reader->stop_after_ns ? -EAGAIN : 0;
}

int reader_new(struct reader **result, struct probes *probes, record_handler *handler,
	       void *context)
{
	struct reader *reader = must_alloc(1, sizeof(*reader));
	int ring_fd = bpf_map__fd(probes->skeleton->maps.ring);
	/* Edge-triggered: a ring that merely holds records must not wake us. */
	struct epoll_event wake = { .events = EPOLLIN | EPOLLET };

	*reader = (struct reader){ .probes = probes, .handler = handler, .context = context };
	reader->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (reader->epoll >= 0 && !epoll_ctl(reader->epoll, EPOLL_CTL_ADD, ring_fd, &wake))
		reader->ring = ring_buffer__new(ring_fd, take_record, reader, NULL);
	if (!reader->ring) {
		int err = -errno;

		reader_free(reader);
		return loader_fail(err, "map the ring buffer");
	}
	*result = reader;
	return 0;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	ring_buffer__free(reader->ring);
	if (reader->epoll >= 0)
		close(reader->epoll);
	free(reader);
}

int reader_fd(const struct reader *reader)
{
	return reader->epoll;
}

void reader_drain(struct reader *reader)
{
	epoll_wait(reader->epoll, &(struct epoll_event){ 0 }, 1, 0);
	reader->stop_after_ns = reader->probes->start_ns + probes_now(reader->probes);
	ring_buffer__consume(reader->ring);
	__atomic_store_n(&reader->probes->skeleton->bss->reader_woken, false, __ATOMIC_RELAXED);
}

void reader_catch_up(struct reader *reader)
{
	enum request_result result;

	reader->marked = false;
	do {
		reader_drain(reader);
		result = probes_request(reader->probes->skeleton->progs.request_mark);
	} while (result == REQUEST_MORE);
	for (; result == REQUEST_DONE && !reader->marked; sched_yield())
		reader_drain(reader);
}
