#include "lessons/lesson.h"

static void run(void)
{
	int sum = 0;

	STEP("How many of the 64 pages are resident?",
	     char *array = mmap(NULL, 64 * PAGE, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	lesson_need(array != MAP_FAILED, "map 64 pages");
	SHOW("array", array, 64 * PAGE);
	lesson_explain(
		"None. New anonymous memory must read as zeroes, but nobody has looked yet.");

	STEP("Every page is read. How many faults, and how much RSS?",
	     for (size_t i = 0; i < 64; i++) sum += array[i * PAGE]);
	SHOW("array", array, 64 * PAGE);
	lesson_explain(
		"The sum is %d. Each read faulted, and the kernel answered each with the same read-only page of zeroes, which the whole machine shares. A fault is not a page: RSS has not moved.",
		sum);

	STEP("Those pages have faulted once already. Will they fault again?",
	     memset(array, 1, 16 * PAGE));
	SHOW("array", array, 64 * PAGE);
	lesson_explain(
		"Yes. The zero page cannot be written, so each gets a real page now. Reading fresh memory before writing it costs two faults a page, and reading alone warms nothing up.");
}

const struct lesson zero_lesson = { "zero", "Read before write: the zero page", run };
