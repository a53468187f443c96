#include "base/links.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/util.h"

#define LINKS_MAX 40

/* Each step starts from a handle, so nothing can be swapped between a check and its use. */
struct walk {
	int folder;
	char *path;
	const char *rest; /* of `path` */
	uid_t user;
	int links;
	bool foreign; /* it has passed into a process's own view of the files */
};

static int open_at(int folder, const char *name, int flags, mode_t mode)
{
	int fd = openat(folder, name, flags | O_CLOEXEC, mode);

	return fd < 0 ? -errno : fd;
}

static int enter(struct walk *walk, int folder)
{
	if (folder < 0)
		return folder;
	close(walk->folder);
	walk->folder = folder;
	return 0;
}

/* Makes the link's text the start of what is left to walk. */
static int follow(struct walk *walk, int link, uid_t owner)
{
	char text[PATH_MAX];
	ssize_t length = readlinkat(link, "", text, sizeof(text) - 1);

	if (length < 0)
		return -errno;
	if (walk->foreign || (owner && owner != walk->user) || ++walk->links > LINKS_MAX)
		return -ELOOP;
	text[length] = '\0';

	char *path = must_format("%s%s", text, walk->rest);

	free(walk->path);
	walk->rest = walk->path = path;
	return *path == '/' ? enter(walk, open_at(AT_FDCWD, "/", O_PATH, 0)) : 0;
}

static bool is_in_proc(int handle)
{
	struct statfs system;

	return !fstatfs(handle, &system) && system.f_type == PROC_SUPER_MAGIC;
}

/* Returns 0 to go on, 1 once `*fd` is the result, or -errno. */
static int step(struct walk *walk, const char *name, int flags, mode_t mode, int *fd)
{
	bool last = !*walk->rest;
	int entry = open_at(walk->folder, name, O_PATH | O_NOFOLLOW, 0), result = 0;
	struct stat status;
	bool is_link = entry >= 0 && !fstat(entry, &status) && S_ISLNK(status.st_mode) &&
		       !(last && flags & O_EXCL);
	int no_follow = is_link ? 0 : O_NOFOLLOW;

	if (is_link && !is_in_proc(entry)) {
		result = follow(walk, entry, status.st_uid);
	} else if (!last) {
		walk->foreign |= is_link;
		result = enter(walk,
			       open_at(walk->folder, name, O_PATH | O_DIRECTORY | no_follow, 0));
	} else {
		*fd = open_at(walk->folder, name, flags | no_follow, mode);
		result = 1;
	}
	if (entry >= 0)
		close(entry);
	return result;
}

int links_open(const char *path, int flags, mode_t mode, uid_t user)
{
	struct walk walk = { .folder = open_at(AT_FDCWD, *path == '/' ? "/" : ".", O_PATH, 0),
			     .user = user };
	int fd = -1, result = 0;

	if (walk.folder < 0)
		return walk.folder;
	walk.rest = walk.path = must_strdup(path);
	while (!result) {
		const char *start = walk.rest + strspn(walk.rest, "/");
		int length = (int)strcspn(start, "/");
		char *name = length ? must_format("%.*s", length, start) : must_strdup(".");

		walk.rest = start + length;
		result = step(&walk, name, flags, mode, &fd);
		free(name);
	}
	close(walk.folder);
	free(walk.path);
	return result < 0 ? result : fd;
}
