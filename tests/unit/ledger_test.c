/* The ledger against a plain array of pages, under seeded random operations. */
#include "unit.h"

#include "model/ledger.h"
#include "random.h"

#define PAGES 3000
#define SEEDS 12
#define STEPS 400

struct naive {
	uint64_t base;
	struct page pages[PAGES];
	bool was_resident[PAGES];
};

static struct page random_page(uint64_t *seed)
{
	enum page_kind kind =
		random_below(seed, 3) ? random_below(seed, PAGE_KIND_COUNT) : PAGE_NONE;

	if (kind == PAGE_NONE)
		return (struct page){ 0 };
	return (struct page){ .kind = kind,
			      .owner = random_below(seed, 2),
			      .lazy = random_below(seed, 2) };
}

static struct page_run random_range(uint64_t *seed, const struct naive *naive)
{
	static const uint64_t longest[] = { 1, 5, 130, 1200 };
	uint64_t first = random_below(seed, PAGES);
	uint64_t count = 1 + random_below(seed, longest[random_below(seed, ARRAY_SIZE(longest))]);

	return (struct page_run){ .first = naive->base + first,
				  .count = MIN(count, PAGES - first) };
}

static void check_pages(const struct ledger *ledger, const struct naive *naive)
{
	for (uint64_t i = 0; i < PAGES; i++) {
		uint64_t number = naive->base + i;
		struct page_masks masks = ledger_masks(ledger, number - number % 64);

		assert_true(page_equal(ledger_get(ledger, number), naive->pages[i]));
		assert_int_equal(ledger_was_resident(ledger, number), naive->was_resident[i]);
		assert_int_equal(masks.used >> number % 64 & 1, naive->pages[i].kind != PAGE_NONE);
		assert_int_equal(masks.resident >> number % 64 & 1,
				 page_is_resident(naive->pages[i]));
	}
}

static void check_counts(const struct ledger *ledger, const struct naive *naive,
			 struct page_run range)
{
	uint64_t expected[PAGE_KIND_COUNT] = { 0 }, counted[PAGE_KIND_COUNT], resident = 0;

	for (uint64_t i = 0; i < range.count; i++) {
		struct page page = naive->pages[range.first - naive->base + i];

		expected[page.kind] += page.kind != PAGE_NONE;
		resident += page_is_resident(page);
	}
	ledger_count(ledger, range.first, range.first + range.count, counted);
	assert_memory_equal(counted, expected, sizeof(expected));
	assert_int_equal(ledger_count_resident(ledger, range.first, range.first + range.count),
			 resident);
}

/* The runs must be exactly the longest stretches of equal pages that are not absent. */
static void check_runs(const struct ledger *ledger, const struct naive *naive,
		       struct page_run range)
{
	uint64_t at = range.first, end = range.first + range.count;

	ledger_for_each(run, ledger, range.first, end) {
		for (; at < run.first; at++)
			assert_int_equal(naive->pages[at - naive->base].kind, PAGE_NONE);
		for (; at < end && page_equal(naive->pages[at - naive->base], run.page); at++)
			;
		assert_int_equal(run.first + run.count, at);
		assert_int_not_equal(run.page.kind, PAGE_NONE);
	}
	for (; at < end; at++)
		assert_int_equal(naive->pages[at - naive->base].kind, PAGE_NONE);
}

static void agrees_with_an_array(void **state UNUSED)
{
	for (uint64_t round = 1; round <= SEEDS; round++) {
		uint64_t seed = round;
		struct ledger *ledger = ledger_new();
		struct naive *naive = must_alloc(1, sizeof(*naive));

		naive->base = round == 1 ? 0 : random_below(&seed, 1ULL << 44);
		for (int step = 0; step < STEPS; step++) {
			struct page_run run = random_range(&seed, naive);

			run.page = random_page(&seed);
			ledger_set(ledger, &run);
			for (uint64_t i = run.first - naive->base; run.count--; i++) {
				naive->pages[i] = run.page;
				naive->was_resident[i] |= page_is_resident(run.page);
			}
			check_counts(ledger, naive, random_range(&seed, naive));
			check_runs(ledger, naive, random_range(&seed, naive));
			if (step % 20 == 0)
				check_pages(ledger, naive);
		}
		ledger_free(ledger);
		free(naive);
	}
}

static void spans_the_whole_address_space(void **state UNUSED)
{
	const uint64_t top = 1ULL << 45;
	struct ledger *ledger = ledger_new();

	ledger_set(ledger, &(struct page_run){ 1, 1, { .kind = PAGE_FILE } });
	ledger_set(ledger, &(struct page_run){ top - 1, 1, { .kind = PAGE_ANONYMOUS } });
	assert_int_equal(ledger_count_resident(ledger, 0, top), 2);
	ledger_set(ledger, &(struct page_run){ 2, top - 2, { 0 } });
	assert_int_equal(ledger_count_resident(ledger, 0, top), 1);
	assert_true(ledger_was_resident(ledger, top - 1));
	ledger_free(ledger);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_an_array),
		cmocka_unit_test(spans_the_whole_address_space),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
