#include "base/units.h"

#include <errno.h>

#include "base/util.h"
#include "unit.h"

typedef int parser(const char *text, uint64_t *value);

static uint64_t parsed(parser *parse, const char *text)
{
	uint64_t value = 0;

	if (parse(text, &value))
		fail_msg("'%s' was refused", text);
	return value;
}

static void assert_refused(parser *parse, const char *const *texts)
{
	for (; *texts; texts++)
		if (parse(*texts, &(uint64_t){ 0 }) != -EINVAL)
			fail_msg("'%s' was accepted", *texts);
}

static void sizes_are_short_and_never_round_up_to_1024(void **state UNUSED)
{
	assert_string_equal(units_bytes(0), "0 B");
	assert_string_equal(units_bytes(1023), "1023 B");
	assert_string_equal(units_bytes(4 * KIB), "4 KiB");
	assert_string_equal(units_bytes(1536), "1.5 KiB");
	assert_string_equal(units_bytes(MIB - 1), "1.0 MiB");
	assert_string_equal(units_bytes(8 * MIB), "8.0 MiB");
	assert_string_equal(units_bytes(100 * MIB - KIB), "100 MiB");
	assert_string_equal(units_bytes(UINT64_MAX), "16.0 EiB");
}

static void changes_have_a_sign_unless_zero(void **state UNUSED)
{
	assert_string_equal(units_change(0), "0 B");
	assert_string_equal(units_change(4096), "+4 KiB");
	assert_string_equal(units_change(-8388608), "-8.0 MiB");
	assert_string_equal(units_change(INT64_MIN), "-8.0 EiB");
}

static void counts_are_grouped(void **state UNUSED)
{
	assert_string_equal(units_count(0), "0");
	assert_string_equal(units_count(999), "999");
	assert_string_equal(units_count(1000), "1,000");
	assert_string_equal(units_count(UINT64_MAX), "18,446,744,073,709,551,615");
	assert_string_equal(units_plural(0), "s");
	assert_string_equal(units_plural(1), "");
}

static void durations_take_the_nearest_unit(void **state UNUSED)
{
	assert_string_equal(units_duration(850), "850 ns");
	assert_string_equal(units_duration(12000), "12 us");
	assert_string_equal(units_duration(999900), "1.0 ms");
	assert_string_equal(units_duration(3400000), "3.4 ms");
	assert_string_equal(units_duration(7200 * NS_PER_S), "7200 s");
}

static void durations_are_parsed(void **state UNUSED)
{
	assert_int_equal(parsed(units_parse_duration, "10"), 10 * NS_PER_S);
	assert_int_equal(parsed(units_parse_duration, "0.3"), 300 * NS_PER_MS);
	assert_int_equal(parsed(units_parse_duration, "500ms"), 500 * NS_PER_MS);
	assert_int_equal(parsed(units_parse_duration, "2m"), 120 * NS_PER_S);
	assert_int_equal(parsed(units_parse_duration, "1.5h"), 5400 * NS_PER_S);
	assert_refused(units_parse_duration,
		       (const char *[]){ "", "s", ".", "-1", "+1", " 1", "1e3", "0x10", "1.2.3",
					 "inf", "nan", "5 days", "1ss", "9999999999h", NULL });
}

static void sizes_are_parsed(void **state UNUSED)
{
	assert_int_equal(parsed(units_parse_bytes, "4096"), 4096);
	assert_int_equal(parsed(units_parse_bytes, "64k"), 64 * KIB);
	assert_int_equal(parsed(units_parse_bytes, "200MB"), 200 * MIB);
	assert_int_equal(parsed(units_parse_bytes, units_bytes(3 * GIB / 2)), 3 * GIB / 2);
	assert_refused(units_parse_bytes,
		       (const char *[]){ "", "K", "-4K", "4Q", "4KiBs", "8388608T", NULL });
}

static void addresses_and_counts_are_parsed(void **state UNUSED)
{
	assert_int_equal(parsed(units_parse_address, "0x7f1D82800000"), 0x7f1d82800000);
	assert_int_equal(parsed(units_parse_address, "ffffffffffffffff"), UINT64_MAX);
	assert_refused(units_parse_address,
		       (const char *[]){ "", "0x", "0x0x1", "-1", "g", "10000000000000000", NULL });
	assert_int_equal(parsed(units_parse_count, "010"), 10);
	assert_refused(units_parse_count,
		       (const char *[]){ "", "-1", "1.0", "1 ", "18446744073709551616", NULL });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_are_short_and_never_round_up_to_1024),
		cmocka_unit_test(changes_have_a_sign_unless_zero),
		cmocka_unit_test(counts_are_grouped),
		cmocka_unit_test(durations_take_the_nearest_unit),
		cmocka_unit_test(durations_are_parsed),
		cmocka_unit_test(sizes_are_parsed),
		cmocka_unit_test(addresses_and_counts_are_parsed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
