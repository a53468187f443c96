/* Feeds a model the events that the kernel side would send. Addresses are in pages. */
#pragma once

#include "model/model.h"

#define PAGE 4096ULL
#define ANON (AREA_READ | AREA_WRITE | AREA_ANONYMOUS)

struct script {
	struct model *model;
	uint32_t process, tid;
	uint64_t now;
};

/* A model that has attached to process 1, pid 100, which has nothing mapped. */
struct script script_begin(void);
const struct process *script_process(const struct script *script);

/* A test whose state is a script that has begun, with 1024 anonymous pages at SCRIPT_BASE. */
#define SCRIPT_TEST(name) cmocka_unit_test_setup_teardown(name, script_setup, script_teardown)
#define SCRIPT_BASE 0x10000ULL
int script_setup(void **state);
int script_teardown(void **state);

/* Fills in the process, the thread and the time. */
void script_send(struct script *script, enum cause cause, enum call call, struct event event);
void script_name(struct script *script, uint32_t id, const char *path);
void script_mmap(struct script *script, uint64_t first, uint64_t count, uint32_t flags,
		 uint32_t name, bool fixed);
/* What another call saw there afterwards. */
void script_see_area(struct script *script, enum call call, uint64_t first, uint64_t count,
		     uint32_t flags);
void script_munmap(struct script *script, uint64_t first, uint64_t count);
void script_mremap(struct script *script, uint64_t from, uint64_t to, uint64_t count);
void script_return(struct script *script, enum call call, uint64_t first, uint64_t count,
		   uint32_t error);
void script_fault(struct script *script, uint64_t first, uint32_t count, enum entry before,
		  enum entry after, uint8_t flags);
void script_write(struct script *script, uint64_t first, uint32_t count);
