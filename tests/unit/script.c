#include "script.h"

#include <stdlib.h>

#include "base/util.h"

struct script script_begin(void)
{
	struct script script = { model_new(), 1, 100 };

	script_send(&script, 0, 0, (struct event){ EVENT_START, .start = { .page_size = PAGE } });
	script_send(
		&script, CAUSE_BASELINE, 0,
		(struct event){ EVENT_PROCESS, .life = { PROCESS_ATTACH, 100, .comm = "target" } });
	return script;
}

int script_setup(void **state)
{
	struct script *script = *state = must_alloc(1, sizeof(*script));

	*script = script_begin();
	script_mmap(script, SCRIPT_BASE, 1024, ANON, 0, false);
	return 0;
}

int script_teardown(void **state)
{
	struct script *script = *state;

	model_free(script->model);
	free(script);
	return 0;
}

const struct process *script_process(const struct script *script)
{
	return model_process(script->model, script->process);
}

void script_send(struct script *script, enum cause cause, enum call call, struct event event)
{
	event.process = script->process;
	event.time_ns = script->now += 1000;
	event.origin = (struct origin){ .tid = script->tid, .cause = cause, .call = call };
	model_apply(script->model, &event);
}

void script_name(struct script *script, uint32_t id, const char *path)
{
	script_send(script, 0, 0, (struct event){ EVENT_NAME, .name = { id, path, 1, id } });
}

static struct event area_event(uint64_t first, uint64_t count, uint32_t flags)
{
	return (struct event){ EVENT_AREA, .area = { first * PAGE, first * PAGE,
						     (first + count) * PAGE, .flags = flags } };
}

void script_mmap(struct script *script, uint64_t first, uint64_t count, uint32_t flags,
		 uint32_t name, bool fixed)
{
	struct event event = area_event(first, count, flags);

	event.area.name = name;
	event.area.fresh = true;
	event.area.fixed = fixed;
	script_send(script, CAUSE_POPULATE, CALL_MMAP, event);
	script_return(script, CALL_MMAP, first, count, 0);
}

void script_see_area(struct script *script, enum call call, uint64_t first, uint64_t count,
		     uint32_t flags)
{
	script_send(script, CAUSE_POPULATE, call, area_event(first, count, flags));
	script_return(script, call, first, count, 0);
}

void script_munmap(struct script *script, uint64_t first, uint64_t count)
{
	struct event event = area_event(first + count, 0, 0);

	event.area.hole = first * PAGE;
	script_send(script, CAUSE_POPULATE, CALL_MUNMAP, event);
	script_return(script, CALL_MUNMAP, first, count, 0);
}

void script_mremap(struct script *script, uint64_t from, uint64_t to, uint64_t count)
{
	script_send(script, CAUSE_POPULATE, CALL_MREMAP,
		    (struct event){ EVENT_MOVE, .move = { from * PAGE, to * PAGE, count * PAGE } });
}

void script_return(struct script *script, enum call call, uint64_t first, uint64_t count,
		   uint32_t error)
{
	script_send(script, CAUSE_POPULATE, call,
		    (struct event){ EVENT_CALL,
				    .call = { first * PAGE, count * PAGE, .error = error } });
}

void script_fault(struct script *script, uint64_t first, uint32_t count, enum entry before,
		  enum entry after, uint8_t flags)
{
	script_send(script, CAUSE_FAULT, 0,
		    (struct event){ EVENT_FAULT,
				    .fault = { first * PAGE, count, before, after, flags } });
}

void script_write(struct script *script, uint64_t first, uint32_t count)
{
	script_fault(script, first, count, ENTRY_NONE, ENTRY_RESIDENT, FAULT_WRITE);
}
