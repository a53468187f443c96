/* Where data goes, and the signals that end a run. */
#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/signals.h"
#include "captured.h"
#include "unit.h"

static void a_failed_write_is_reported_once(void **state UNUSED)
{
	struct output output;
	struct captured captured;

	assert_int_equal(output_open(&output, "/dev/full"), 0);
	captured_begin(&captured, stderr);
	fputs("one", output.stream);

	int flushed = output_flush(&output);

	fputs("two", output.stream);

	int closed = output_close(&output);

	assert_string_equal(captured_end(&captured),
			    "memfault: cannot write to /dev/full: no space left on device; "
			    "free some space or write elsewhere with -o\n");
	assert_int_equal(flushed, -ENOSPC);
	assert_int_equal(closed, -ENOSPC);
}

static void a_failed_open_names_the_path(void **state UNUSED)
{
	struct output output;
	struct captured captured;

	captured_begin(&captured, stderr);

	int opened = output_open(&output, "/dev/null/file");

	assert_non_null(strstr(captured_end(&captured), "/dev/null/file: not a directory"));
	assert_int_equal(opened, -ENOTDIR);
	assert_int_equal(output_close(&output), -ENOTDIR);
}

static void assert_holds(int fd, const char *expected)
{
	char text[64] = "";

	assert_true(pread(fd, text, sizeof(text) - 1, 0) >= 0);
	assert_string_equal(text, expected);
}

static void a_file_keeps_its_contents_until_there_are_new_ones(void **state UNUSED)
{
	char path[] = "/tmp/memfault-test-XXXXXX";
	int fd = mkstemp(path);
	struct output output;

	assert_int_equal(write(fd, "the old text", 12), 12);
	assert_int_equal(output_open(&output, path), 0);
	assert_int_equal(output_flush(&output), 0);
	fprintf(output.stream, "%*s", 100000, "more than any buffer");
	assert_int_equal(output_abandon(&output), 0);
	assert_holds(fd, "the old text");

	assert_int_equal(output_open(&output, path), 0);
	fputs("one", output.stream);
	assert_int_equal(output_flush(&output), 0);
	assert_holds(fd, "one");
	fputs(" two", output.stream);
	assert_int_equal(output_abandon(&output), 0);
	assert_holds(fd, "one two");

	assert_int_equal(output_open(&output, path), 0);
	assert_int_equal(output_close(&output), 0);
	assert_holds(fd, "");
	unlink(path);
	close(fd);
}

static bool has_colour(const char *path, int expected_columns)
{
	struct output output;

	assert_int_equal(output_open(&output, path), 0);
	assert_int_equal(output.columns, expected_columns);

	bool colour = *output_colour(&output, COLOUR_GAIN);

	assert_int_equal(output_close(&output), 0);
	return colour;
}

static void colour_is_for_a_terminal_that_wants_it(void **state UNUSED)
{
	int terminal = posix_openpt(O_RDWR | O_NOCTTY);

	assert_int_equal(unlockpt(terminal), 0);
	assert_int_equal(ioctl(terminal, TIOCSWINSZ, &(struct winsize){ .ws_col = 132 }), 0);
	setenv("TERM", "xterm", 1);
	setenv("NO_COLOR", "", 1);
	assert_true(has_colour(ptsname(terminal), 132));
	assert_false(has_colour("/dev/null", 100));
	setenv("NO_COLOR", "1", 1);
	assert_false(has_colour(ptsname(terminal), 132));
	unsetenv("NO_COLOR");
	setenv("TERM", "dumb", 1);
	assert_false(has_colour(ptsname(terminal), 132));
	close(terminal);
}

static void signals_are_read_but_not_a_hang_up_under_nohup(void **state UNUSED)
{
	struct signals signals;

	signal(SIGHUP, SIG_IGN);
	assert_int_equal(signals_open(&signals, SIGUSR1), 0);
	raise(SIGHUP);
	assert_int_equal(signals_next(&signals, NULL), 0);
	raise(SIGTERM);
	assert_int_equal(signals_next(&signals, NULL), SIGTERM);
	raise(SIGUSR1);
	assert_int_equal(signals_next(&signals, NULL), SIGUSR1);
	signals_close(&signals);
}

static void a_closed_pipe_is_an_error_and_not_the_end(void **state UNUSED)
{
	int ends[2];

	signals_survive_write_errors();
	assert_int_equal(pipe(ends), 0);
	close(ends[0]);
	assert_int_equal(write(ends[1], "x", 1), -1);
	assert_int_equal(errno, EPIPE);
	close(ends[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_failed_write_is_reported_once),
		cmocka_unit_test(a_failed_open_names_the_path),
		cmocka_unit_test(a_file_keeps_its_contents_until_there_are_new_ones),
		cmocka_unit_test(colour_is_for_a_terminal_that_wants_it),
		cmocka_unit_test(signals_are_read_but_not_a_hang_up_under_nohup),
		cmocka_unit_test(a_closed_pipe_is_an_error_and_not_the_end),
	};

	unsetenv("SUDO_UID");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
