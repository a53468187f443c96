/* Which system call numbers act on memory, for 64-bit and 32-bit targets. */
#pragma once

#include "records.h"

void syscalls_fill_table(__u8 call_of[ABI_COUNT][SYSCALL_NUMBERS]);
