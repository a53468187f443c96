/*
 * usage: stacks_jit map | stacks_jit dump FOLDER
 * Touches a page from generated code, and only afterwards publishes that code's name. It waits for
 * a line before each of the two steps, and at the end.
 */
#include <fcntl.h>
#include <stdint.h>
#include <string.h>

#include "stacks.h"

#define NAME "Generated::method(int)"

/* Builds a frame and calls its second argument. */
#ifdef __aarch64__
static const uint32_t machine_code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd,
					 0xd65f03c0 };
#else
static const uint8_t machine_code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3 };
#endif

FRAME static uint64_t run_generated(void)
{
	char *code =
		mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, machine_code, sizeof(machine_code));
	mprotect(code, page_size(), PROT_READ | PROT_EXEC);
	__builtin___clear_cache(code, code + sizeof(machine_code));
	((void (*)(char *, void (*)(char *)))code)(announce_pages(1), touch);
	return (uint64_t)code;
}

static int write_map(uint64_t code)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	return dprintf(creat(path, 0644), "%lx %zx " NAME "\n", code, sizeof(machine_code)) < 0;
}

static int write_dump(uint64_t code, const char *folder)
{
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header) };
	const uint64_t size = 7 * sizeof(uint64_t) + sizeof(NAME) + sizeof(machine_code);
	const uint64_t load[7] = { size << 32, 0, 0, code, code, sizeof(machine_code), 1 };
	char path[4096];

	snprintf(path, sizeof(path), "%s/jit-%d.dump", folder, getpid());

	int fd = open(path, O_RDWR | O_CREAT, 0644);

	return write(fd, header, sizeof(header)) < 0 || write(fd, load, sizeof(load)) < 0 ||
	       write(fd, NAME, sizeof(NAME)) < 0 ||
	       write(fd, machine_code, sizeof(machine_code)) < 0 ||
	       mmap(NULL, page_size(), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED;
}

int main(int argc, char **argv)
{
	say_and_wait("ready");

	uint64_t code = run_generated();

	say_and_wait("ran");

	int failed = argc > 2 ? write_dump(code, argv[2]) : write_map(code);

	say_and_wait("done");
	return failed;
}
