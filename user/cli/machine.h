/* The words that heatmap, top and export take as the values of options. */
#pragma once

#include "cli/options.h"
#include "model/heat/heat.h"

/* Sets `*index` to the place of the text among the words, which end with NULL. */
bool machine_parse_word(const char *text, const char *const *words, unsigned int *index);
option_parser machine_parse_actors; /* enum actor_kind */
