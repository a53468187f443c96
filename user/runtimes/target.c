/* A target's areas, and the labels given to them. */
#include "runtimes/target.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

#define TEXT_MAX 256

void target_free(struct target *target)
{
	array_free(&target->areas);
	array_free(&target->threads);
	array_free(&target->claims);
	label_map_free(target->labels);
	pool_free(&target->texts);
	target_memory_free(target->memory);
}

void target_label(struct target *target, uint64_t start, uint64_t end, struct label label)
{
	uint64_t mask = target->page_size - 1;

	if (target->tracing) /* it changes with every allocation */
		label.used_end = 0;
	if (start < end)
		label_map_set(target->labels, start & ~mask, (end + mask) & ~mask, &label);
}

const char *target_text(struct target *target, const char *format, ...)
{
	char text[TEXT_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return pool_get(&target->texts, pool_add_text(&target->texts, text), NULL);
}

static int compare_address(const void *key, const void *item)
{
	const struct target_area *area = item;
	uint64_t address = *(const uint64_t *)key;

	return (address >= area->end) - (address < area->start);
}

const struct target_area *target_area_at(const struct target *target, uint64_t address)
{
	if (!target->areas.count)
		return NULL;
	return bsearch(&address, target->areas.items, target->areas.count,
		       sizeof(struct target_area), compare_address);
}

const struct target_area *target_below(const struct target *target, const struct target_area *area)
{
	return area > target->areas.items && area[-1].end == area->start ? area - 1 : NULL;
}

const struct target_area *target_above(const struct target *target, const struct target_area *area)
{
	const struct target_area *next = area + 1;

	return next < target->areas.items + target->areas.count && next->start == area->end ? next
											    : NULL;
}

const struct target_area *target_module(const struct target *target, const char *prefix)
{
	array_for_each(area, &target->areas)
		if (area->inode && !area->file_offset &&
		    !strncmp(text_basename(area->name), prefix, strlen(prefix)))
			return area;
	return NULL;
}

/* By the layout and not by /proc/PID/exe, which saved text lacks and an exec may have changed. */
const struct target_area *target_executable(const struct target *target)
{
	const struct target_area *first = NULL;

	array_for_each(area, &target->areas) {
		if (!area->inode || area->flags & AREA_SHARED)
			continue;
		if (!first || first->inode != area->inode)
			first = area;
		if (area->flags & AREA_EXEC && !label_is_library(area->name))
			return first;
	}
	return NULL;
}
