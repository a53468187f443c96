#include "lessons/lesson.h"

extern const struct lesson lazy_lesson;

const struct lesson *const lessons[] = {
	&lazy_lesson,
	NULL,
};

const struct lesson *lesson_find(const char *name)
{
	for (const struct lesson *const *lesson = lessons; *lesson; lesson++)
		if (!strcmp((*lesson)->name, name))
			return *lesson;
	return NULL;
}
