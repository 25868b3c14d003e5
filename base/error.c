#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Sets the message to "<text>: <cause>", or to the text if the cause is empty. The cause may be the
 * old message. */
static void compose(fp_error *err, const char *cause, const char *format, va_list args)
{
    char line[sizeof err->message];
    vsnprintf(line, sizeof line, format, args);
    size_t used = strlen(line);
    if (*cause)
        snprintf(line + used, sizeof line - used, ": %.1000s", cause);
    memcpy(err->message, line, sizeof line);
}

void fp_error_set(fp_error *err, fp_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, "", format, args);
    va_end(args);
    err->status = status;
}

void fp_error_set_errno(fp_error *err, const char *format, ...)
{
    char buffer[128];
    const char *cause = strerror_r(errno, buffer, sizeof buffer);
    va_list args;
    va_start(args, format);
    compose(err, cause, format, args);
    va_end(args);
    err->status = FP_IO;
}

fp_status fp_wrap(fp_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, err->message, format, args);
    va_end(args);
    return err->status;
}
