#include "capture/syscalls.h"

#include <sys/syscall.h>

#include "base/util.h"

#ifdef __x86_64__
#define COMPAT(i386, arm) i386
#else
#define COMPAT(i386, arm) arm
#endif

#define NOT_TRACED (-1)

/* No header has the 32-bit numbers beside the native ones. */
static const struct {
	enum call call;
	int native, compat;
} numbers[] = {
	{ CALL_MMAP, SYS_mmap, 192 },
	{ CALL_MMAP, SYS_mmap, COMPAT(90, 192) },
	{ CALL_MUNMAP, SYS_munmap, 91 },
	{ CALL_MPROTECT, SYS_mprotect, 125 },
	{ CALL_MPROTECT, SYS_pkey_mprotect, COMPAT(380, 394) },
	{ CALL_BRK, SYS_brk, 45 },
	{ CALL_MREMAP, SYS_mremap, 163 },
	{ CALL_MADVISE, SYS_madvise, COMPAT(219, 220) },
	{ CALL_MLOCK, SYS_mlock, 150 },
	{ CALL_MLOCK, SYS_mlock2, COMPAT(376, 390) },
	{ CALL_MUNLOCK, SYS_munlock, 151 },
	{ CALL_MLOCKALL, SYS_mlockall, 152 },
	{ CALL_SHMAT, SYS_shmat, COMPAT(397, 305) },
	{ CALL_SHMDT, SYS_shmdt, COMPAT(398, 306) },
	{ CALL_REMAP_FILE_PAGES, SYS_remap_file_pages, COMPAT(257, 253) },
	{ CALL_PRCTL, SYS_prctl, 172 },
	{ CALL_FTRUNCATE, SYS_ftruncate, 93 },
	{ CALL_FALLOCATE, SYS_fallocate, NOT_TRACED }, /* its offsets come in halves */
	{ CALL_EXEC, SYS_execve, 11 },
	{ CALL_EXEC, SYS_execveat, COMPAT(358, 387) },
	{ CALL_EXIT, SYS_exit_group, COMPAT(252, 248) },
	{ CALL_EXIT_THREAD, SYS_exit, 1 },
};

void syscalls_fill_table(__u8 call_of[ABI_COUNT][SYSCALL_NUMBERS])
{
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		call_of[ABI_NATIVE][numbers[i].native] = numbers[i].call;
		if (numbers[i].compat != NOT_TRACED)
			call_of[ABI_COMPAT][numbers[i].compat] = numbers[i].call;
	}
}
