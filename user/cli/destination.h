/* Keeps a mistyped -o from taking a file that cannot be made again. Both report their failures. */
#pragma once

#include "base/output.h"

/* output_open(), unless the file is a recording or a snapshot. */
int destination_open(struct output *output, const char *path);
/* Refuses a path that leads to the command's own input. Either may be NULL. */
int destination_spare(const char *path, const char *input);
