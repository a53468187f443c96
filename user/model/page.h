/* What the ledger knows of one page, in eight bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum page_kind {
	PAGE_NONE,
	PAGE_ANONYMOUS,
	PAGE_COW, /* a private copy of a file's page, or of one shared since fork */
	PAGE_FILE,
	PAGE_SHARED,
	/* These are mapped, but are no part of RSS. */
	PAGE_ZERO,
	PAGE_HUGETLB,
	PAGE_SWAPPED,
	PAGE_KIND_COUNT,
};

#define PAGE_OWNER_BITS 24

/* A zeroed one is an absent page. */
struct page {
	uint64_t kind : 3;
	uint64_t huge : 1;		  /* it arrived as part of a huge page */
	uint64_t lazy : 1;		  /* given MADV_FREE, and not written since */
	uint64_t again : 1;		  /* its address had been resident before: churn */
	uint64_t owner : PAGE_OWNER_BITS; /* who brought it in: see model_owner() */
	uint64_t born_ms : 34;		  /* when */
};

static inline bool page_is_resident(struct page page)
{
	return page.kind != PAGE_NONE && page.kind < PAGE_ZERO;
}

static inline bool page_equal(struct page a, struct page b)
{
	return !memcmp(&a, &b, sizeof(a));
}
