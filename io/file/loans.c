#include "io/file/loans.h"

typedef struct {
    fp_source source;
    fp_loan loan;
} borrowed;

static fp_status ask_caller(const fp_source *source, int64_t offset, void *buffer, size_t size,
                            fp_error *err)
{
    const fp_loan *loan = &((const borrowed *)source)->loan;
    if (size > 0 && loan->read(loan->user, offset, buffer, (int64_t)size) != 0)
        return fp_fail(err, FP_IO, "the caller could not read '%.200s'", loan->name);
    return FP_OK;
}

static fp_status leave_unread(const fp_source *source, int64_t offset, void *buffer, size_t size,
                              fp_error *err)
{
    (void)source, (void)offset, (void)buffer, (void)size;
    return fp_fail(err, FP_UNSUPPORTED, "a plan reads no weight that was lent");
}

fp_map *fp_loans_open(fp_arena *arena, const fp_loans *loans, int64_t readable_bytes,
                      fp_files *files)
{
    fp_map *by_name = fp_map_new(arena);
    fp_mappings *mappings = loans->count ? fp_mappings_new(arena, files) : NULL;
    FP_EACH (loan, *loans) {
        bool is_readable = loan->size_bytes <= readable_bytes;
        borrowed other = {{is_readable ? ask_caller : leave_unread, -1}, *loan};
        fp_lent_file file = {is_readable && loan->memory
                                 ? fp_mappings_find(mappings, loan->memory, loan->size_bytes)
                                 : (fp_bytes){FP_COPY(arena, &other, 1)},
                             loan->size_bytes};
        *fp_map_slot_text(by_name, loan->name) = FP_COPY(arena, &file, 1);
    }
    return by_name;
}
