/* Text set for a terminal or a pipe. */
#ifndef FP_VIZ_TERMINAL_TERMINAL_H
#define FP_VIZ_TERMINAL_TERMINAL_H

#include <stdio.h>

#include "viz/facts/facts.h"

typedef struct {
    FILE *out;
    fp_arena *arena;
    size_t width;
    bool wraps; /* a pipe of no stated width gets each sentence on one line, for grep */
    bool has_colour, has_unicode;
} fp_terminal;

/* Asks the stream and the environment: COLUMNS, NO_COLOR, TERM and the locale's variables. */
fp_terminal fp_terminal_of(fp_arena *arena, FILE *out);

void fp_terminal_put(const fp_terminal *terminal, fp_tone tone, const char *text);
/* A bold lead, then text that wraps, then a new line. */
void fp_terminal_lead(const fp_terminal *terminal, fp_cell lead, fp_cell text);
/* Without its bars and keys. */
void fp_terminal_table(const fp_terminal *terminal, const fp_table *table);

#endif
