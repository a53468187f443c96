/* Collects what code under test writes to stdout or stderr. */
#pragma once

#include <stdio.h>

struct captured {
	FILE *stream, *file;
	int saved_fd;
	char text[16384];
};

void captured_begin(struct captured *captured, FILE *stream);
/* Puts the stream back, and returns what was written. */
const char *captured_end(struct captured *captured);
