/* The views of `memfault diff`. */
#pragma once

#include "base/output.h"
#include "inventory/comparison.h"

/* `top` is how many mappings and stacks to list; 0: the default. */
void diff_write_text(const struct output *output, const struct comparison *comparison,
		     uint64_t top);
void diff_write_json(const struct output *output, const struct comparison *comparison,
		     uint64_t top);
