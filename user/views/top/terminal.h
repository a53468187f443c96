/*
 * The terminal under ncurses: taking it over, giving it back however we exit, and writing untrusted
 * text on it.
 */
#pragma once

#include <curses.h>

#include "base/util.h"

#define KEY_ESCAPE 27

enum style {
	STYLE_PLAIN,
	STYLE_DIM,
	STYLE_BOLD,
	STYLE_ACCENT,
	STYLE_WARNING,
	STYLE_HEADING,
	STYLE_SELECTED,
	STYLE_COLD,
	STYLE_HEAT, /* and HEAT_LEVELS - 1 more, ever hotter */
};

struct terminal;

/* Whether there is a terminal that can do it. If not it says what to use, and returns -errno. */
int terminal_check(void);
/* From now until terminal_close(), what is written to stderr is held back. Or says why not. */
int terminal_open(struct terminal **result);
void terminal_close(struct terminal *terminal);
/* The last line written to stderr since the last call, for the caller to free; or NULL. */
char *terminal_take_complaint(struct terminal *terminal);

/* The first of the two where the terminal can show it. */
const char *terminal_glyph(const char *utf8, const char *ascii);

/* These write at the cursor, and stop at the right edge. */
void terminal_put(enum style style, const char *text);
void terminal_print(enum style style, const char *format, ...) PRINTF_LIKE(2, 3);
/* Exactly `width` columns, or against the right of -`width`. */
void terminal_column(enum style style, int width, const char *text);
void terminal_fill_line(enum style style);
/* A block in a heat level's colour, or else the level's character. Below 0, a space. */
void terminal_heat(int level);
/* The columns between the cursor and the right edge. */
int terminal_room(void);
