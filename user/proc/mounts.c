#include "proc/mounts.h"

#include "proc/file.h"

/* The next word, with the kernel's "\040" for a space undone; "" at the end. */
static char *next_word(char **rest)
{
	char *word = strsep(rest, " "), *out = word;

	if (!word)
		return "";
	for (const char *in = word; *in; in++) {
		if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
			in += 3;
		} else {
			*out++ = *in;
		}
	}
	*out = '\0';
	return word;
}

/* "40 36 0:36 / /sys/fs/cgroup/memory rw shared:9 - cgroup cgroup rw,memory" */
static void parse_line(struct mount *mount, char *rest)
{
	char *minor;

	next_word(&rest);
	next_word(&rest);
	mount->device = (uint32_t)strtoul(next_word(&rest), &minor, 10) << 20;
	if (*minor == ':')
		mount->device |= (uint32_t)strtoul(minor + 1, NULL, 10);
	mount->root = next_word(&rest);
	mount->point = next_word(&rest);
	while (rest && strcmp(next_word(&rest), "-") != 0)
		;
	mount->type = next_word(&rest);
	next_word(&rest);
	mount->options = next_word(&rest);
}

void mounts_read(struct mounts *mounts, uint32_t pid)
{
	*mounts = (struct mounts){ .text = proc_read("/proc/%u/mountinfo", pid) };
	for (char *rest = mounts->text; rest && *rest;)
		parse_line(array_push(&mounts->list), strsep(&rest, "\n"));
}

void mounts_free(struct mounts *mounts)
{
	array_free(&mounts->list);
	free(mounts->text);
}
