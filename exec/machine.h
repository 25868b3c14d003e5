/* What this machine has, and what this process holds. Sizes are FP_NO_SIZE where Linux does not
 * say. */
#ifndef FP_EXEC_MACHINE_H
#define FP_EXEC_MACHINE_H

#include <stdint.h>

/* Those that the process may run on, or as many as its CPU quota is worth. */
int fp_machine_cores(void);
/* What could still be taken without swapping, within the cgroups' limits too. */
int64_t fp_machine_free_bytes(void);

int64_t fp_resident_bytes(void);
int64_t fp_peak_resident_bytes(void);

/* From some fixed moment. */
double fp_seconds(void);

#endif
