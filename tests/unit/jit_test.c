/* Perf maps and jitdump files, as they grow and as they should not be trusted. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/util.h"
#include "symbols/jit_files.h"
#include "symbols/jit_names.h"

struct fixture {
	struct jit_files *files;
	char *map, *dump, *other;
};

static int set_up(void **state)
{
	struct fixture *fixture = *state = must_alloc(1, sizeof(*fixture));

	fixture->files = jit_files_new(getpid());
	fixture->map = must_format("/tmp/perf-%d.map", getpid());
	fixture->dump = must_format("/tmp/jit-%d.dump", getpid());
	fixture->other = must_format("/tmp/perf-%d.other", getpid());
	unlink(fixture->map);
	unlink(fixture->dump);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;
	char *paths[] = { fixture->map, fixture->dump, fixture->other };

	for (size_t at = 0; at < ARRAY_SIZE(paths); at++) {
		unlink(paths[at]);
		free(paths[at]);
	}
	jit_files_free(fixture->files);
	free(fixture);
	return 0;
}

static void append(const char *path, const void *bytes, size_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);

	assert_int_equal(write(fd, bytes, size), size);
	close(fd);
}

static void append_text(const char *path, const char *text)
{
	append(path, text, strlen(text));
}

static const char *name_at(struct fixture *fixture, uint64_t address)
{
	jit_files_read(fixture->files, MIB);

	const char *name = jit_files_name(fixture->files, address);

	return name ? name : "";
}

static void follows_a_map_that_appears_and_grows(void **state)
{
	struct fixture *fixture = *state;

	assert_string_equal(name_at(fixture, 0x1000), "");
	append_text(fixture->map, "1000 20 JS:*grow a.js:1\nnonsense\n0x2000 0x10 hal");
	assert_string_equal(name_at(fixture, 0x101f), "JS:*grow a.js:1");
	assert_string_equal(name_at(fixture, 0x1020), "");
	assert_string_equal(name_at(fixture, 0x2000), "");
	append_text(fixture->map, "ves\n1010 40 newer\n");
	assert_string_equal(name_at(fixture, 0x2000), "halves");
	assert_string_equal(name_at(fixture, 0x1010), "newer");
	assert_string_equal(name_at(fixture, 0x1000), "");

	assert_int_equal(truncate(fixture->map, 0), 0);
	append_text(fixture->map, "3000 8 afresh\n");
	assert_string_equal(name_at(fixture, 0x3000), "afresh");
}

static void cuts_an_endless_line(void **state)
{
	struct fixture *fixture = *state;
	char name[200 * KIB];

	memset(name, 'a', sizeof(name));
	append_text(fixture->map, "1000 8 ");
	append(fixture->map, name, sizeof(name));
	append_text(fixture->map, "\n2000 8 next\n");
	assert_int_equal(strlen(name_at(fixture, 0x1000)), JIT_NAME_MAX);
	assert_string_equal(name_at(fixture, 0x2000), "next");
}

static void ignores_a_map_that_is_not_the_targets(void **state)
{
	struct fixture *fixture = *state;
	const struct timespec long_ago[2] = { { 1 }, { 1 } };

	append_text(fixture->other, "1000 8 foreign\n");
	assert_int_equal(symlink(text_basename(fixture->other), fixture->map), 0);
	assert_string_equal(name_at(fixture, 0x1000), "");

	unlink(fixture->map);
	assert_int_equal(link(fixture->other, fixture->map), 0);
	assert_string_equal(name_at(fixture, 0x1000), "");

	assert_int_equal(utimensat(AT_FDCWD, fixture->map, long_ago, 0), 0);
	unlink(fixture->other);
	assert_string_equal(name_at(fixture, 0x1000), "");

	/* Only root can give a file away. */
	if (!chown(fixture->map, 12345, 12345)) {
		assert_int_equal(utimensat(AT_FDCWD, fixture->map, NULL, 0), 0);
		assert_string_equal(name_at(fixture, 0x1000), "");
	}
}

static void follows_a_jitdump(void **state)
{
	struct fixture *fixture = *state;
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header) };
	const char code[100 * KIB] = "method";
	const uint64_t load[] = { (56 + sizeof(code)) << 32, 0, 0, 0x1000, 0x1000, 0x80, 1 };
	const uint64_t move[] = { 64ULL << 32 | 1, 0, 0, 0x5000, 0x1000, 0x5000, 0x80, 1 };

	append(fixture->dump, header, sizeof(header));
	append(fixture->dump, load, sizeof(load));
	assert_string_equal(name_at(fixture, 0x1000), "");
	append(fixture->dump, code, sizeof(code));
	assert_string_equal(name_at(fixture, 0x107f), "method");
	append(fixture->dump, move, sizeof(move));
	assert_string_equal(name_at(fixture, 0x107f), "");
	assert_string_equal(name_at(fixture, 0x507f), "method");
}

static void bounds_its_memory(UNUSED void **state)
{
	struct jit_names names = { 0 };
	char name[JIT_NAME_MAX];
	const uint64_t count = JIT_NAMES_BYTES / JIT_NAME_MAX;

	memset(name, 'a', sizeof(name));
	for (uint64_t address = 0; address < count; address++)
		jit_names_add(&names, address, 1, name, sizeof(name));
	assert_non_null(jit_names_find(&names, 0));
	assert_null(jit_names_find(&names, count - 1));
	jit_names_free(&names);
}

#define with_fixture(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_fixture(follows_a_map_that_appears_and_grows),
		with_fixture(cuts_an_endless_line),
		with_fixture(ignores_a_map_that_is_not_the_targets),
		with_fixture(follows_a_jitdump),
		cmocka_unit_test(bounds_its_memory),
	};

	return cmocka_run_group_tests_name("jit", tests, NULL, NULL);
}
