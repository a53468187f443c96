#include "cli/options.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/diag.h"
#include "base/output.h"
#include "base/units.h"

#define OPTIONS_MAX 48
#define FIRST_LONG_ONLY 256
#define OPERAND 1 /* what getopt returns for a word, in "-" mode */
#define HELP_COLUMN 26

struct general {
	bool verbose, version, help;
};

static const struct option_spec general_specs[] = {
	{ "verbose", 'v', NULL, option_flag, offsetof(struct general, verbose),
	  "show details and library messages on stderr" },
	{ "version", 'V', NULL, option_flag, offsetof(struct general, version),
	  "print the version" },
	{ "help", 'h', NULL, option_flag, offsetof(struct general, help), "print this help" },
	{ 0 },
};

const struct option_spec output_option_specs[] = {
	{ "output", 'o', "FILE", option_text, offsetof(struct output_options, path),
	  "write to FILE instead of stdout" },
	{ "json", 0, NULL, option_flag, offsetof(struct output_options, json),
	  "write JSON Lines, as -o NAME.json does" },
	{ 0 },
};

/* The groups flattened into what getopt_long wants. */
struct parser {
	struct option longs[OPTIONS_MAX + 1];
	const struct option_spec *specs[OPTIONS_MAX];
	void *fields[OPTIONS_MAX];
	char letters[2 * OPTIONS_MAX + 3];
	int count;
};

static void add_group(struct parser *parser, const struct option_group *group)
{
	for (const struct option_spec *spec = group->specs; spec->name; spec++) {
		int i = parser->count++;

		if (i == OPTIONS_MAX)
			abort();
		parser->specs[i] = spec;
		parser->fields[i] = (char *)group->values + spec->offset;
		parser->longs[i] = (struct option){
			.name = spec->name,
			.has_arg = spec->value ? required_argument : no_argument,
			.val = spec->letter ? spec->letter : FIRST_LONG_ONLY + i,
		};
		if (spec->letter)
			sprintf(strchr(parser->letters, '\0'), "%c%s", spec->letter,
				spec->value ? ":" : "");
	}
}

static int index_of(const struct parser *parser, int code)
{
	for (int i = 0; i < parser->count; i++)
		if (parser->longs[i].val == code)
			return i;
	return -1;
}

static void print_group(const struct option_group *group)
{
	if (group->title)
		printf("\n%s:\n", group->title);
	for (const struct option_spec *spec = group->specs; spec->name; spec++) {
		int width = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");

		width += printf("--%s %s", spec->name, spec->value ? spec->value : "");
		printf("%*s%s\n", MAX(HELP_COLUMN - width, 1), "", spec->help);
	}
}

static void print_help(const struct command *command, const struct option_group *groups)
{
	printf("usage: memfault %s %s\n\n%s.\n", command->name, command->synopsis,
	       command->summary);
	for (const struct option_group *group = groups; group->specs; group++)
		print_group(group);
	print_group(&(struct option_group){ "General", general_specs, NULL });
	if (command->examples)
		printf("\nExamples:\n%s", command->examples);
}

int options_usage_error(const struct command *command, const char *format, ...)
{
	char complaint[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(complaint, sizeof(complaint), format, args);
	va_end(args);
	return diag_fail(EXIT_USAGE, "%s; see 'memfault %s --help'", complaint, command->name);
}

static int take_word(const struct command *command, struct operands *operands, size_t max_words,
		     const char *word)
{
	if (operands->count == MIN(max_words, OPERANDS_MAX))
		return options_usage_error(command, "unexpected argument '%s'", word);
	operands->words[operands->count++] = word;
	return OPTIONS_PARSED;
}

static int take_option(const struct command *command, const struct parser *parser, int code,
		       const char *typed)
{
	int i = index_of(parser, code == ':' || code == '?' ? optopt : code);

	if (i < 0 && optopt)
		return options_usage_error(command, "unknown option '-%c'", optopt);
	if (i < 0)
		return options_usage_error(command, "unknown option '%s'", typed);

	const struct option_spec *spec = parser->specs[i];

	if (code == ':')
		return options_usage_error(command, "%s needs its %s", typed, spec->value);
	if (code == '?')
		return options_usage_error(command, "--%s takes no value", spec->name);

	const char *expected = spec->parse(optarg, parser->fields[i]);

	if (expected)
		return options_usage_error(command, "bad --%s '%s': expected %s", spec->name,
					   optarg, expected);
	return OPTIONS_PARSED;
}

static int answer(const struct command *command, const struct option_group *groups,
		  const struct general *general)
{
	if (general->help)
		print_help(command, groups);
	else
		puts("memfault " MEMFAULT_VERSION);
	return output_flush(&(struct output){ .stream = stdout }) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int options_parse(const struct command *command, const struct option_group *groups,
		  size_t max_words, int argc, char **argv, struct operands *operands)
{
	struct parser parser = { .letters = "-:" };
	struct general general = { 0 };
	int status = OPTIONS_PARSED, code;

	for (const struct option_group *group = groups; group->specs; group++)
		add_group(&parser, group);
	add_group(&parser, &(struct option_group){ NULL, general_specs, &general });

	*operands = (struct operands){ 0 };
	optind = 0;
	while (status == OPTIONS_PARSED &&
	       (code = getopt_long(argc, argv, parser.letters, parser.longs, NULL)) != -1) {
		if (code == OPERAND)
			status = take_word(command, operands, max_words, optarg);
		else
			status = take_option(command, &parser, code, argv[optind - 1]);
	}
	if (status != OPTIONS_PARSED)
		return status;
	if (general.help || general.version)
		return answer(command, groups, &general);
	operands->verbose = general.verbose;
	if (optind < argc && command->launches)
		operands->command = argv + optind;
	for (int i = optind; i < argc && !command->launches && status == OPTIONS_PARSED; i++)
		status = take_word(command, operands, max_words, argv[i]);
	return status;
}
