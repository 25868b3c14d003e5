/* Linked into a copy of the CUDA back end with --wrap, to make its Nth call to CUDA, cuBLAS or
 * cuDNN fail. N comes from FAIL_CUDA_CALL. At exit it reports the calls, and what was never given
 * back. */
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* To each of the three libraries, a failure with a message of its own. */
enum { FAILURE = 3 };

static atomic_long calls, held;

static int fails(void)
{
    const char *wanted = getenv("FAIL_CUDA_CALL");
    return ++calls == (wanted ? strtol(wanted, NULL, 10) : 0);
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "cuda: %ld calls, %ld held\n", (long)calls, (long)held);
}

/* All these functions take only integers and pointers, so one list passes on any of them. */
#define EIGHT(p, prefix)                                                                       \
    p prefix##0, p prefix##1, p prefix##2, p prefix##3, p prefix##4, p prefix##5, p prefix##6, \
        p prefix##7
#define ALL(p) EIGHT(p, a), EIGHT(p, b), EIGHT(p, c)
typedef int function(ALL(intptr_t));

/* `takes` is 1 for a function that makes something, and -1 for one that frees its first argument.
 */
static int call(function *real, int takes, ALL(intptr_t))
{
    if (takes >= 0 && fails())
        return FAILURE;
    int result = real(ALL());
    if (result == 0 && a0 != 0)
        held += takes;
    return result;
}

/* The makefile reads this list. */
#define RUNTIME(X)                  \
    X(cudaGetDeviceCount, 0)        \
    X(cudaSetDevice, 0)             \
    X(cudaMemGetInfo, 0)            \
    X(cudaMemcpyAsync, 0)           \
    X(cudaEventRecord, 0)           \
    X(cudaEventSynchronize, 0)      \
    X(cudaGetLastError, 0)          \
    X(cudaMalloc, 1)                \
    X(cudaHostAlloc, 1)             \
    X(cudaStreamCreateWithFlags, 1) \
    X(cudaEventCreateWithFlags, 1)  \
    X(cudaFree, -1)                 \
    X(cudaFreeHost, -1)             \
    X(cudaStreamDestroy, -1)        \
    X(cudaEventDestroy, -1)

#define LOADED(Y)                                 \
    Y(cublasCreate_v2, 1)                         \
    Y(cublasSetMathMode, 0)                       \
    Y(cublasSetStream_v2, 0)                      \
    Y(cublasSetWorkspace_v2, 0)                   \
    Y(cublasGemmStridedBatchedEx, 0)              \
    Y(cublasDestroy_v2, -1)                       \
    Y(cudnnCreate, 1)                             \
    Y(cudnnCreateTensorDescriptor, 1)             \
    Y(cudnnCreateFilterDescriptor, 1)             \
    Y(cudnnCreateConvolutionDescriptor, 1)        \
    Y(cudnnSetStream, 0)                          \
    Y(cudnnSetTensorNdDescriptorEx, 0)            \
    Y(cudnnSetFilterNdDescriptor, 0)              \
    Y(cudnnSetConvolutionNdDescriptor, 0)         \
    Y(cudnnSetConvolutionGroupCount, 0)           \
    Y(cudnnSetConvolutionMathType, 0)             \
    Y(cudnnGetConvolutionForwardAlgorithm_v7, 0)  \
    Y(cudnnGetConvolutionForwardWorkspaceSize, 0) \
    Y(cudnnConvolutionForward, 0)                 \
    Y(cudnnDestroyTensorDescriptor, -1)           \
    Y(cudnnDestroyFilterDescriptor, -1)           \
    Y(cudnnDestroyConvolutionDescriptor, -1)      \
    Y(cudnnDestroy, -1)

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
#define WRAP(name, takes)                         \
    function __real_##name, __wrap_##name;        \
    int __wrap_##name(ALL(intptr_t))              \
    {                                             \
        return call(__real_##name, takes, ALL()); \
    }
RUNTIME(WRAP)

#define STAND_IN(name, takes)                   \
    static function *real_##name;               \
    static int our_##name(ALL(intptr_t))        \
    {                                           \
        return call(real_##name, takes, ALL()); \
    }
LOADED(STAND_IN)

void *__real_dlsym(void *library, const char *name);
void *__wrap_dlsym(void *library, const char *name);

void *__wrap_dlsym(void *library, const char *name)
{
#define ROW(name, takes) {#name, &real_##name, our_##name},
    static const struct {
        const char *name;
        function **real, *ours;
    } rows[] = {LOADED(ROW)};
    void *found = __real_dlsym(library, name);
    for (size_t i = 0; found && i < sizeof rows / sizeof *rows; i++)
        if (strcmp(name, rows[i].name) == 0) {
            *rows[i].real = (function *)found;
            return (void *)rows[i].ours;
        }
    return found;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
