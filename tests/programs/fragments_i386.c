/*
 * Fragments a 32-bit address space with a page every 48 MiB, finds the largest mmap that still
 * succeeds, prints its size in hexadecimal and waits. It uses no libc.
 */
#define PAGE 4096UL
#define STRIDE (48UL << 20)

enum {
	READ = 3,
	WRITE = 4,
	MUNMAP = 91,
	MMAP2 = 192
};
enum {
	PRIVATE_ANONYMOUS = 0x22,
	NO_REPLACE = 0x100000
};

void _start(void);

/* The sixth argument goes in the frame pointer, and is 0. */
static unsigned long call(long number, unsigned long first, unsigned long second, long third,
			  long fourth)
{
	__asm__ volatile("push %%ebp; xor %%ebp, %%ebp; int $0x80; pop %%ebp"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(third), "S"(fourth), "D"(-1)
			 : "memory");
	return number;
}

static int fits(unsigned long size)
{
	unsigned long start = call(MMAP2, 0, size, 0, PRIVATE_ANONYMOUS);

	return start < -PAGE && !call(MUNMAP, start, size, 0, 0);
}

void _start(void)
{
	unsigned long size = 0;
	char line[9];

	/* One hole in the comb, well away from the stack, makes the largest gap. */
	for (unsigned long tooth = 1; tooth <= -PAGE / STRIDE; tooth++)
		if (tooth != 30)
			call(MMAP2, tooth * STRIDE, PAGE, 0, PRIVATE_ANONYMOUS | NO_REPLACE);
	for (unsigned long bit = 1UL << 31; bit >= PAGE; bit /= 2)
		size |= fits(size | bit) ? bit : 0;
	for (int digit = 0; digit < 8; digit++)
		line[digit] = "0123456789abcdef"[size >> (28 - 4 * digit) & 15];
	line[8] = '\n';
	call(WRITE, 1, (unsigned long)line, sizeof(line), 0);
	for (;;)
		if (!call(READ, 0, (unsigned long)line, 1, 0))
			__builtin_trap();
}
