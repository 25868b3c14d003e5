/* Walks the modules, a level at a time, with neighbouring copies of a module taken together. */
#ifndef FP_VIZ_MODULES_PARTS_H
#define FP_VIZ_MODULES_PARTS_H

#include "viz/modules/modules.h"

/* One operator, one module, or neighbouring copies of a module. */
typedef struct {
    int begin, end; /* places */
    /* Its own name is this range of the first node's path; empty for an operator. */
    int name_begin, name_end;
    int copies, last_copy; /* where the last copy begins */
    double bulk;           /* bytes that it reads from weights and makes: how much it matters */
} fp_part;

static inline int fp_part_size(const fp_part *part)
{
    return part->end - part->begin;
}

static inline bool fp_part_holds(const fp_part *part, int place)
{
    return place >= part->begin && place < part->end;
}

fp_part fp_whole_model(const fp_view *view);
/* The child that begins at a place. Those of a repeat are its copies, and what lies between. */
fp_part fp_child_at(const fp_view *view, const fp_part *parent, int place);

/* The chunked region that a part is, as an index into fold.chunks; or -1. */
int fp_part_region(const fp_view *view, const fp_part *part);
/* Printable: "layer.0–11 ×12", "MatMul", "R2: norm1 to conv1". */
const char *fp_part_name(const fp_view *view, const fp_part *part, size_t limit);

#endif
