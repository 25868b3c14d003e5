/* Drafts are O_TMPFILE files where the system has them, and else files with a temporary name. */
#include "io/file/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/size.h"

void fp_draft_hide(fp_draft *draft)
{
    if (*draft->temporary)
        unlinkat(draft->place->folder, draft->temporary, 0);
    *draft->temporary = '\0';
}

static void discard(void *draft)
{
    fp_draft_hide(draft);
}

/* A name that no other draft has: they differ in process, address or time. */
static void make_up_name(const fp_draft *draft, char name[sizeof draft->temporary])
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    unsigned long long mark = (unsigned long long)now.tv_sec << 30 ^ now.tv_nsec ^ (uintptr_t)draft;
    snprintf(name, sizeof draft->temporary, ".foldplan-%d-%llx.tmp", (int)getpid(), mark);
}

/* Names an unnamed file, which takes /proc unless we are privileged. */
static int link_unnamed(const fp_draft *draft, const char *name)
{
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", draft->file->sink.fd);
    return linkat(AT_FDCWD, self, draft->place->folder, name, AT_SYMLINK_FOLLOW);
}

/* While a draft has a name only for a moment, signals wait, so that they leave no stray file. */
static sigset_t hold_signals(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

/* Some systems make unnamed files that they cannot name, so try it before any work is at stake. */
static bool can_name_unnamed(fp_arena *arena, const fp_place *place)
{
    fp_arena *trial = fp_arena_child(arena);
    fp_draft draft = {.place = place};
    fp_error ignored;
    make_up_name(&draft, draft.temporary);
    bool can =
        fp_file_create(trial, place->folder, ".", O_TMPFILE, "", &draft.file, &ignored) == FP_OK;
    sigset_t before = hold_signals();
    if ((can = can && link_unnamed(&draft, draft.temporary) == 0))
        fp_draft_hide(&draft);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    fp_arena_free(trial);
    return can;
}

fp_status fp_draft_new(fp_arena *arena, const fp_place *place, fp_draft **draft, fp_error *err)
{
    fp_draft *made = *draft = FP_NEW(arena, fp_draft, 1);
    made->place = place;
    fp_arena_defer(arena, discard, made);
    if (can_name_unnamed(arena, place))
        return fp_file_create(arena, place->folder, ".", O_TMPFILE, place->path, &made->file, err);

    char name[sizeof made->temporary];
    make_up_name(made, name);
    FP_TRY(fp_file_create(arena, place->folder, name, O_CREAT | O_EXCL, place->path, &made->file,
                          err));
    memcpy(made->temporary, name, sizeof name);
    return FP_OK;
}

fp_status fp_draft_reserve(fp_draft *draft, int64_t size_bytes, fp_error *err)
{
    const char *path = draft->place->path;
    struct rlimit limit; /* going past it raises a signal, which would end the caller's process */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)size_bytes > limit.rlim_cur)
        return fp_fail(err, FP_IO, "%s: it needs %s, but the file size limit (ulimit -f) is %s",
                       path, fp_size_text(size_bytes).text,
                       fp_size_text((int64_t)limit.rlim_cur).text);
    int fd = draft->file->sink.fd;
    int failed = size_bytes ? (int)TEMP_FAILURE_RETRY(fallocate(fd, 0, 0, size_bytes)) : 0;
    if (failed && (errno == EOPNOTSUPP || errno == ENOSYS || errno == EINVAL))
        failed = ftruncate(fd, size_bytes);
    if (failed)
        return fp_fail_errno(err, "%s: cannot reserve %s", path, fp_size_text(size_bytes).text);
    draft->file->size_bytes = size_bytes;
    return FP_OK;
}

void fp_draft_inherit_mode(fp_draft *draft, const fp_place *model)
{
    struct stat about;
    if (fstatat(model->folder, model->name, &about, 0) == 0 && S_ISREG(about.st_mode))
        fchmod(draft->file->sink.fd, about.st_mode & 0777);
}

static fp_status replace(fp_draft *draft, fp_error *err)
{
    const fp_place *place = draft->place;
    if (!*draft->temporary) {
        if (link_unnamed(draft, place->name) == 0)
            return FP_OK;
        char name[sizeof draft->temporary];
        make_up_name(draft, name);
        if (errno != EEXIST || link_unnamed(draft, name))
            return fp_fail_errno(err, "%s: cannot create", place->path);
        memcpy(draft->temporary, name, sizeof name);
    }
    if (renameat(place->folder, draft->temporary, place->folder, place->name))
        return fp_fail_errno(err, "%s: cannot replace", place->path);
    *draft->temporary = '\0';
    return FP_OK;
}

fp_status fp_draft_replace(fp_draft *draft, fp_error *err)
{
    sigset_t before = hold_signals();
    fp_status status = replace(draft, err);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

fp_status fp_draft_add(fp_draft *draft, fp_error *err)
{
    const fp_place *place = draft->place;
    int failed = *draft->temporary
                     ? linkat(place->folder, draft->temporary, place->folder, place->name, 0)
                     : link_unnamed(draft, place->name);
    if (!failed) {
        fp_draft_hide(draft);
        return FP_OK;
    }
    /* Linking reports a taken name first. So any other failure may just mean "no hard links". */
    if (errno != EEXIST && *draft->temporary)
        return fp_draft_replace(draft, err);
    return fp_fail_errno(err, "%s: cannot create", place->path);
}
