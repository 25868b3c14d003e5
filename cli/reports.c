/* The files that a command line asks for beside the output. Mistakes in their names are found
 * before the work, not after an hour of folding. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

static bool is_drawing(const char *path)
{
    static const char *const drawings[] = {".svg", ".png", ".pdf", ".dot", ".html"};
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT(drawings); i++)
        if (strcasecmp(extension, drawings[i]) == 0)
            return true;
    return false;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat p, q;
    if (stat(a, &p) != 0 || stat(b, &q) != 0)
        return strcmp(a, b) == 0;
    return S_ISREG(p.st_mode) && p.st_dev == q.st_dev && p.st_ino == q.st_ino;
}

/* What keeps a report from being written to `path`; NULL if nothing seems to. */
static const char *why_unwritable(const request *r, const char *path)
{
    struct stat about;
    bool exists = stat(path, &about) == 0;
    if (strcmp(path, "-") == 0 || (exists && !S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode)))
        return NULL;
    if (exists && S_ISDIR(about.st_mode))
        return "this is a folder; name the file to write";
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    bool is_descriptor = !strncmp(path, "/dev/", 5) || !strncmp(path, "/proc/", 6);
    if ((exists && is_descriptor) || eaccess(dirname(copy), W_OK | X_OK) == 0)
        return NULL;
    if (errno != ENOENT)
        return "cannot write in its folder";
    /* A report may go into the folder that `split` is about to make. */
    return strcmp(r->command->name, "split") == 0 ? NULL : "its folder does not exist";
}

foldplan_status check_reports(const request *r)
{
    for (const report *each = r->reports; each < r->reports + r->report_count; each++) {
        const char *path = each->path;
        if (!each->format && !is_drawing(path))
            return MISTAKE("--graph: end '%.200s' in .svg, .png, .pdf, .dot or .html", path);
        if (is_same_file(path, r->operands[0]) || (r->output && is_same_file(path, r->output)))
            return MISTAKE("'%.400s' is named both as a report and as the input or output", path);
        for (const report *earlier = r->reports; earlier < each; earlier++)
            if (is_same_file(path, earlier->path))
                return MISTAKE("'%.400s' is named for two reports", path);
        const char *problem = why_unwritable(r, path);
        if (problem) {
            complain("%.400s: %s", path, problem);
            return FOLDPLAN_FAILED;
        }
    }
    return FOLDPLAN_OK;
}

bool shows_summary(const request *r)
{
    for (const report *each = r->reports; each < r->reports + r->report_count; each++)
        if (strcmp(each->path, "-") == 0)
            return false;
    bool is_open = fcntl(STDOUT_FILENO, F_GETFD) >= 0;
    return is_open && !r->is_quiet && strcmp(r->command->name, "render") != 0 &&
           !(r->output && strcmp(r->output, "-") == 0);
}

foldplan_status write_reports(foldplan_job *job, const request *r)
{
    foldplan_status failure = FOLDPLAN_OK;
    for (int i = 0; i < r->report_count + shows_summary(r); i++) {
        report next = i < r->report_count ? r->reports[i] : (report){"text", "-"};
        foldplan_status status = foldplan_write(job, next.format, next.path);
        if (status != FOLDPLAN_OK) {
            complain("%s", foldplan_message(job));
            failure = status;
        }
    }
    return failure;
}
