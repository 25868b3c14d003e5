/* Shields the library from how the calling program has set itself up, and the program from the
 * library. Whatever is changed here is put back before a call returns. */
#ifndef FP_EXEC_CALLER_H
#define FP_EXEC_CALLER_H

#include <fenv.h>
#include <locale.h>

/* How a thread rounds, traps and spells numbers. */
typedef struct {
    fenv_t floats;
    locale_t locale;
} fp_thread_mode;

/* Gives this thread the mode that a C program starts in, and returns the one that it had. */
fp_thread_mode fp_thread_mode_reset(void);
void fp_thread_mode_restore(const fp_thread_mode *mode);

/* Between these two, no file can take the descriptor of a closed standard stream, where it would
 * receive whatever the program prints. The stream still cannot be read or written. Calls from
 * several threads may overlap. */
void fp_standard_streams_reserve(void);
void fp_standard_streams_release(void);

#endif
