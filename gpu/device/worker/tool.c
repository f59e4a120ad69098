#include "gpu/device/worker/tool.h"

#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "gpu/device/worker/library.h"

void tt_arguments_add(TtArguments *arguments, const char *argument) {
    if ((size_t)arguments->count + 1 < TT_COUNT(arguments->items))
        arguments->items[arguments->count++] = argument;
}

void tt_arguments_add_flags(TtArguments *arguments, TtJob *job) {
    char *rest = NULL;
    for (char *flag = strtok_r(job->flags, " ", &rest); flag; flag = strtok_r(NULL, " ", &rest))
        tt_arguments_add(arguments, flag);
}

bool tt_fail_with_log(TtError *error, const char *what, const char *log) {
    const char *line = strstr(log, "error: ");
    if (!line)
        line = log + strspn(log, "\n");
    while (line > log && line[-1] != '\n')
        line--;
    // tileiras puts a long dump of debug information first.
    const char *cause = strstr(line, "error: ");
    if (cause && cause - line > 200)
        line = cause;
    return tt_fail(error, TT_FAILED, "%s%s%.*s", what, *line ? ": " : "", (int)strcspn(line, "\n"),
                   line);
}

bool tt_tool_run(const char *const *arguments, TtText *said, TtError *error) {
    // A CUDA_HOME of another version makes tileiras fail without saying why.
    const char *const environment[] = {"CUDA_HOME", "CUDA_PATH", "LC_ALL=C", NULL};
    TtCommand command = {.arguments = arguments,
                         .environment = environment,
                         .merge_output = true,
                         .same_group = true};
    TtProcessResult result;
    bool ok = tt_process_run(&command, &result, error);
    tt_text_free(said);
    *said = result.out;
    result.out = (TtText){0};
    if (ok && !tt_process_succeeded(&result)) {
        const char *slash = strrchr(arguments[0], '/');
        TtText what = {0};
        tt_text_printf(&what, "%s ", slash ? slash + 1 : arguments[0]);
        tt_process_describe_end(&what, &result);
        ok = tt_fail_with_log(error, tt_text_string(&what), tt_text_string(said));
        tt_text_free(&what);
    }
    tt_process_result_free(&result);
    return ok;
}

bool tt_tool_compile(TtWorker *worker, const char *source_name, TtText *said) {
    const char *folder = worker->folder;
    TtError *error = worker->error;
    TtText source = {0}, output = {0};
    bool ok =
        tt_job_path(&source, folder, source_name, error) &&
        tt_job_path(&output, folder, "compiled", error) &&
        tt_job_write(folder, source_name, worker->program.data, worker->program.length, error);
    if (ok) {
        TtArguments arguments = {0};
        tt_arguments_add(&arguments, worker->job.backend.facts.compiler);
        tt_arguments_add_flags(&arguments, &worker->job);
        tt_arguments_add(&arguments, source.data);
        tt_arguments_add(&arguments, "-o");
        tt_arguments_add(&arguments, output.data);
        ok = tt_tool_run(arguments.items, said, error) &&
             tt_job_read(folder, "compiled", &worker->memory, error);
        fputs(tt_text_string(said), stderr);
    }
    tt_text_free(&source);
    tt_text_free(&output);
    return ok;
}

static void stamp_file(TtBackendInfo *found, const char *path) {
    char *stamp = found->facts.compiler_stamp;
    size_t length = strlen(stamp);
    struct stat file;
    if (stat(path, &file) == 0)
        snprintf(stamp + length, sizeof found->facts.compiler_stamp - length, "%lld %lld ",
                 (long long)file.st_size, (long long)file.st_mtime);
}

bool tt_tool_record(TtWorker *worker, const char *path) {
    TtBackendInfo *found = worker->found;
    found->facts.compiler_stamp[0] = '\0';
    if ((size_t)snprintf(found->facts.compiler, sizeof found->facts.compiler, "%s", path) >=
        sizeof found->facts.compiler)
        return tt_fail(worker->error, TT_FAILED, "the compiler's path is too long: %s", path);
    stamp_file(found, path);
    // tileiras leaves the last stage to the ptxas beside it, which comes in another package.
    char real[PATH_MAX], ptxas[PATH_MAX + sizeof "/ptxas"];
    if (worker->job.backend.kind == TT_BACKEND_CUDA && realpath(path, real)) {
        snprintf(ptxas, sizeof ptxas, "%s/ptxas", dirname(real));
        stamp_file(found, ptxas);
    }
    return true;
}

typedef struct {
    bool (*accept)(void *context, const char *path);
    void *context;
} Visitor;

// The folder is taken literally. Later names go first, as they are likely to be newer versions.
static bool search_folder(const Visitor *visitor, const char *folder, size_t length,
                          const char *middle, const char *pattern) {
    TtText whole = {0};
    for (size_t i = 0; i < length; i++) {
        if (strchr("*?[\\", folder[i]))
            tt_text_putc(&whole, '\\');
        tt_text_putc(&whole, folder[i]);
    }
    tt_text_printf(&whole, "%s/%s", middle, pattern);
    glob_t matches = {0};
    bool accepted = false;
    if (!whole.failed && glob(whole.data, 0, NULL, &matches) == 0)
        for (size_t i = matches.gl_pathc; !accepted && i-- > 0;)
            accepted = visitor->accept(visitor->context, matches.gl_pathv[i]);
    globfree(&matches);
    tt_text_free(&whole);
    return accepted;
}

static bool search_toolkits(const Visitor *visitor, const char *pattern) {
    static const char *const variables[] = {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"};
    static const char *const usual[] = {"/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda"};
    for (size_t i = 0; i < TT_COUNT(variables); i++) {
        const char *folder = tt_setting(variables[i]);
        if (folder && search_folder(visitor, folder, strlen(folder), "", pattern))
            return true;
    }
    for (size_t i = 0; i < TT_COUNT(usual); i++)
        if (search_folder(visitor, "", 0, usual[i], pattern))
            return true;
    return false;
}

// From a wheel, we lie in the same site-packages as NVIDIA's packages.
static bool search_beside_us(const Visitor *visitor, const char *pattern) {
    static const char packages[] = "-packages";
    TtText self = {0};
    const char *end = tt_program_self(&self) ? strstr(self.data, "-packages/") : NULL;
    bool accepted =
        end && search_folder(visitor, self.data, (size_t)(end - self.data) + strlen(packages),
                             "/nvidia", pattern);
    tt_text_free(&self);
    return accepted;
}

// Only absolute entries count, which leaves out the current folder.
static bool search_python(const Visitor *visitor, const char *pattern) {
    const char *const arguments[] = {"python3", "-c", "import sys; print(*sys.path, sep='\\n')",
                                     NULL};
    TtText said = {0};
    TtError ignored;
    bool accepted = false;
    const char *line = tt_tool_run(arguments, &said, &ignored) ? tt_text_string(&said) : "";
    while (*line && !accepted) {
        size_t length = strcspn(line, "\n");
        accepted = *line == '/' && search_folder(visitor, line, length, "/nvidia", pattern);
        line += length + (line[length] == '\n');
    }
    tt_text_free(&said);
    return accepted;
}

bool tt_nvidia_search(const char *in_toolkit, const char *in_package,
                      bool (*accept)(void *context, const char *path), void *context) {
    Visitor visitor = {accept, context};
    const char *environment = tt_setting("VIRTUAL_ENV");
    return search_toolkits(&visitor, in_toolkit) || search_beside_us(&visitor, in_package) ||
           (environment && search_folder(&visitor, environment, strlen(environment),
                                         "/lib/python3*/site-packages/nvidia", in_package)) ||
           search_python(&visitor, in_package);
}
