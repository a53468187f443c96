#include "base/privilege.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/links.h"
#include "base/units.h"
#include "base/util.h"

#define OVERFLOW_ID 65534

struct caller {
	uid_t uid;
	gid_t gid;
};

static bool id_from_environment(const char *name, unsigned int *id)
{
	const char *text = getenv(name);
	uint64_t value;

	if (!text || units_parse_count(text, &value) || value >= UINT32_MAX)
		return false;
	*id = (unsigned int)value;
	return true;
}

static bool find_sudo_caller(struct caller *caller)
{
	return getuid() == 0 && id_from_environment("SUDO_UID", &caller->uid) &&
	       id_from_environment("SUDO_GID", &caller->gid) && caller->uid != 0;
}

static int join_groups(const struct caller *caller)
{
	const struct passwd *account = getpwuid(caller->uid);
	int failed = account ? initgroups(account->pw_name, caller->gid) : setgroups(0, NULL);

	return failed ? -errno : 0;
}

bool privilege_has(cap_value_t capability)
{
	cap_t capabilities = cap_get_proc();
	cap_flag_value_t value = CAP_CLEAR;

	cap_get_flag(capabilities, capability, CAP_EFFECTIVE, &value);
	cap_free(capabilities);
	return value == CAP_SET;
}

bool privilege_can_load_bpf(void)
{
	return privilege_has(CAP_SYS_ADMIN) ||
	       (privilege_has(CAP_BPF) && privilege_has(CAP_PERFMON));
}

bool privilege_under_sudo(void)
{
	return find_sudo_caller(&(struct caller){ 0 });
}

static int open_for(uid_t user, const char *path, int flags, mode_t mode)
{
	if (getuid() == 0 && (flags & O_ACCMODE) != O_RDONLY)
		return links_open(path, flags | O_NOCTTY, mode, user);

	int fd = open(path, flags | O_CLOEXEC | O_NOCTTY, mode);

	return fd < 0 ? -errno : fd;
}

const char *privilege_advice(int error)
{
	if (error == -ELOOP)
		return "root follows no link of another user's or a container's; give the real path";
	if (error == -EACCES && privilege_under_sudo())
		return "files are written as the user who ran sudo; choose a path of theirs";
	return NULL;
}

int privilege_open(const char *path, int flags, mode_t mode)
{
	struct caller caller;
	bool as_caller = find_sudo_caller(&caller);

	if (as_caller) {
		int err = join_groups(&caller);

		if (err)
			return err;
		setfsgid(caller.gid);
		setfsuid(caller.uid);
	}

	int result = open_for(as_caller ? caller.uid : 0, path, flags, mode);

	if (as_caller) {
		setfsuid(geteuid());
		setfsgid(getegid());
	}
	return result;
}

int privilege_become_caller(void)
{
	struct caller caller;

	if (!find_sudo_caller(&caller))
		return 0;

	int err = join_groups(&caller);

	if (!err && (setresgid(caller.gid, caller.gid, caller.gid) ||
		     setresuid(caller.uid, caller.uid, caller.uid)))
		err = -errno;
	return err;
}

int privilege_drop(uint64_t keep)
{
	cap_t kept = cap_init();

	for (cap_value_t capability = 0; capability < 64; capability++) {
		if (!(keep & PRIVILEGE(capability)) || !privilege_has(capability))
			continue;
		cap_set_flag(kept, CAP_PERMITTED, 1, &capability, CAP_SET);
		cap_set_flag(kept, CAP_EFFECTIVE, 1, &capability, CAP_SET);
	}

	int err = prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) ? -errno : privilege_become_caller();

	if (!err && cap_set_proc(kept))
		err = -errno;
	cap_free(kept);
	return err;
}

int privilege_renounce(void)
{
	const struct passwd *nobody = geteuid() == 0 ? getpwnam("nobody") : NULL;
	uid_t uid = nobody ? nobody->pw_uid : OVERFLOW_ID;
	gid_t gid = nobody ? nobody->pw_gid : OVERFLOW_ID;

	if (geteuid() == 0 &&
	    (setgroups(0, NULL) || setresgid(gid, gid, gid) || setresuid(uid, uid, uid)))
		return -errno;
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ? -errno : privilege_drop(0);
}
