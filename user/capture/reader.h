/* Drains the ring, handing each record to one function. */
#pragma once

#include "capture/probes.h"

typedef void record_handler(void *context, const struct record_head *head, size_t size);

struct reader;

/* Reports its own failure, and returns -errno. */
int reader_new(struct reader **reader, struct probes *probes, record_handler *handler,
	       void *context);
void reader_free(struct reader *reader);

/* Readable when the kernel side asks for an early drain. */
int reader_fd(const struct reader *reader);
/* Handles what is there now, and returns even while a storm goes on adding more. */
void reader_drain(struct reader *reader);
/* Also waits for the records that are still being written. */
void reader_catch_up(struct reader *reader);
