#include "capture/calibrate.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

/* Reclaim or compaction can move a page between our touching it and the kernel side's look. */
#define ATTEMPTS 3

static int attempt(struct probes *probes, size_t page, size_t huge_page)
{
	struct calibration *calibration = &probes->skeleton->bss->calibration;
	size_t size = 2 * page + 2 * huge_page;
	char *small = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (small == MAP_FAILED)
		return -errno;

	char *inaccessible = small + page, *rest = inaccessible + page;
	char *huge = rest + -(uintptr_t)rest % huge_page;

	madvise(small, 2 * page, MADV_NOHUGEPAGE);
	madvise(huge, huge_page, MADV_HUGEPAGE);
	*calibration = (struct calibration){
		.marker_address = (uintptr_t)small,
		.marker = clock_now() * (uintptr_t)small | 1,
		.inaccessible_address = (uintptr_t)inaccessible,
		.huge_zero_address = (uintptr_t)huge,
	};
	memcpy(small, &calibration->marker, sizeof(calibration->marker));
	*inaccessible = 1;
	mprotect(inaccessible, page, PROT_NONE);
	/* Having read the huge zero page, we keep it at its address for as long as we live. */
	(void)*(volatile char *)huge;

	enum request_result result = probes_request(probes->skeleton->progs.request_calibration);

	probes->own_start_ns = clock_now();
	probes->start_ns = calibration->time_ns;
	munmap(small, size);
	return result == REQUEST_DONE ? 0 : -ENOTSUP;
}

int calibrate(struct probes *probes)
{
	size_t page = (size_t)getpagesize();
	int err = -ENOTSUP;

	for (int i = 0; i < ATTEMPTS && err; i++)
		err = attempt(probes, page, page / sizeof(uint64_t) * page);
	return err;
}
