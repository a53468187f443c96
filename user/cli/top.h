/* What `top` shares between its two sources: the console, where scenes go and keys come from. */
#pragma once

#include "cli/live.h"
#include "views/top/screen.h"

struct console {
	struct terminal *terminal;
	struct screen *screen;
	uint64_t rested_ns; /* by clock_now(): an earlier frame would take too much of the time */
};

/* Says why if it fails. */
int console_open(struct console *console, enum actor_kind actors);
void console_close(struct console *console);

void console_draw(struct console *console, const struct scene *scene);

#define CONSOLE_NO_KEY (-1)
#define CONSOLE_HUNG_UP (-2)

/* Waits for a key, for either descriptor (-1: none) or for the time. */
int console_wait(const int fds[2], int timeout_ms);

/* These return the exit status. */
int top_live(const struct live_options *options, enum actor_kind actors);
int top_replay(const char *path, uint64_t step_ns, enum actor_kind actors);
