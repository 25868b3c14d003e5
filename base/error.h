/* Failures as values: a status to branch on, and one line for the person who reads it. */
#ifndef FP_BASE_ERROR_H
#define FP_BASE_ERROR_H

#define FP_MUST_USE __attribute__((warn_unused_result))
#define FP_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

typedef enum {
    FP_OK,
    FP_INVALID,     /* the input is wrong */
    FP_UNSUPPORTED, /* the input may be right, but we cannot handle it */
    FP_FAULT,       /* evaluation met a value with no defined result, such as 1 / 0 */
    FP_IO,
    FP_DEVICE,
    FP_NO_MEMORY,
    FP_OVER_BUDGET,
    FP_USAGE,
    FP_CANCELLED,
} fp_status;

typedef struct {
    fp_status status;
    char message[1024];
} fp_error;

/* Records a failure and returns `status`. Quote users' names as '%.200s'. (A macro, so that
 * compilers and analysers see which status comes back.) */
#define fp_fail(err, status, ...) (fp_error_set(err, status, __VA_ARGS__), (fp_status)(status))
void fp_error_set(fp_error *err, fp_status status, const char *format, ...) FP_PRINTF(3, 4);

/* Fails with FP_IO and "<text>: <what errno says>". */
#define fp_fail_errno(err, ...) (fp_error_set_errno(err, __VA_ARGS__), FP_IO)
void fp_error_set_errno(fp_error *err, const char *format, ...) FP_PRINTF(2, 3);

/* Puts "<text>: " before the recorded message and returns the recorded status. */
FP_MUST_USE fp_status fp_wrap(fp_error *err, const char *format, ...) FP_PRINTF(2, 3);

#define FP_TRY(call)                    \
    do {                                \
        fp_status try_status_ = (call); \
        if (try_status_ != FP_OK)       \
            return try_status_;         \
    } while (0)

#endif
