/* Zip files past 4 GiB, kept sparse so that they cost nothing to make. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/size.h"
#include "io/zip/zip.h"

static fp_status write_at(fp_sink *sink, int64_t offset, const void *buffer, size_t size,
                          fp_error *err)
{
    bool is_written = pwrite(sink->fd, buffer, size, offset) == (ssize_t)size;
    return is_written ? FP_OK : fp_fail_errno(err, "writing");
}

static void entries_past_4_gib_are_found_again(void **state)
{
    (void)state;
    fp_arena *arena = fp_arena_new();
    fp_error err;
    fp_zip_entries entries = {0};
    FP_PUSH(arena, entries, (fp_zip_entry){"huge", .size_bytes = 5 * FP_GIB, 5 * FP_GIB});
    FP_PUSH(arena, entries, (fp_zip_entry){"after", .crc = 0xcbf43926, .size_bytes = 9, 9});
    int64_t size_bytes = fp_zip_place(&entries);

    char path[] = P_tmpdir "/foldplan-zip-XXXXXX";
    fp_file out = {.sink = {write_at, mkstemp(path)}}, *in;
    assert_int_equal(write_at(&out.sink, entries.items[1].data, "123456789", 9, &err), FP_OK);
    assert_int_equal(fp_zip_finish(&entries, &out, &err), FP_OK);
    assert_int_equal(fp_file_open(arena, path, &in, &err), FP_OK);
    close(out.sink.fd);
    unlink(path);
    assert_int_equal(in->size_bytes, size_bytes);

    fp_zip zip;
    char *text;
    assert_int_equal(fp_zip_open(arena, in, &zip, &err), FP_OK);
    assert_int_equal(fp_zip_find(&zip, "huge")->size_bytes, 5 * FP_GIB);
    assert_int_equal(fp_zip_load(arena, &zip, fp_zip_find(&zip, "after"), &text, &err), FP_OK);
    assert_string_equal(text, "123456789");
    assert_int_equal(fp_zip_load(arena, &zip, fp_zip_find(&zip, "huge"), &text, &err), FP_INVALID);
    fp_arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(entries_past_4_gib_are_found_again)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
