#include "symbols/binaries.h"

#include <string.h>
#include <unistd.h>

#include "base/pool.h"

/* Each holds a thread and up to two descriptors. */
#define LOADING_MAX 32

struct version {
	uint64_t device, inode, size, modified_s, modified_ns;
};

struct cached {
	struct binary *binary; /* or NULL */
	uint64_t last_use;
};

struct binaries {
	struct pool versions; /* gives the keys */
	struct table cached;
	uint64_t uses;
	bool may_download;
};

struct binaries *binaries_new(bool may_download)
{
	struct binaries *binaries = must_alloc(1, sizeof(*binaries));

	binaries->may_download = may_download;
	return binaries;
}

static void cached_free(struct cached *cached)
{
	binary_free(cached->binary);
	free(cached);
}

void binaries_free(struct binaries *binaries)
{
	if (!binaries)
		return;
	table_for_each(entry, &binaries->cached)
		cached_free(entry->pointer);
	table_free(&binaries->cached);
	pool_free(&binaries->versions);
	free(binaries);
}

/* Makes room for one more. Returns how many are still loading. */
static size_t make_room(struct binaries *binaries)
{
	struct cached *oldest = NULL;
	uint64_t oldest_key = 0;
	size_t loading = 0;

	table_for_each(entry, &binaries->cached) {
		struct cached *cached = entry->pointer;

		if (cached->binary && !binary_ready(cached->binary)) {
			loading++;
		} else if (!oldest || cached->last_use < oldest->last_use) {
			oldest = cached;
			oldest_key = entry->key;
		}
	}
	if (oldest && binaries->cached.count >= BINARIES_KEPT) {
		table_remove(&binaries->cached, oldest_key);
		cached_free(oldest);
	}
	return loading;
}

static void keep(struct binaries *binaries, uint64_t key, struct binary *binary)
{
	struct cached *cached = must_alloc(1, sizeof(*cached));

	*cached = (struct cached){ .binary = binary, .last_use = ++binaries->uses };
	table_insert(&binaries->cached, key)->pointer = cached;
}

static uint64_t open_vdso(struct binaries *binaries)
{
	uint64_t key =
		pool_add(&binaries->versions, &(struct version){ 0 }, sizeof(struct version));

	if (!binaries_has(binaries, key))
		keep(binaries, key, binary_new_vdso());
	return key;
}

uint64_t binaries_open(struct binaries *binaries, const struct mapped_file *file)
{
	struct stat status;

	if (!file->inode)
		return strcmp(file->path, "[vdso]") ? 0 : open_vdso(binaries);

	int fd = target_file_open(file, &status);

	if (fd < 0)
		return 0;

	struct version version = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
				   (uint64_t)status.st_mtim.tv_sec,
				   (uint64_t)status.st_mtim.tv_nsec };
	uint64_t key = pool_add(&binaries->versions, &version, sizeof(version));

	if (binaries_has(binaries, key)) {
		close(fd);
		return key;
	}

	struct debug_search search = { file->pid, file->path, status.st_uid };
	struct binary_options options = {
		.may_download = binaries->may_download,
		.in_background = make_room(binaries) < LOADING_MAX,
	};

	keep(binaries, key, binary_new(fd, &search, &options));
	return key;
}

bool binaries_has(const struct binaries *binaries, uint64_t key)
{
	return table_find(&binaries->cached, key);
}

struct binary *binaries_get(struct binaries *binaries, uint64_t key)
{
	struct cached *cached = table_pointer(&binaries->cached, key);

	if (!cached)
		return NULL;
	cached->last_use = ++binaries->uses;
	return cached->binary;
}
