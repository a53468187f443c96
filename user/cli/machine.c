#include "cli/machine.h"

bool machine_parse_word(const char *text, const char *const *words, unsigned int *index)
{
	for (unsigned int i = 0; words[i]; i++) {
		if (!strcmp(text, words[i])) {
			*index = i;
			return true;
		}
	}
	return false;
}

const char *machine_parse_actors(const char *text, void *field)
{
	static const char *const words[] = { "process", "command", "cgroup", NULL };

	return machine_parse_word(text, words, field) ? NULL : "process, command or cgroup";
}
