/* many_mappings COUNT GIB: makes COUNT small mappings, and reserves GIB with a page touched in it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static char *map(size_t size)
{
	char *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED) {
		perror("mmap");
		exit(EXIT_FAILURE);
	}
	return start;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return EXIT_FAILURE;

	size_t count = strtoul(argv[1], NULL, 10), reserve = strtoul(argv[2], NULL, 10) << 30;
	size_t page = getpagesize();
	char *pages = map((count + 1) * page);

	/* Neighbours differ in their permissions, so that the kernel keeps them apart. */
	for (size_t i = 0; i < count; i += 2) {
		pages[i * page] = 1;
		mprotect(pages + (i + 1) * page, page, PROT_NONE);
	}
	if (reserve) {
		char *start = map(reserve);

		start[0] = 1;
		mprotect(start + page, reserve - page, PROT_NONE);
	}
	puts("ready");
	fflush(stdout);
	getchar();
	return 0;
}
