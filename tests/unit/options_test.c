#include "cli/options.h"

#include "captured.h"
#include "unit.h"

struct values {
	id_list pids;
	uint64_t duration_ns, size;
	bool quiet;
};

static const struct option_spec specs[] = {
	{ "pid", 'p', "PID", option_ids, offsetof(struct values, pids), "which process" },
	{ "duration", 'd', "TIME", option_duration, offsetof(struct values, duration_ns),
	  "how long" },
	{ "size", 0, "SIZE", option_bytes, offsetof(struct values, size), "how much" },
	{ "quiet", 'q', NULL, option_flag, offsetof(struct values, quiet), "say less" },
	{ 0 },
};

struct parse {
	struct command command;
	struct values values;
	struct output_options output;
	struct operands operands;
	struct captured out, err;
	char line[256], *argv[16];
};

static int set_up(void **state)
{
	struct parse *parse = must_alloc(1, sizeof(*parse));

	parse->command =
		(struct command){ "try", "Tries", "[OPTIONS] FILE", "  memfault try -q\n" };
	*state = parse;
	return 0;
}

static int tear_down(void **state)
{
	struct parse *parse = *state;

	array_free(&parse->values.pids);
	free(parse);
	return 0;
}

/* Parses space-separated arguments, allowing one operand. */
static int run(struct parse *parse, const char *arguments)
{
	const struct option_group groups[] = { { "Target", specs, &parse->values },
					       { "Output", output_option_specs, &parse->output },
					       { 0 } };
	int argc = 0;

	snprintf(parse->line, sizeof(parse->line), "try %s", arguments);
	for (char *rest = parse->line; (parse->argv[argc] = strsep(&rest, " "));)
		argc++;
	captured_begin(&parse->out, stdout);
	captured_begin(&parse->err, stderr);

	int status = options_parse(&parse->command, groups, 1, argc, parse->argv, &parse->operands);

	captured_end(&parse->err);
	captured_end(&parse->out);
	return status;
}

static void values_reach_their_fields_in_any_order(void **state)
{
	struct parse *parse = *state;

	assert_int_equal(run(parse, "-qvd500ms file --size=4K -o out --json"), OPTIONS_PARSED);
	assert_true(parse->values.quiet && parse->operands.verbose && parse->output.json);
	assert_int_equal(parse->values.duration_ns, 500 * NS_PER_MS);
	assert_int_equal(parse->values.size, 4 * KIB);
	assert_string_equal(parse->output.path, "out");
	assert_int_equal(parse->operands.count, 1);
	assert_string_equal(parse->operands.words[0], "file");
}

static void ids_add_up_without_repeats(void **state)
{
	struct parse *parse = *state;

	assert_int_equal(run(parse, "-p 3,1 --pid 1\n2147483647"), OPTIONS_PARSED);
	assert_int_equal(parse->values.pids.count, 3);
	assert_memory_equal(parse->values.pids.items, ((uint32_t[]){ 3, 1, INT32_MAX }), 12);
}

static void what_follows_two_dashes_is_not_ours(void **state)
{
	struct parse *parse = *state;

	assert_int_equal(run(parse, "-- -q"), OPTIONS_PARSED);
	assert_string_equal(parse->operands.words[0], "-q");
	assert_null(parse->operands.command);

	parse->command.launches = true;
	assert_int_equal(run(parse, "-- ls -q --help"), OPTIONS_PARSED);
	assert_ptr_equal(parse->operands.command, parse->argv + 2);
	assert_false(parse->values.quiet);
}

static void each_mistake_gets_its_own_line(void **state)
{
	static const char *const cases[][2] = {
		{ "--nope", "unknown option '--nope'" },
		{ "-qZq", "unknown option '-Z'" },
		{ "--size", "--size needs its SIZE" },
		{ "-d", "-d needs its TIME" },
		{ "--quiet=yes", "--quiet takes no value" },
		{ "--json=yes", "--json takes no value" },
		{ "one two", "unexpected argument 'two'" },
		{ "one -- two", "unexpected argument 'two'" },
		{ "--output=", "bad --output '': expected some text" },
		{ "-d 0",
		  "bad --duration '0': expected a time above zero, such as 10, 500ms or 2m" },
		{ "--size 0",
		  "bad --size '0': expected a size above zero, such as 512K, 64M or 2G" },
		{ "-p ,", "bad --pid ',': expected ids above zero, such as 4242 or 4242,4250" },
		{ "-p 1,2147483648",
		  "bad --pid '1,2147483648': expected ids above zero, such as 4242 or 4242,4250" },
	};
	struct parse *parse = *state;
	char expected[256];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		snprintf(expected, sizeof(expected), "memfault: %s; see 'memfault try --help'\n",
			 cases[i][1]);
		assert_int_equal(run(parse, cases[i][0]), EXIT_USAGE);
		assert_string_equal(parse->err.text, expected);
		assert_string_equal(parse->out.text, "");
	}
}

static void help_comes_from_the_same_table(void **state)
{
	struct parse *parse = *state;

	assert_int_equal(run(parse, "--help"), EXIT_SUCCESS);
	assert_non_null(strstr(parse->out.text, "usage: memfault try [OPTIONS] FILE\n\nTries.\n"));
	assert_non_null(
		strstr(parse->out.text, "\nTarget:\n  -p, --pid PID           which process\n"));
	assert_non_null(strstr(parse->out.text, "\n      --size SIZE         how much\n"));
	assert_non_null(strstr(parse->out.text, "\nExamples:\n  memfault try -q\n"));
	assert_int_equal(run(parse, "-V"), EXIT_SUCCESS);
	assert_string_equal(parse->out.text, "memfault " MEMFAULT_VERSION "\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(values_reach_their_fields_in_any_order, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(ids_add_up_without_repeats, set_up, tear_down),
		cmocka_unit_test_setup_teardown(what_follows_two_dashes_is_not_ours, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(each_mistake_gets_its_own_line, set_up, tear_down),
		cmocka_unit_test_setup_teardown(help_comes_from_the_same_table, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
