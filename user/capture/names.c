#include "capture/names.h"

#include <stdio.h>

#include "base/pool.h"

#define ERA_RECORDS (NAME_LIFETIME / 2)
#define NAME_TEXT_MAX (NAME_PATH_MAX + NAME_COMPONENT_MAX + 32)

/* Hashed as bytes, up to the end of the text, so that equal names have one id. */
struct name_key {
	uint64_t inode;
	uint32_t device;
	char text[NAME_TEXT_MAX];
};

static void join_path(const struct name_record *record, size_t length, char *text)
{
	if (record->cut)
		text = stpcpy(text, "/...");
	for (const char *end = record->text + length; end > record->text;) {
		const char *component = end - 1;

		while (component > record->text && component[-1])
			component--;
		text += sprintf(text, "/%s", component);
		end = component;
	}
	if (record->deleted)
		stpcpy(text, " (deleted)");
}

/* As /proc/PID/maps spells it. */
static void spell_name(const struct name_record *record, size_t length, char text[NAME_TEXT_MAX])
{
	static const struct {
		const char *before, *after;
	} forms[] = {
		[NAME_UNLINKED] = { "/", " (deleted)" },
		[NAME_ANON_INODE] = { "anon_inode:", "" },
		[NAME_SPECIAL] = { "", "" },
		[NAME_ANONYMOUS] = { "[anon:", "]" },
	};

	if (record->form == NAME_PATH)
		join_path(record, length, text);
	else
		snprintf(text, NAME_TEXT_MAX, "%s%.*s%s", forms[record->form].before, (int)length,
			 record->text, forms[record->form].after);
}

static bool is_defined_as(const struct name_event *name, const struct name_key *key)
{
	return name && name->inode == key->inode && name->device == key->device &&
	       !strcmp(name->text, key->text);
}

/* The kernel side has stopped using the tokens of the era before the one that ends. */
static void begin_era(struct names *names, const struct model *model)
{
	struct table kept = { 0 };

	table_free(&names->older_tokens);
	names->older_tokens = names->tokens;
	names->tokens = (struct table){ 0 };
	table_free(&names->sent);
	table_for_each(entry, &names->by_hash)
		if (model_name(model, (uint32_t)entry->number))
			table_insert(&kept, entry->key)->number = entry->number;
	table_free(&names->by_hash);
	names->by_hash = kept;
}

void names_define(struct names *names, struct model *model, const struct name_record *record,
		  size_t size, uint64_t time_ns)
{
	struct name_key key = { .inode = record->inode, .device = record->device };

	if (++names->records % ERA_RECORDS == 0)
		begin_era(names, model);
	spell_name(record, size - offsetof(struct name_record, text), key.text);

	struct table_entry *known =
		table_insert(&names->by_hash,
			     pool_hash(&key, offsetof(struct name_key, text) + strlen(key.text)));

	if (!is_defined_as(model_name(model, (uint32_t)known->number), &key))
		known->number = ++names->last_id;

	uint32_t id = (uint32_t)known->number;

	table_insert(&names->tokens, record->token)->number = id;
	if (!table_insert(&names->sent, id)->number++)
		model_apply(model,
			    &(struct event){ .type = EVENT_NAME,
					     .time_ns = time_ns,
					     .name = { id, key.text, key.device, key.inode } });
}

uint32_t names_id(const struct names *names, uint64_t token)
{
	const struct table_entry *entry = table_find(&names->tokens, token);

	if (!entry)
		entry = table_find(&names->older_tokens, token);
	return entry ? (uint32_t)entry->number : 0;
}

void names_free(struct names *names)
{
	table_free(&names->by_hash);
	table_free(&names->sent);
	table_free(&names->tokens);
	table_free(&names->older_tokens);
}
