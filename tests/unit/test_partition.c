/* The partitioner against trying every set of cuts, with loads counted the plain way. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "planner/compile/partition.h"

enum { MOST_STEPS = 11, MOST_WEIGHTS = 8 };

typedef struct {
    int64_t host, device;
} budgets;

static bool within(const void *context, fp_load load)
{
    const budgets *b = context;
    return load.weight_bytes <= b->host / 4 &&
           fp_add_sat(fp_mul_sat(2, load.weight_bytes), load.activation_bytes) <= b->device;
}

static int below(unsigned *seed, int limit)
{
    return rand_r(seed) % limit;
}

static fp_chain empty_chain(fp_arena *arena, int steps)
{
    return (fp_chain){steps, FP_NEW(arena, int64_t, steps), FP_NEW(arena, bool, steps)};
}

static fp_chain random_chain(fp_arena *arena, unsigned *seed)
{
    int steps = 1 + below(seed, MOST_STEPS), weights[MOST_WEIGHTS] = {0};
    fp_chain chain = empty_chain(arena, steps);
    for (int step = 0; step < steps; step++) {
        chain.step_bytes[step] = below(seed, 40);
        chain.is_glued[step] = below(seed, 5) == 0;
        for (int n = below(seed, 3); n > 0; n--) {
            int *weight = &weights[below(seed, MOST_WEIGHTS)];
            if (!*weight) {
                FP_PUSH(arena, chain.weight_bytes, 1 + below(seed, 20));
                *weight = (int)chain.weight_bytes.count;
            }
            FP_PUSH(arena, chain.reads, (fp_chain_read){step, *weight - 1});
        }
        for (int n = below(seed, 3); n > 0 && step + 1 < steps; n--) {
            int last = step + 1 + below(seed, below(seed, 3) ? 1 : steps - step - 1);
            int held_from = below(seed, 4) ? last + below(seed, 2) : -1;
            FP_PUSH(arena, chain.tensors,
                    (fp_chain_tensor){1 + below(seed, 15), step, last, held_from});
        }
    }
    return chain;
}

static fp_subchain count_plainly(const fp_chain *chain, int first, int end)
{
    fp_subchain piece = {first, end};
    bool is_counted[MOST_WEIGHTS] = {0};
    FP_EACH (read, chain->reads) {
        if (read->step >= first && read->step < end && !is_counted[read->weight]) {
            is_counted[read->weight] = true;
            piece.load.weight_bytes += chain->weight_bytes.items[read->weight];
        }
    }
    for (int step = first; step < end; step++) {
        int64_t bytes = chain->step_bytes[step];
        FP_EACH (tensor, chain->tensors)
            if (tensor->made < first && first <= tensor->last_read && tensor->held_from <= step)
                bytes += tensor->size_bytes;
        piece.load.activation_bytes = fp_max(piece.load.activation_bytes, bytes);
    }
    FP_EACH (tensor, chain->tensors)
        if (tensor->made < end && end <= tensor->last_read)
            piece.boundary_bytes += tensor->size_bytes;
    return piece;
}

/* Pieces in the high bits and boundary bytes in the low; INT64_MAX if the cuts will not do. */
static int64_t cost_of_cuts(const fp_chain *chain, const budgets *b, unsigned cuts)
{
    int64_t cost = 0;
    for (int first = 0, end = 1; end <= chain->step_count; end++) {
        if (end < chain->step_count && !(cuts >> (end - 1) & 1))
            continue;
        fp_subchain piece = count_plainly(chain, first, end);
        if ((first && chain->is_glued[first]) || !within(b, piece.load))
            return INT64_MAX;
        cost += FP_GIB + piece.boundary_bytes;
        first = end;
    }
    return cost;
}

static int64_t checked_cost(const fp_chain *chain, const budgets *b, const fp_subchains *pieces)
{
    unsigned cuts = 0;
    int at = 0;
    FP_EACH (piece, *pieces) {
        fp_subchain plain = count_plainly(chain, at, piece->end);
        assert_memory_equal(piece, &plain, sizeof plain);
        at = piece->end;
        cuts |= 1U << (at - 1);
    }
    assert_int_equal(at, chain->step_count);
    return cost_of_cuts(chain, b, cuts);
}

static void equals_brute_force(void **state)
{
    (void)state;
    int cut_twice = 0, refused = 0;
    for (unsigned trial = 0; trial < 4000; trial++) {
        fp_arena *arena = fp_arena_new();
        unsigned seed = trial;
        fp_chain chain = random_chain(arena, &seed);
        budgets b = {80 + below(&seed, 160), 70 + below(&seed, 90)};
        int64_t best = INT64_MAX;
        for (unsigned cuts = 0; cuts < 1U << (chain.step_count - 1); cuts++)
            best = fp_min(best, cost_of_cuts(&chain, &b, cuts));

        fp_subchains pieces;
        bool fits = fp_partition(arena, &chain, (fp_limit){within, &b}, &pieces);
        assert_int_equal(fits, best != INT64_MAX);
        if (fits && trial % 2)
            fp_balance(arena, &chain, (fp_limit){within, &b}, &pieces);
        assert_int_equal(checked_cost(&chain, &b, &pieces), best);
        cut_twice += fits && pieces.count >= 3;
        refused += !fits;
        fp_arena_free(arena);
    }
    assert_true(cut_twice > 400 && refused > 400);
}

static fp_chain equal_layers(fp_arena *arena, int count, int64_t bytes)
{
    fp_chain chain = empty_chain(arena, count);
    for (int step = 0; step < count; step++) {
        FP_PUSH(arena, chain.weight_bytes, bytes);
        FP_PUSH(arena, chain.reads, (fp_chain_read){step, step});
    }
    return chain;
}

static void spreads_weights_evenly(void **state)
{
    (void)state;
    fp_arena *arena = fp_arena_new();
    fp_chain chain = equal_layers(arena, 12, 100);
    fp_subchains pieces;
    fp_limit limit = {within, &(budgets){2000, 9000}};
    assert_true(fp_partition(arena, &chain, limit, &pieces));
    fp_balance(arena, &chain, limit, &pieces);
    assert_int_equal(pieces.count, 3);
    FP_EACH (piece, pieces)
        assert_int_equal(piece->load.weight_bytes, 400);
    fp_arena_free(arena);
}

static void absurd_sizes_do_not_wrap(void **state)
{
    (void)state;
    fp_arena *arena = fp_arena_new();
    fp_chain chain = equal_layers(arena, 5, INT64_MAX);
    for (int step = 0; step < 4; step++)
        FP_PUSH(arena, chain.tensors, (fp_chain_tensor){INT64_MAX, step, 4, -1});
    fp_subchains pieces;
    assert_false(fp_partition(arena, &chain, (fp_limit){within, &(budgets){400, 400}}, &pieces));
    FP_EACH (piece, pieces)
        assert_int_equal(piece->load.weight_bytes, INT64_MAX);
    fp_arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equals_brute_force),
        cmocka_unit_test(spreads_weights_evenly),
        cmocka_unit_test(absurd_sizes_do_not_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
