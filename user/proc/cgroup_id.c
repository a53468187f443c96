#include "proc/cgroup_id.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/diag.h"
#include "proc/mounts.h"

static bool is_on(const char *path, long magic)
{
	struct statfs system;

	return !statfs(path, &system) && system.f_type == magic;
}

/* A cgroup's id is the inode number of its folder. */
static bool identify(const char *path, uint64_t *id)
{
	struct stat folder;

	if (!is_on(path, CGROUP2_SUPER_MAGIC) || stat(path, &folder) || !S_ISDIR(folder.st_mode))
		return false;
	*id = folder.st_ino;
	return true;
}

static bool identify_under_mounts(const char *path, uint64_t *id)
{
	struct mounts mounts;
	bool found = false;

	mounts_read(&mounts, (uint32_t)getpid());
	array_for_each(mount, &mounts.list) {
		if (found || strcmp(mount->type, "cgroup2") != 0)
			continue;

		char *whole = must_format("%s/%s", mount->point, path);

		found = identify(whole, id);
		free(whole);
	}
	mounts_free(&mounts);
	return found;
}

int cgroup_find(const char *path, uint64_t *id)
{
	if (identify(path, id) || identify_under_mounts(path, id))
		return 0;
	if (is_on(path, CGROUP_SUPER_MAGIC))
		return diag_fail(
			-EINVAL,
			"%s is a v1 cgroup; give a v2 path, such as the one after '0::' in /proc/PID/cgroup",
			path);
	return diag_fail(-ENOENT,
			 "there is no cgroup %s; give the path after '0::' in /proc/PID/cgroup",
			 path);
}
