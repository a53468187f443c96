/* The console of `top`: draws at a pace that leaves time for the capture, and reads keys. */
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/top.h"
#include "views/top/terminal.h"

#define FRAME_NS (100 * NS_PER_MS)
/* After a slow frame, so many times as long is left to the capture. */
#define REST_FACTOR 9

int console_open(struct console *console, enum actor_kind actors)
{
	int err = terminal_open(&console->terminal);

	if (!err)
		console->screen = screen_new(actors);
	return err;
}

void console_close(struct console *console)
{
	if (console->screen)
		screen_free(console->screen);
	terminal_close(console->terminal);
	*console = (struct console){ 0 };
}

void console_draw(struct console *console, const struct scene *scene)
{
	uint64_t began_ns = clock_now();
	char *complaint = terminal_take_complaint(console->terminal);

	if (complaint)
		screen_say(console->screen, complaint);
	screen_draw(console->screen, scene);

	uint64_t now = clock_now();

	console->rested_ns = now + MAX(FRAME_NS, REST_FACTOR * (now - began_ns));
}

int console_wait(const int fds[2], int timeout_ms)
{
	struct pollfd ready[] = { { STDIN_FILENO, POLLIN },
				  { fds[0], POLLIN },
				  { fds[1], POLLIN } };
	int key = getch(); /* ncurses may have read ahead */

	if (key == ERR) {
		poll(ready, ARRAY_SIZE(ready), timeout_ms);
		key = getch();
	}
	if (ready[0].revents & (POLLHUP | POLLERR | POLLNVAL))
		return CONSOLE_HUNG_UP;
	return key == ERR ? CONSOLE_NO_KEY : key;
}
