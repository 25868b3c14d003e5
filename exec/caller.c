#include "exec/caller.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

fp_thread_mode fp_thread_mode_reset(void)
{
    fp_thread_mode before;
    fegetenv(&before.floats);
    fesetenv(FE_DFL_ENV);
    before.locale = uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)); /* built in: cannot fail */
    return before;
}

void fp_thread_mode_restore(const fp_thread_mode *mode)
{
    freelocale(uselocale(mode->locale));
    fesetenv(&mode->floats);
}

static struct {
    pthread_mutex_t lock;
    int calls; /* under way */
    bool is_ours[STDERR_FILENO + 1];
} reserved = {PTHREAD_MUTEX_INITIALIZER};

/* A descriptor opened with O_PATH refuses reads and writes, just as a closed one does. */
void fp_standard_streams_reserve(void)
{
    pthread_mutex_lock(&reserved.lock);
    reserved.calls++;
    int fd;
    while ((fd = open("/dev/null", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        reserved.is_ours[fd] = true;
    if (fd >= 0)
        close(fd);
    pthread_mutex_unlock(&reserved.lock);
}

void fp_standard_streams_release(void)
{
    pthread_mutex_lock(&reserved.lock);
    reserved.calls--;
    for (int fd = 0; reserved.calls == 0 && fd <= STDERR_FILENO; fd++) {
        if (reserved.is_ours[fd] && fcntl(fd, F_GETFL) == O_PATH) /* and not replaced since */
            close(fd);
        reserved.is_ours[fd] = false;
    }
    pthread_mutex_unlock(&reserved.lock);
}
