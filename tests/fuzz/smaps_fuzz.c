/* Any bytes give a listing whose areas are in order. */
#include <assert.h>

#include "proc/smaps.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct smaps smaps = { 0 };
	uint64_t reached = 0;

	smaps_parse(&smaps, bytes, size);
	array_for_each(area, &smaps.areas) {
		assert(reached <= area->start && area->start < area->end);
		reached = area->end;
	}
	smaps_free(&smaps);
	return 0;
}
