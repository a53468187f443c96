/* Opens a path without letting somebody else's symbolic link choose the file. */
#pragma once

#include <sys/types.h>

/*
 * open(2), following only the links that root or `user` owns. Past /proc/PID/root and the like it
 * follows none: root there may be a container's, and its links would resolve in our root.
 * Returns a descriptor or -errno, which is -ELOOP for a link that was not followed.
 */
int links_open(const char *path, int flags, mode_t mode, uid_t user);
