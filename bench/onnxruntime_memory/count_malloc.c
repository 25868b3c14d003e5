/* Preloaded, this counts the bytes that a process holds from glibc's malloc, and their peak. */
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

/* NOLINTBEGIN: these are glibc's own names, for the allocator that it lets a program wrap. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

atomic_llong held_bytes, peak_bytes;

static void *counted(void *block)
{
    long long size = (long long)malloc_usable_size(block);
    long long held = atomic_fetch_add(&held_bytes, size) + size, peak = atomic_load(&peak_bytes);
    while (held > peak && !atomic_compare_exchange_weak(&peak_bytes, &peak, held))
        continue;
    return block;
}

static void *uncounted(void *block)
{
    held_bytes -= (long long)malloc_usable_size(block);
    return block;
}

void *malloc(size_t size)
{
    return counted(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return counted(__libc_calloc(count, size));
}

void *realloc(void *block, size_t size)
{
    return counted(__libc_realloc(uncounted(block), size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return counted(__libc_memalign(alignment, size));
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = counted(__libc_memalign(alignment, size));
    return *block ? 0 : ENOMEM;
}

void free(void *block)
{
    __libc_free(uncounted(block));
}
/* NOLINTEND */
