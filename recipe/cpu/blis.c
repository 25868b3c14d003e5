/* BLIS takes an AMD processor that is newer than itself for one without vectors, and is then four
 * times as slow (flame/blis#912). Only its environment can tell it better, as it starts. */
#include "recipe/cpu/cpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if defined(FP_BLIS_HAS_EVERY_KERNEL) && defined(__x86_64__)
void bli_init(void);

/* Unlike setenv, this frees nothing that another thread may be reading. A user's own setting comes
 * earlier in the list, and wins. */
static void start(void)
{
    static char avx512_kernels[] = "BLIS_ARCH_TYPE=0";
    static char **volatile longer; /* kept where a leak checker finds it */
    if (!__builtin_cpu_is("amd") || !__builtin_cpu_supports("avx512vl") || !environ)
        return;
    char **own = environ;
    size_t count = 0;
    while (own[count])
        count++;
    longer = calloc(count + 2, sizeof *longer);
    if (!longer)
        return;
    memcpy(longer, own, count * sizeof *longer);
    longer[count] = avx512_kernels;
    environ = longer;
    bli_init();
    environ = own;
}
#else
static void start(void)
{
}
#endif

void fp_cpu_start_blas(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}
