/* CSV as spreadsheets save it: UTF-8 or UTF-16, any line ending, and quoted cells. */
#ifndef FP_IO_CSV_CSV_H
#define FP_IO_CSV_CSV_H

#include <stdio.h>

#include "ir/settings.h"

typedef struct {
    fp_arena *arena;
    const char *at; /* the text yet to be read */
    int line;       /* where the last row began, from 1 */
    int next_line;
    char delimiter;
    fp_texts cells; /* of the last row, without quotes or the spaces around them */
} fp_csv;

/* Reads a whole file. The delimiter starts as a comma. */
FP_MUST_USE fp_status fp_csv_open(fp_arena *arena, const char *path, fp_csv *csv, fp_error *err);

/* Reads the next row that is not blank; false at the end. */
bool fp_csv_next(fp_csv *csv);

/* Quotes it only if need be. */
void fp_csv_write_cell(FILE *out, const char *text);

#endif
