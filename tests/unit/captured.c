#include "captured.h"

#include <unistd.h>

#include "unit.h"

void captured_begin(struct captured *captured, FILE *stream)
{
	fflush(stream);
	captured->stream = stream;
	captured->file = tmpfile();
	assert_non_null(captured->file);
	captured->saved_fd = dup(fileno(stream));
	dup2(fileno(captured->file), fileno(stream));
}

const char *captured_end(struct captured *captured)
{
	fflush(captured->stream);
	dup2(captured->saved_fd, fileno(captured->stream));
	close(captured->saved_fd);
	rewind(captured->file);
	captured->text[fread(captured->text, 1, sizeof(captured->text) - 1, captured->file)] = '\0';
	fclose(captured->file);
	return captured->text;
}
