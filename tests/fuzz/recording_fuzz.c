/*
 * Runs `memfault report` on the input, so the reader, the model, the analysis and every format are
 * fuzzed together. A file is taken as it is. Anything else is one chunk before compression, and is
 * given the checksums that a fuzzer could not guess:
 *
 *     options (1 byte), sizes of the time and address lanes (2 each), those lanes, the field lane
 */
#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/command.h"
#include "recording/coder.h"
#include "recording/framing.h"
#include "recording/writer.h"

#define PREFIX_BYTES 5
#define INPUT_MAX (16 * KIB)
/* Zeroes after the short lanes, so that a new event in the field lane finds a time to read. */
#define PADDING_BYTES 512

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint8_t *put_lane(uint8_t *at, uint32_t *lane_size, const uint8_t *bytes, size_t size,
			 size_t padding)
{
	*lane_size = htole32((uint32_t)(size + padding));
	return (uint8_t *)mempcpy(at, bytes, size) + padding;
}

static void write_as_chunk(const char *path, const uint8_t *data, size_t size)
{
	struct {
		uint32_t sizes[LANE_COUNT];
		uint8_t lanes[INPUT_MAX + 2 * PADDING_BYTES];
	} body = { 0 };
	const uint8_t *times = data + PREFIX_BYTES, *end = data + size;
	const uint8_t *addresses = times + MIN(data[1] | data[2] << 8, end - times);
	const uint8_t *fields = addresses + MIN(data[3] | data[4] << 8, end - addresses);
	uint8_t *at = body.lanes, stored[2 * sizeof(body)];
	uLongf stored_size = sizeof(stored);
	struct writer *writer;

	at = put_lane(at, &body.sizes[LANE_FIELDS], fields, end - fields, 0);
	at = put_lane(at, &body.sizes[LANE_TIMES], times, addresses - times, PADDING_BYTES);
	at = put_lane(at, &body.sizes[LANE_ADDRESSES], addresses, fields - addresses,
		      PADDING_BYTES);
	if (compress2(stored, &stored_size, (uint8_t *)&body, at - (uint8_t *)&body,
		      Z_NO_COMPRESSION) != Z_OK ||
	    writer_open(&writer, path, false))
		abort();
	writer_chunk(writer, &(struct chunk){ stored, (uint32_t)stored_size });
	writer_close(writer);
}

static void report(char *path, unsigned int choice)
{
	static char *const formats[] = { "text", "json", "folded", "pprof", "chrome" };
	static char *const views[] = {
		"-v",	       "--by=stack",  "--by=mapping",
		"--by=thread", "--by=offset", "--by=releaser",
		"--from=1ms",  "--to=2ms",    "--by=process",
	};
	char *argv[] = {
		"report",
		path,
		"--output=/dev/null",
		"--salvage",
		"--memory-limit=512M",
		"--format",
		formats[choice % ARRAY_SIZE(formats)],
		views[choice / ARRAY_SIZE(formats) % ARRAY_SIZE(views)],
		NULL,
	};
	int status = report_command.run(&report_command, ARRAY_SIZE(argv) - 1, argv);

	assert(status == EXIT_SUCCESS || status == EXIT_FAILURE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < PREFIX_BYTES || size > INPUT_MAX)
		return 0;

	int fd = memfd_create("recording", MFD_CLOEXEC);
	char *path = must_format("/proc/self/fd/%d", fd);

	if (data[0] != (uint8_t)RECORDING_MAGIC[0])
		write_as_chunk(path, data, size);
	else if (write(fd, data, size) != (ssize_t)size)
		abort();
	report(path, data[0]);
	free(path);
	close(fd);
	return 0;
}
