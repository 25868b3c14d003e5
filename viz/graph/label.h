/* Graphviz's HTML-like labels, for the parts of the picture. */
#ifndef FP_VIZ_GRAPH_LABEL_H
#define FP_VIZ_GRAPH_LABEL_H

#include <stdio.h>

#include "viz/graph/outline.h"

/* A bare table; add attributes and ">". */
#define FP_LABEL_TABLE "<table border=\"0\" cellborder=\"0\" cellspacing=\"0\" cellpadding=\"0\""

/* Printable text. Graphviz refuses an empty run, so that becomes a space. */
void fp_label_text(FILE *out, const char *colour, int points, bool is_bold, const char *text);
/* A cell that is a plain rectangle; NULL leaves it clear. One without an area is left out. */
void fp_label_block(FILE *out, int width, int height, const char *colour);

/* A few words on a line. One without text takes no room. */
typedef struct {
    const char *text, *colour;
    int points;
    bool is_bold;
    const char *fill;   /* a colour behind it, or NULL */
    const char *swatch; /* that of a square before it, or NULL */
} fp_phrase;

/* In points. */
int fp_phrases_width(const fp_phrase *phrases, size_t count);
/* A table of one line, at least `width` wide, with the first `left_count` phrases on its left and
 * the others on its right. */
void fp_label_phrases(FILE *out, const fp_phrase *phrases, size_t count, size_t left_count,
                      int width);
/* The letter that stands for a live buffer. */
fp_phrase fp_chip(const char *letter);

/* What the picture knows while it draws its boxes. */
typedef struct {
    const fp_view *view;
    fp_live live;        /* at the focus */
    const bool *is_live; /* by value: it is in one of those buffers */
    fp_outline outline;
    const int *partition_of; /* by node; NULL if the model is in one piece */
    int *counted_in;         /* by value: the last card that counted this weight */
    int cards;
    bool has_folds, has_unknowns; /* on the cards so far */
} fp_picture;

typedef struct {
    const char *label;
    const char *tooltip; /* the steps that it stands for */
} fp_box_card;

/* A card for each box of a panel, all of one width. */
fp_box_card *fp_label_cards(fp_picture *picture, size_t panel);
/* What enters a panel, with the letters of the live buffers that the model is given. */
void fp_label_entry(FILE *out, const fp_picture *picture, size_t panel);
/* Printable: "x float32[1, 3]", or "input_ids, 60 × past_key_values.*". */
const char *fp_ends_words(const fp_view *view, bool are_outputs);
/* The verdict, with a chart and tables. */
void fp_label_facts(FILE *out, const fp_picture *picture);
void fp_label_legend(FILE *out, const fp_picture *picture);

#endif
