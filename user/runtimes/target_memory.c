/* Reads a target's memory without changing which of its pages are resident. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "proc/pagemap.h"
#include "runtimes/target.h"

#define BLOCK_BYTES 1024
#define BLOCKS 64

struct block {
	uint64_t address;
	bool filled;
	unsigned char bytes[BLOCK_BYTES];
};

struct target_memory {
	int fd;
	struct pagemap pagemap;
	const struct target_area *file_area; /* the one that `file` was opened for */
	int file;
	struct block blocks[BLOCKS];
};

static struct target_memory *open_memory(struct target *target)
{
	struct target_memory *memory = must_alloc(1, sizeof(*memory));
	char *path = must_format("/proc/%u/mem", target->pid);

	memory->file = -1;
	memory->fd = open(path, O_RDONLY | O_CLOEXEC);
	target->denied = memory->fd < 0 && (errno == EACCES || errno == EPERM);
	if (pagemap_open(&memory->pagemap, target->pid) || memory->fd < 0)
		target->unsure = true;
	free(path);
	return memory;
}

void target_memory_free(struct target_memory *memory)
{
	if (!memory)
		return;
	if (memory->fd >= 0)
		close(memory->fd);
	if (memory->file >= 0)
		close(memory->file);
	pagemap_close(&memory->pagemap);
	free(memory);
}

/* An absent page of a mapped file holds what the file holds. */
static bool fill_from_file(struct target *target, struct block *block)
{
	const struct target_area *area = target_area_at(target, block->address);
	struct target_memory *memory = target->memory;

	if (!area || !area->inode)
		return false;
	if (memory->file_area != area) {
		if (memory->file >= 0)
			close(memory->file);
		memory->file = target_open_file(target, area);
		memory->file_area = area;
	}
	return pread(memory->file, block->bytes, BLOCK_BYTES,
		     (off_t)(area->file_offset + block->address - area->start)) == BLOCK_BYTES;
}

static bool fill(struct target *target, struct block *block)
{
	const struct target_memory *memory = target->memory;
	enum entry entry = pagemap_entry(&memory->pagemap, block->address);

	if (entry == ENTRY_NONE)
		return fill_from_file(target, block);
	if (entry == ENTRY_RESIDENT)
		return pread(memory->fd, block->bytes, BLOCK_BYTES, (off_t)block->address) ==
		       BLOCK_BYTES;
	/* It is swapped out, or the process has gone. */
	target->unsure |= entry == ENTRY_SWAPPED || pagemap_entry(&memory->pagemap, 0) == entry;
	return false;
}

bool target_read(struct target *target, uint64_t address, void *bytes, size_t size)
{
	if (!target->pid || !target->reads_left || !address || address > INT64_MAX)
		return false;
	target->reads_left--;
	if (!target->memory)
		target->memory = open_memory(target);
	if (target->memory->fd < 0)
		return false;
	for (unsigned char *out = bytes; size;) {
		struct block *block = &target->memory->blocks[address / BLOCK_BYTES % BLOCKS];
		size_t offset = address % BLOCK_BYTES, count = MIN(size, BLOCK_BYTES - offset);

		if (!block->filled || block->address != address - offset) {
			block->address = address - offset;
			block->filled = fill(target, block);
		}
		if (!block->filled)
			return false;
		out = mempcpy(out, block->bytes + offset, count);
		address += count;
		size -= count;
	}
	return true;
}

uint64_t target_word(struct target *target, uint64_t address)
{
	uint64_t word;

	return target_read(target, address, &word, sizeof(word)) ? word : 0;
}

int32_t target_int(struct target *target, uint64_t address)
{
	int32_t number;

	return target_read(target, address, &number, sizeof(number)) ? number : 0;
}

bool target_string(struct target *target, uint64_t address, char *text, size_t size)
{
	/* By blocks, because the page after the string's end may not be readable. */
	for (size_t have = 0, count; have < size; have += count) {
		count = MIN(size - have, BLOCK_BYTES - (address + have) % BLOCK_BYTES);
		if (!target_read(target, address + have, text + have, count))
			return false;
		if (memchr(text + have, '\0', count))
			return true;
	}
	return false;
}
