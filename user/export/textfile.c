#include "export/textfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"

/* Closes the descriptor. The collector runs as another user, so anybody may read the file. */
static int fill(int fd, const char *text, size_t size)
{
	int err = fchmod(fd, 0644) ? -errno : 0;

	while (!err && size) {
		ssize_t written = write(fd, text, size);

		if (written < 0) {
			err = -errno;
		} else {
			text += written;
			size -= (size_t)written;
		}
	}
	return close(fd) && !err ? -errno : err;
}

int textfile_replace(const char *path, const char *text, size_t size)
{
	struct stat old;

	/* A rename would put a file in the place of /dev/stdout or a pipe. */
	if (!lstat(path, &old) && !S_ISREG(old.st_mode))
		return S_ISDIR(old.st_mode) ? -EISDIR : -EEXIST;

	/* The collector reads only names that end in .prom. */
	char *draft = must_format("%s.XXXXXX", path);
	int fd = mkostemp(draft, O_CLOEXEC);
	int err = fd < 0 ? -errno : fill(fd, text, size);

	if (!err && rename(draft, path))
		err = -errno;
	if (err && fd >= 0)
		unlink(draft);
	free(draft);
	return err;
}
