/*
 * A 32-bit process, whose system calls have other numbers. It uses no libc, so building it needs
 * no 32-bit libraries. It changes its memory in each way, prints "ready" and waits.
 */
#define PAGE 4096L
#define START 0x30000000L
#define MOVED 0x38000000L

enum {
	WRITE = 4,
	PAUSE = 29,
	BRK = 45,
	OLD_MMAP = 90,
	MUNMAP = 91,
	MPROTECT = 125,
	MLOCK = 150
};
enum {
	MREMAP = 163,
	MADVISE = 219
};
enum {
	READ_ONLY = 1,
	READ_WRITE = 3,
	FIXED_ANONYMOUS = 0x32,
	MOVE_TO = 3,
	DONTNEED = 4
};

void _start(void);

static long call(long number, long first, long second, long third, long fourth, long fifth)
{
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(third), "S"(fourth), "D"(fifth)
			 : "memory");
	return number;
}

/* The sixth argument, the offset, goes in the frame pointer. */
static void map(long start, long length)
{
	long number = 192; /* mmap2 */

	__asm__ volatile("push %%ebp; xor %%ebp, %%ebp; int $0x80; pop %%ebp"
			 : "+a"(number)
			 : "b"(start), "c"(length), "d"(READ_WRITE), "S"(FIXED_ANONYMOUS), "D"(-1)
			 : "memory");
}

static void touch(long start, long pages)
{
	for (long i = 0; i < pages; i++)
		*(volatile char *)(start + i * PAGE) = 1;
}

void _start(void)
{
	static const long old_arguments[] = { START + 128 * PAGE, 8 * PAGE, READ_WRITE,
					      FIXED_ANONYMOUS,	  -1,	    0 };
	long heap = call(BRK, 0, 0, 0, 0, 0);

	call(BRK, heap + 16 * PAGE, 0, 0, 0, 0);
	touch(heap, 16);
	call(BRK, heap + 4 * PAGE, 0, 0, 0, 0);

	map(START, 64 * PAGE);
	touch(START, 48);
	call(MUNMAP, START, 4 * PAGE, 0, 0, 0);
	call(MADVISE, START + 8 * PAGE, 5 * PAGE, DONTNEED, 0, 0);
	call(MPROTECT, START + 16 * PAGE, 4 * PAGE, READ_ONLY, 0, 0);
	call(MREMAP, START + 24 * PAGE, 6 * PAGE, 6 * PAGE, MOVE_TO, MOVED);
	call(MLOCK, START + 50 * PAGE, 7 * PAGE, 0, 0, 0);
	call(MUNMAP, START + 1, PAGE, 0, 0, 0);

	call(OLD_MMAP, (long)old_arguments, 0, 0, 0, 0);
	touch(START + 128 * PAGE, 3);

	call(WRITE, 1, (long)"ready\n", 6, 0, 0);
	for (;;)
		call(PAUSE, 0, 0, 0, 0, 0);
}
