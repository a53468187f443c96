/* The file format: what is written is read back, and no damage goes unnoticed. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recording/framing.h"
#include "recording/reader.h"
#include "recording/writer.h"
#include "unit.h"

#define BASE 0x7f0000000000ULL

static const struct event start = { .type = EVENT_START, .start = { 4096, 1234, "6.1.0" } };

struct file {
	int fd;
	char path[32];
	struct writer *writer;
	uint8_t *bytes;
	size_t size;
};

static void begin(struct file *file)
{
	file->fd = memfd_create("recording", MFD_CLOEXEC);
	snprintf(file->path, sizeof(file->path), "/proc/self/fd/%d", file->fd);
	assert_int_equal(writer_open(&file->writer, file->path, false), 0);
	writer_event(file->writer, &start);
}

static void finish(struct file *file)
{
	assert_int_equal(writer_close(file->writer), 0);
	file->size = (size_t)lseek(file->fd, 0, SEEK_END);
	file->bytes = must_alloc(file->size, 1);
	assert_int_equal(pread(file->fd, file->bytes, file->size, 0), file->size);
	close(file->fd);
}

static struct reader *open_past_start(const struct file *file)
{
	struct reader *reader;
	struct event event;

	assert_int_equal(reader_open_stream(&reader, fmemopen(file->bytes, file->size, "r"), "t"),
			 0);
	assert_int_equal(reader_next(reader, &event), 1);
	assert_int_equal(event.start.wall_clock_ns, start.start.wall_clock_ns);
	assert_string_equal(event.start.kernel, start.start.kernel);
	return reader;
}

static struct reader *write_and_reopen(struct file *file, const struct event *events, size_t count)
{
	begin(file);
	for (size_t i = 0; i < count; i++)
		writer_event(file->writer, &events[i]);
	finish(file);
	return open_past_start(file);
}

struct outcome {
	int error;
	size_t events;
	bool cut;
};

static struct outcome read_quietly(uint8_t *bytes, size_t size, bool salvage)
{
	int saved = dup(STDERR_FILENO), null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct outcome outcome = { 0 };
	struct reader *reader;
	struct event event;

	dup2(null, STDERR_FILENO);
	outcome.error = reader_open_stream(&reader, fmemopen(bytes, size, "r"), "t");
	if (reader) {
		if (salvage)
			reader_salvage(reader);
		while ((outcome.error = reader_next(reader, &event)) == 1)
			outcome.events++;
		outcome.cut = reader_is_cut(reader);
	}
	reader_close(reader);
	dup2(saved, STDERR_FILENO);
	close(saved);
	close(null);
	return outcome;
}

static void plain_events_come_back_bit_for_bit(void **state UNUSED)
{
	static const struct event events[] = {
		{ EVENT_PROCESS, 1, 5, .life = { PROCESS_EXIT, 42, 7, -1, "fifteen-letters" } },
		{ EVENT_THREAD, 1, 4, { .tid = 43 }, .thread = { BASE + 17, "worker" } },
		{ EVENT_AREA, 2, 9, .area = { 0, BASE, UINT64_MAX, 8192, 3, AREA_EXEC, 1, 1 } },
		{ EVENT_MOVE, 2, 9, .move = { BASE, 4096, 8192, 77 } },
		{ EVENT_PAGES, 2, 9, .pages = { 4096, BASE, SCOPE_LAZY } },
		{ EVENT_FAULT, 2, INT64_MAX, .fault = { UINT64_MAX, 512, 1, 2, 3, 4, 5 } },
		{ EVENT_CALL,
		  UINT32_MAX,
		  0,
		  { 1, 2, CAUSE_RELEASE, CALL_MADVISE, ADVICE_FREE },
		  .call = { BASE, 1, 2, UINT32_MAX, 4 } },
		{ EVENT_AUDIT, 1, 9, .audit = { 11, 12 } },
		{ EVENT_LOST, 0, 9, .lost = 13 },
		{ EVENT_TICK, 0, 10 },
	};
	struct file file;
	struct reader *reader = write_and_reopen(&file, events, ARRAY_SIZE(events));
	struct event event;

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		assert_int_equal(reader_next(reader, &event), 1);
		assert_memory_equal(&event, &events[i], sizeof(event));
	}
	assert_int_equal(reader_next(reader, &event), 0);
	assert_false(reader_is_cut(reader));
	assert_int_equal(reader_rewind(reader), 0);
	assert_int_equal(reader_next(reader, &event), 1);
	assert_int_equal(event.type, EVENT_START);
	reader_close(reader);
	free(file.bytes);
}

static void what_events_point_to_comes_back(void **state UNUSED)
{
	static const uint32_t frames[LIMIT_STACK_DEPTH + 1] = { 9, LIMIT_ID, 1 };
	const struct window window = { BASE, 1, { 1, UINT64_MAX }, { 2 }, { [7] = 3 }, { 4 } };
	char *long_name = must_format("%*s", (int)LIMIT_TEXT_BYTES + 10, "");
	const struct event events[] = {
		{ EVENT_FRAME, .frame = { 1, NULL, "\x1b\xff", 2, "", 3 } },
		{ EVENT_NAME, .name = { 1, long_name, 2, 3 } },
		{ EVENT_STACK, .stack = { 1, true, LIMIT_STACK_DEPTH, frames } },
		{ EVENT_STACK, .stack = { 2, true, LIMIT_STACK_DEPTH + 1, frames } },
		{ EVENT_FAULT, .fault = { .address = BASE, .window = &window } },
	};
	struct file file;
	struct reader *reader = write_and_reopen(&file, events, ARRAY_SIZE(events));
	struct event event;

	reader_next(reader, &event);
	assert_null(event.frame.function);
	assert_string_equal(event.frame.module, "\x1b\xff");
	assert_string_equal(event.frame.file, "");
	reader_next(reader, &event);
	assert_int_equal(strlen(event.name.text), LIMIT_TEXT_BYTES);
	reader_next(reader, &event);
	assert_int_equal(event.stack.depth, LIMIT_STACK_DEPTH);
	assert_memory_equal(event.stack.frames, frames, LIMIT_STACK_DEPTH * sizeof(*frames));
	reader_next(reader, &event);
	assert_int_equal(event.type, EVENT_LOST);
	reader_next(reader, &event);
	assert_memory_equal(event.fault.window, &window, sizeof(window));
	reader_close(reader);
	free(file.bytes);
	free(long_name);
}

static uint64_t next_random(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return *seed >> 32;
}

/* Four threads with a stack each write to random bytes of 1 GiB, at random times. */
static struct event storm_fault(uint64_t *seed, uint64_t *now)
{
	uint32_t thread = next_random(seed) % 4;

	*now += 500 + next_random(seed) % 2000;
	return (struct event){
		.type = EVENT_FAULT,
		.process = 1,
		.time_ns = *now,
		.origin = { 4000 + thread, 10 + thread, CAUSE_FAULT },
		.fault = { BASE + next_random(seed) % GIB, 1, ENTRY_NONE, ENTRY_RESIDENT,
			   FAULT_WRITE },
	};
}

static void a_random_storm_takes_at_most_eight_bytes_a_fault(void **state UNUSED)
{
	const size_t faults = 200000;
	uint64_t seed = 1, now = 0;
	struct file file;

	begin(&file);
	for (size_t i = 0; i < faults; i++) {
		struct event event = storm_fault(&seed, &now);

		writer_event(file.writer, &event);
	}
	finish(&file);
	print_message("%.2f bytes a fault\n", (double)file.size / (double)faults);
	assert_in_range(file.size, 1, 8 * faults);

	struct reader *reader = open_past_start(&file);

	seed = 1, now = 0;
	for (size_t i = 0; i < faults; i++) {
		struct event expected = storm_fault(&seed, &now), event;

		assert_int_equal(reader_next(reader, &event), 1);
		assert_int_equal(event.fault.address, expected.fault.address);
		assert_int_equal(event.time_ns, expected.time_ns);
		assert_memory_equal(&event.origin, &expected.origin, sizeof(event.origin));
	}
	reader_close(reader);
	free(file.bytes);
}

#define TICKS 20

static void write_two_seconds(struct file *file)
{
	begin(file);
	for (uint64_t i = 1; i <= TICKS; i++)
		writer_event(file->writer, &(struct event){ EVENT_TICK, 0, i * 100 * NS_PER_MS });
	finish(file);
}

static void a_file_cut_anywhere_opens_up_to_its_last_whole_chunk(void **state UNUSED)
{
	struct file file;
	size_t most = 0, steps = 0;

	write_two_seconds(&file);
	for (size_t size = 1; size < file.size; size++) {
		struct outcome outcome = read_quietly(file.bytes, size, false);

		assert_int_equal(outcome.error, outcome.events ? 0 : -ENODATA);
		assert_int_equal(outcome.cut, outcome.events > 0);
		assert_true(outcome.events >= most);
		steps += outcome.events > most;
		most = outcome.events;
	}
	assert_int_equal(most, TICKS + 1);
	assert_int_equal(steps, 4);
	free(file.bytes);
}

static void every_flipped_bit_is_noticed(void **state UNUSED)
{
	struct file file;

	write_two_seconds(&file);
	for (size_t at = 0; at < file.size; at++) {
		file.bytes[at] ^= 1 << at % 8;

		struct outcome strict = read_quietly(file.bytes, file.size, false);
		struct outcome salvaged = read_quietly(file.bytes, file.size, true);

		assert_int_equal(strict.error, at < strlen(RECORDING_MAGIC) ? -EINVAL : -EBADMSG);
		assert_int_equal(salvaged.events, strict.events);
		assert_true(salvaged.events ? salvaged.cut && !salvaged.error : salvaged.error);
		file.bytes[at] ^= 1 << at % 8;
	}
	free(file.bytes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plain_events_come_back_bit_for_bit),
		cmocka_unit_test(what_events_point_to_comes_back),
		cmocka_unit_test(a_random_storm_takes_at_most_eight_bytes_a_fault),
		cmocka_unit_test(a_file_cut_anywhere_opens_up_to_its_last_whole_chunk),
		cmocka_unit_test(every_flipped_bit_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
