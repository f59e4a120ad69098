// The libraries that a worker loads, and the compilers that it runs.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "gpu/device/worker.h"

// dlopen() has only words to tell a library that is not there from one whose dependency is not.
static bool says_absent(const char *why, const char *name) {
    return strstr(why, name) && strcasestr(why, "no such file") && !strstr(why, "needed by");
}

void *tt_library_open(const char *variable, const char *const *names, TtError *error) {
    const char *chosen[] = {variable ? tt_setting(variable) : NULL, NULL};
    if (chosen[0])
        names = chosen;
    for (const char *const *name = names; *name; name++) {
        void *library = dlopen(*name, RTLD_NOW | RTLD_LOCAL);
        if (library)
            return library;
        const char *why = dlerror();
        if (why && !says_absent(why, *name)) {
            tt_fail(error, TT_FAILED, "%s does not load: %s", *name, why);
            return NULL;
        }
    }
    tt_fail(error, TT_UNSUPPORTED, "%s was not found", names[0]);
    return NULL;
}

bool tt_library_bind(void *library, const char *const *names, void *functions, TtError *error) {
    for (size_t i = 0; names[i]; i++) {
        void *symbol = dlsym(library, names[i]);
        if (!symbol)
            return tt_fail(error, TT_FAILED, "the library has no %s", names[i]);
        memcpy((char *)functions + i * sizeof symbol, &symbol, sizeof symbol);
    }
    return true;
}

bool tt_library_is_mock(void *library) {
    return dlsym(library, "tiletest_mock") != NULL;
}

void tt_arguments_add(TtArguments *arguments, const char *argument) {
    if ((size_t)arguments->count + 1 < TT_COUNT(arguments->items))
        arguments->items[arguments->count++] = argument;
}

void tt_arguments_add_flags(TtArguments *arguments, TtWorkerJob *job) {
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

bool tt_tool_compile(TtWorker *worker, const char *source_name, const char *library, TtText *said) {
    const char *folder = worker->folder;
    TtError *error = worker->error;
    TtText source = {0}, output = {0};
    bool ok =
        tt_job_path(&source, folder, source_name, error) &&
        tt_job_path(&output, folder, "compiled", error) &&
        tt_job_write(folder, source_name, worker->program.data, worker->program.length, error);
    if (ok) {
        TtArguments arguments = {0};
        tt_arguments_add(&arguments, worker->job.backend.compiler);
        tt_arguments_add_flags(&arguments, &worker->job);
        tt_arguments_add(&arguments, source.data);
        if (library)
            tt_arguments_add(&arguments, library);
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

void tt_tool_stamp(TtWorker *worker, const char *path) {
    TtBackendInfo *found = worker->found;
    char *stamp = found->compiler_stamp;
    size_t length = strlen(stamp);
    struct stat file;
    if (stat(path, &file) == 0)
        snprintf(stamp + length, sizeof found->compiler_stamp - length, "%lld %lld ",
                 (long long)file.st_size, (long long)file.st_mtime);
}

bool tt_tool_record(TtWorker *worker, const char *path) {
    TtBackendInfo *found = worker->found;
    found->compiler_stamp[0] = '\0';
    if ((size_t)snprintf(found->compiler, sizeof found->compiler, "%s", path) >=
        sizeof found->compiler)
        return tt_fail(worker->error, TT_FAILED, "the compiler's path is too long: %s", path);
    tt_tool_stamp(worker, path);
    return true;
}
