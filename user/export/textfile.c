#include "export/textfile.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/privilege.h"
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

static int replace_in(int folder, const char *name, const char *text, size_t size)
{
	struct stat old;

	/* A rename would put a file in the place of /dev/stdout or a pipe. */
	if (!fstatat(folder, name, &old, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) &&
	    !S_ISREG(old.st_mode))
		return S_ISDIR(old.st_mode) ? -EISDIR : -EEXIST;

	/* The collector reads only names that end in .prom. */
	char *draft = must_format("%s.%" PRIx64, name, clock_now());
	int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int err = fd < 0 ? -errno : fill(fd, text, size);

	if (!err && renameat(folder, draft, folder, name))
		err = -errno;
	if (err && fd >= 0)
		unlinkat(folder, draft, 0);
	free(draft);
	return err;
}

int textfile_replace(const char *path, const char *text, size_t size)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	char *folder_path = must_format("%.*s.", (int)(name - path), path);
	/* Beside O_PATH, O_WRONLY only asks for the care with links that writing gets. */
	int folder = privilege_open(folder_path, O_PATH | O_DIRECTORY | O_WRONLY, 0);
	int err = folder < 0 ? folder : replace_in(folder, name, text, size);

	if (folder >= 0)
		close(folder);
	free(folder_path);
	return err;
}
