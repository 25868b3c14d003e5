/* A region is a set of nodes that can run in pieces, one piece after another, to give one tensor.
 *
 * It grows backwards from that tensor along the axis maps. Its tensors are all cut in step: along
 * its own axis, each has a whole number of rows for each *unit* of the region. A piece is a run of
 * units, and computing it means running the same nodes on their operands with all other units cut
 * away. Windows spoil the rows next to a cut, so a piece takes a halo of further units on either
 * side, which are cropped from its result.
 *
 * Two things need all units. The last node may sum over them, and the pieces' results are then
 * added up. A norm may take its statistics over them: a *pass* does that first, and runs whichever
 * members make the norm's operand once more. */
#ifndef FP_OPS_KINDS_REGION_H
#define FP_OPS_KINDS_REGION_H

#include "ops/kinds/axes.h"
#include "ops/sizer.h"

#define FP_MOST_MEMBERS 256

/* How a tensor is cut. After a reshape, the units may lie inside an axis: it is then `outer` runs
 * of them, and no slice can cut it. */
typedef struct {
    int axis; /* or FP_WHOLE */
    fp_dim outer, rows;
} fp_slicing;

typedef struct {
    fp_node *node;
    fp_slicing result, *operands; /* all its results are cut alike */
    bool stays;                   /* a view that others read whole: pieces get copies of it */
    uint32_t own_pass;            /* the bit of the pass that takes its statistics, or 0 */
    uint32_t passes;              /* those that run it */
} fp_member;

/* A tensor that members read, and no member makes. */
typedef struct {
    fp_value *value;
    fp_slicing slicing;
    int sliced_uses;
    bool is_whole;     /* a member needs all of it, or two need it cut differently */
    bool must_be_made; /* the region is not whole until a member makes it */
    bool is_passed;    /* its maker cannot join */
    double halo_units;
    uint32_t passes; /* those that read it */
} fp_border_value;

/* What all regions of one graph share. */
typedef struct {
    const fp_sizer *sizer;
    bool is_exact;         /* no sum may be reordered */
    int *position;         /* by node id, in the main graph */
    int *writes_before;    /* by position: how many earlier nodes write in place */
    fp_node **nodes;       /* by id */
    signed char *cuttable; /* by value id: 1 if it can be cut, -1 if not, 0 until that is asked */
} fp_territory;

typedef struct {
    const fp_territory *territory;
    fp_arena *arena;
    FP_LIST(fp_member) members; /* from the last to the first */
    FP_LIST(fp_border_value) border;
    double halo_units;
    int writing_members, pass_count;
    bool is_summed; /* the last node's `result` tells how its first operand is cut */
} fp_region;

/* Can the dialect slice and join this tensor, at sizes that the sizer can say? */
bool fp_can_slice(const fp_sizer *sizer, const fp_value *value);

fp_territory fp_territory_of(fp_arena *arena, const fp_sizer *sizer, bool is_exact);

/* The ways to cut a node are numbered: the axes of its result, and then those of its operand. */
int fp_count_cuts(const fp_node *last);
/* Starts a region that ends at the node. False if it cannot be cut that way. */
bool fp_region_begin(fp_arena *arena, const fp_territory *territory, fp_node *last, int cut,
                     fp_region *region);
/* Adds the latest node that can join. False if there is none. */
bool fp_region_grow(fp_region *region);
/* Can it be run in pieces as it stands? */
bool fp_region_is_whole(const fp_region *region);

fp_value *fp_region_result(const fp_region *region);
fp_dim fp_region_units(const fp_region *region);
int64_t fp_region_halo(const fp_region *region);

#endif
