#include "cli/destination.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/diag.h"
#include "recording/reader.h"

static bool is_file(const char *path, struct stat *status)
{
	return path && strcmp(path, "-") != 0 && !stat(path, status) && S_ISREG(status->st_mode);
}

int destination_open(struct output *output, const char *path)
{
	if (path && reader_recognizes(path))
		return diag_fail(-EEXIST, "%s is a recording, and would be lost; choose another -o",
				 path);
	return output_open(output, path);
}

int destination_spare(const char *path, const char *input)
{
	struct stat written, read;

	if (!is_file(path, &written) || !is_file(input, &read) || written.st_dev != read.st_dev ||
	    written.st_ino != read.st_ino)
		return 0;
	return diag_fail(-EEXIST, "%s is an input, and would be lost; choose another -o", path);
}
