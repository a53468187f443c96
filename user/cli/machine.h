/* What heatmap, top and export share on the command line. */
#pragma once

#include "cli/live.h"
#include "model/heat/heat.h"

/* Sets `*index` to the place of the text among the words, which end with NULL. */
bool machine_parse_word(const char *text, const char *const *words, unsigned int *index);
option_parser machine_parse_actors; /* enum actor_kind */

/* With a recording, refuses the options that only a live capture takes. As options_parse(). */
int machine_check_replay(const struct command *command, const struct live_options *options,
			 const struct operands *operands);
