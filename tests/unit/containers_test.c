/* The array, the hash table and the pool. */
#include <stdio.h>

#include "base/array.h"
#include "base/pool.h"
#include "base/table.h"
#include "unit.h"

#define KEYS 300

static int compare_ints(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

static void an_array_grows_with_zeroes_and_sorts(void **state UNUSED)
{
	ARRAY(int) numbers = { 0 };
	int expected = 0;

	array_sort(&numbers, compare_ints);
	array_for_each(number, &numbers)
		fail();
	for (int i = 999; i > 0; i--)
		*array_push(&numbers) = i;
	array_extend(&numbers, 5);
	array_extend(&numbers, 1000);
	array_sort(&numbers, compare_ints);
	array_for_each(number, &numbers)
		assert_int_equal(*number, expected++);
	assert_int_equal(expected, 1000);

	numbers.count = 1;
	assert_int_equal(*array_push(&numbers), 0);
	array_free(&numbers);
	assert_int_equal(numbers.count, 0);
}

/* Zero, all ones, and page addresses, which differ only in their high bits. */
static uint64_t key_number(size_t index)
{
	return index == 1 ? UINT64_MAX : (uint64_t)index << (index % 2 ? 12 : 44);
}

static void assert_table_equals(const struct table *table, const uint64_t values[KEYS])
{
	size_t count = 0, visited = 0;

	for (size_t i = 0; i < KEYS; i++) {
		const struct table_entry *entry = table_find(table, key_number(i));

		assert_int_equal(entry ? entry->number : 0, values[i]);
		count += entry != NULL;
	}
	table_for_each(entry, table)
		visited++;
	assert_int_equal(table->count, count);
	assert_int_equal(visited, count);
}

static void a_table_agrees_with_a_plain_array(void **state UNUSED)
{
	struct table table = { 0 };
	uint64_t values[KEYS] = { 0 };
	unsigned int seed = 1;

	table_remove(&table, 0);
	assert_null(table_pointer(&table, 0));
	for (uint64_t step = 1; step <= 10000; step++) {
		size_t i = (size_t)rand_r(&seed) % KEYS;

		/* It fills and drains by turns, so that removals meet long probe chains. */
		if (rand_r(&seed) % 10 < (step / 1000 % 2 ? 2 : 8)) {
			struct table_entry *entry = table_insert(&table, key_number(i));

			assert_int_equal(entry->number, values[i]);
			entry->number = values[i] = step;
		} else {
			table_remove(&table, key_number(i));
			values[i] = 0;
		}
		assert_table_equals(&table, values);
	}
	table_free(&table);
}

static void a_pool_numbers_each_string_once(void **state UNUSED)
{
	struct pool pool = { 0 };
	char text[32];

	for (int round = 0; round < 2; round++) {
		for (uint32_t i = 1; i <= 1000; i++) {
			snprintf(text, sizeof(text), "/usr/lib/%u", i);
			assert_int_equal(pool_add_text(&pool, text), i);
			assert_string_equal(pool_get(&pool, i, NULL), text);
		}
	}
	assert_int_equal(pool_count(&pool), 1000);
	pool_free(&pool);
}

static void a_pool_takes_any_bytes(void **state UNUSED)
{
	struct pool pool = { 0 };
	size_t size = 9;

	assert_null(pool_get(&pool, 0, &size));
	assert_int_equal(size, 0);
	assert_int_equal(pool_add(&pool, NULL, 0), 1);
	assert_int_equal(pool_add_text(&pool, ""), 1);
	assert_int_equal(pool_add(&pool, "a\0b", 3), 2);
	assert_int_equal(pool_add(&pool, "a\0c", 3), 3);
	assert_memory_equal(pool_get(&pool, 2, &size), "a\0b", 4);
	assert_int_equal(size, 3);
	assert_null(pool_get(&pool, 4, NULL));
	pool_free(&pool);
}

/* The hash starts as the length XOR the first word, which is 3 for both. */
static void a_pool_tells_colliding_strings_apart(void **state UNUSED)
{
	struct pool pool = { 0 };

	for (int round = 0; round < 2; round++) {
		assert_int_equal(pool_add(&pool, "\2", 1), 1);
		assert_int_equal(pool_add(&pool, "\1\0", 2), 2);
	}
	pool_free(&pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_array_grows_with_zeroes_and_sorts),
		cmocka_unit_test(a_table_agrees_with_a_plain_array),
		cmocka_unit_test(a_pool_numbers_each_string_once),
		cmocka_unit_test(a_pool_takes_any_bytes),
		cmocka_unit_test(a_pool_tells_colliding_strings_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
