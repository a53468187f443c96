#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/privilege.h"

#define DEFAULT_COLUMNS 100

static const char *next_step(int error)
{
	switch (error) {
	case -ENOSPC:
	case -EDQUOT:
	case -EFBIG:
		return "free some space or write elsewhere with -o";
	case -EPIPE:
		return "its reader has gone, so the output is incomplete";
	default:
		return privilege_advice(error) ?: "choose another path with -o";
	}
}

static int fail(struct output *output, int error)
{
	if (!output->error) {
		output->error = error ? error : -EIO;
		diag_print("cannot write to %s: %s; %s", output->path ? output->path : "stdout",
			   diag_reason(output->error), next_step(output->error));
	}
	return output->error;
}

static void describe_terminal(struct output *output)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
	int fd = fileno(output->stream);
	struct winsize size;

	output->terminal = isatty(fd);
	output->colour = output->terminal && !(no_colour && *no_colour) &&
			 !(terminal && !strcmp(terminal, "dumb"));
	output->utf8 = !strcmp(nl_langinfo(CODESET), "UTF-8");
	output->columns =
		!ioctl(fd, TIOCGWINSZ, &size) && size.ws_col ? size.ws_col : DEFAULT_COLUMNS;
}

int output_open(struct output *output, const char *path)
{
	*output = (struct output){ .stream = stdout };
	if (path && strcmp(path, "-") != 0) {
		int fd = privilege_open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);

		output->path = path;
		output->stream = fd < 0 ? NULL : fdopen(fd, "w");
		if (!output->stream)
			return fail(output, fd < 0 ? fd : -errno);
	}
	describe_terminal(output);
	return 0;
}

int output_flush(struct output *output)
{
	if (fflush(output->stream) || ferror(output->stream))
		return fail(output, -errno);
	return output->error;
}

int output_close(struct output *output)
{
	if (!output->stream)
		return output->error;
	output_flush(output);
	if (output->path && fclose(output->stream))
		fail(output, -errno);
	output->stream = NULL;
	return output->error;
}

const char *output_colour(const struct output *output, enum colour colour)
{
	static const char *const sequences[] = {
		[COLOUR_RESET] = "\033[0m", [COLOUR_BOLD] = "\033[1m",
		[COLOUR_DIM] = "\033[2m",   [COLOUR_GAIN] = "\033[33m",
		[COLOUR_LOSS] = "\033[36m", [COLOUR_WARNING] = "\033[1;31m",
	};

	return output->colour ? sequences[colour] : "";
}
