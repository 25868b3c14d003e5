/* Reads the command line. Options take `--name value` or `--name=value`, in any place. */
#include <stdarg.h>
#include <string.h>
#include <strings.h>

#include "cli/cli.h"

#define PLANS "fold plan split render"

static const option own_options[] = {
    {"json", "FILE", "fold plan split", "write the plan as JSON; - is standard output"},
    {"graph", "FILE", PLANS, "draw the plan, as .svg, .png, .pdf, .dot or .html"},
    {"timeline", "FILE", PLANS, "draw memory over the steps of a run, as SVG"},
    {"arena", "FILE", PLANS, "draw offsets over the steps of a run, as SVG"},
    {"buffers", "FILE", PLANS, "write the run's buffers as CSV, for `foldplan pack`"},
    {"quiet", NULL, PLANS " diff pack probe", "print only warnings and errors"},
};

/* What foldplan_write calls the first five. */
static const char *const report_formats[] = {"json", NULL, "timeline", "arena", "csv"};
static const char *const drawings[] = {".svg", ".png", ".pdf", ".dot", ".html"};

bool option_at(int index, option *found)
{
    if (index >= (int)COUNT(own_options))
        return foldplan_option(index - (int)COUNT(own_options), &found->name, &found->value,
                               &found->commands, &found->help);
    *found = own_options[index];
    return true;
}

bool option_applies(const option *o, const command *c)
{
    return strstr(o->commands, c->name);
}

void complain(const char *format, ...)
{
    char line[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    for (char *at = line; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7F)
            *at = '?';
    fprintf(stderr, "foldplan: %s\n", line);
}

#define MISTAKE(...) (complain(__VA_ARGS__), FOLDPLAN_USAGE)

static bool is_drawing(const char *path)
{
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT(drawings); i++)
        if (strcasecmp(extension, drawings[i]) == 0)
            return true;
    return false;
}

static foldplan_status set_own(request *r, int index, const char *value)
{
    if (index >= (int)COUNT(report_formats)) {
        r->is_quiet = true;
        return FOLDPLAN_OK;
    }
    /* Better now than after an hour of folding. */
    if (!report_formats[index] && !is_drawing(value))
        return MISTAKE("--graph: end '%.200s' in .svg, .png, .pdf, .dot or .html", value);
    if (r->report_count == MOST_REPORTS)
        return MISTAKE("there are more than %d reports to write", MOST_REPORTS);
    r->reports[r->report_count++] = (report){report_formats[index], value};
    return FOLDPLAN_OK;
}

/* Takes the option at **arguments, and its value. */
static foldplan_status parse_option(char ***arguments, foldplan_job *job, request *r)
{
    const char *word = **arguments + 2, *sign = strchr(word, '='), *value = sign ? sign + 1 : NULL;
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    option o;
    for (int index = 0; option_at(index, &o); index++) {
        if (strcmp(o.name, name) != 0)
            continue;
        if (!option_applies(&o, r->command))
            return MISTAKE("--%s does not apply to %s", name, r->command->name);
        if (o.value && !value && !(value = *++*arguments))
            return MISTAKE("--%s needs a value: %s", name, o.value);
        if (index < (int)COUNT(own_options))
            return set_own(r, index, value);
        break;
    }
    foldplan_status status = foldplan_set(job, name, value);
    if (status != FOLDPLAN_OK)
        complain("%s", foldplan_message(job));
    return status;
}

static foldplan_status parse_word(char ***arguments, bool is_option, foldplan_job *job, request *r)
{
    const char *word = **arguments;
    const command *c = r->command;
    if (!is_option) {
        if (r->operand_count == c->operand_count)
            return MISTAKE("'%.200s' is one argument too many; try `foldplan %s --help`", word,
                           c->name);
        r->operands[r->operand_count++] = word;
    } else if (strcmp(word, "-h") == 0 || strcmp(word, "--help") == 0) {
        r->wants_help = true;
    } else if (strcmp(word, "-o") == 0 || strcmp(word, "--output") == 0 ||
               strncmp(word, "--output=", 9) == 0) {
        if (!c->output)
            return MISTAKE("%s takes no -o; try `foldplan %s --help`", c->name, c->name);
        if (!(r->output = strchr(word, '=') ? word + 9 : *++*arguments))
            return MISTAKE("-o needs a value: %s", c->output);
    } else if (word[1] != '-') {
        return MISTAKE("there is no option %.200s; try `foldplan %s --help`", word, c->name);
    } else {
        return parse_option(arguments, job, r);
    }
    return FOLDPLAN_OK;
}

foldplan_status parse_arguments(char **arguments, foldplan_job *job, request *r)
{
    const command *c = r->command;
    for (bool has_options = true; *arguments; arguments++) {
        bool is_option = has_options && (*arguments)[0] == '-' && (*arguments)[1];
        if (is_option && strcmp(*arguments, "--") == 0) {
            has_options = false;
            continue;
        }
        foldplan_status status = parse_word(&arguments, is_option, job, r);
        if (status != FOLDPLAN_OK || r->wants_help)
            return status;
    }
    if (r->operand_count < c->operand_count)
        return MISTAKE("%s needs %s; try `foldplan %s --help`", c->name, c->operands, c->name);
    bool has_reports_instead = strcmp(c->name, "render") == 0 && r->report_count > 0;
    if (c->output && (!r->output || !*r->output) && !has_reports_instead)
        return MISTAKE("%s needs -o %s", c->name, c->output);
    return FOLDPLAN_OK;
}
