/* What the programs for the tests of stacks share. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* A function that keeps its own frame and its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline, unused))
#else
#define FRAME __attribute__((noipa, unused))
#endif

static inline size_t page_size(void)
{
	return (size_t)getpagesize();
}

FRAME static void touch(char *page)
{
	*(volatile char *)page = 1;
}

/* Fresh small pages, whose address is printed. */
static inline char *announce_pages(size_t count)
{
	char *pages = (char *)mmap(NULL, count * page_size(), PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, count * page_size(), MADV_NOHUGEPAGE);
	printf("%p\n", (void *)pages);
	return pages;
}

/* False at the end of the input. */
static inline int say_and_wait(const char *word)
{
	int character;

	puts(word);
	fflush(stdout);
	do
		character = getchar();
	while (character != EOF && character != '\n');
	return character != EOF;
}
