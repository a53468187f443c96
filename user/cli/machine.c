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

int machine_check_replay(const struct command *command, const struct live_options *options,
			 const struct operands *operands)
{
	const struct monitor_options *monitor = &options->monitor;

	if (operands->command || monitor->all || monitor->cgroup || monitor->rows ||
	    options->duration_ns || options->wait_for_children)
		return options_usage_error(
			command,
			"give a recording or a target, not both; a program to run goes after --");
	if (monitor->interval_ns && monitor->interval_ns < NS_PER_MS)
		return options_usage_error(command, "--interval must be at least 1ms");
	return OPTIONS_PARSED;
}
