/* What we may do, and on whose behalf: under sudo, "the caller" is the user who ran it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/capability.h>
#include <sys/types.h>

#define PRIVILEGE(capability) (1ULL << (capability))

bool privilege_has(cap_value_t capability);
bool privilege_can_load_bpf(void);
/* Whether we are root on behalf of somebody else. */
bool privilege_under_sudo(void);

/*
 * open(2) with the caller's rights, so that a path cannot lead root anywhere. To write, root
 * follows only its own links and the caller's. Or -errno.
 */
int privilege_open(const char *path, int flags, mode_t mode);
/* The next step, if those rules may be why a file could not be written. Otherwise NULL. */
const char *privilege_advice(int error);

/* Becomes the caller for good, keeping those of the PRIVILEGE() bits that we have. */
int privilege_drop(uint64_t keep);
/* Gives up every privilege, and if we would still be root, becomes the user "nobody". */
int privilege_renounce(void);
/* For a child about to exec: becomes the caller, with whatever rights the caller has. */
int privilege_become_caller(void);
