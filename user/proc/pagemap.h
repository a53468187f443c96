/* Which pages of a process are there, from /proc/PID/pagemap. It needs no privilege. */
#pragma once

#include "proc/smaps.h"

struct pagemap {
	int fd;
	uint64_t page_size;
	bool no_scan;	     /* the kernel has no PAGEMAP_SCAN, so every entry must be read */
	uint64_t zero_frame; /* then: the zero page's frame, or 0 if we may not see frames */
};

/* Returns 0 or -errno, and prints nothing. */
int pagemap_open(struct pagemap *pagemap, uint32_t pid);
void pagemap_close(struct pagemap *pagemap);

/* ENTRY_RESIDENT for any page that is present, the zero page too; ENTRY_UNKNOWN on failure. */
enum entry pagemap_entry(const struct pagemap *pagemap, uint64_t address);
/* Present, and not this process's alone: shared since a fork, a file's, or the zero page. */
bool pagemap_is_shared(const struct pagemap *pagemap, uint64_t address);

typedef void window_listener(void *context, const struct window *window);

/* Tells of each window that has something of the area. A page is `dirty` if it is anonymous. */
int pagemap_scan(struct pagemap *pagemap, const struct smaps_area *area, window_listener *listener,
		 void *context);
