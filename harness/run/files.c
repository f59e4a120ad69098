#include "harness/run/files.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness/case/line.h"
#include "harness/run/pipeline.h"
#include "ir/base/file.h"

typedef struct TtListedFile {
    dev_t device;
    ino_t inode;
    const char *path;
    const char *writer; // NULL for an input
} ListedFile;

// ---- Paths ----

// `folder/name`, which belongs to the list. A name that is NULL or empty adds nothing, and a folder
// that is NULL gives NULL.
static const char *join(TtFileList *list, const char *folder, const char *name,
                        const char *extension) {
    if (!folder || !name || !*name)
        return folder;
    TtText path = {0};
    const char *copy = tt_path_join(&path, folder, "%s%s", name, extension)
                           ? tt_arena_string(&list->arena, path.data, path.length)
                           : NULL;
    list->out_of_memory |= !copy;
    tt_text_free(&path);
    return copy;
}

// --save DIR puts a back end's folder inside each launch's. So that --against DIR/BACKEND works for
// any number of launches, it stands for DIR/SUBFOLDER/BACKEND where it is no folder itself.
void tt_saved_folder(TtText *path, const char *root, const char *subfolder) {
    size_t end = strlen(root);
    while (end > 0 && root[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && root[start - 1] != '/')
        start--;
    const TtBackend *backend = tt_backend_named(root + start, end - start);
    if (!subfolder || !*subfolder)
        tt_text_puts(path, root);
    else if (backend && access(root, F_OK) != 0)
        tt_text_printf(path, "%.*s%s/%s", (int)start, root, subfolder, backend->name);
    else
        tt_text_printf(path, "%s/%s", root, subfolder);
}

// ---- Listing ----

// A device or a pipe is written to and not replaced, so it is left out.
void tt_files_add_output(TtFileList *list, const char *writer, const char *path) {
    struct stat status;
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    const char *copy = tt_arena_string(&list->arena, path, strlen(path));
    if (copy && TT_RESERVE(list->files, list->capacity, list->count + 1))
        list->files[list->count++] = (ListedFile){status.st_dev, status.st_ino, copy, writer};
    else
        list->out_of_memory = true;
}

void tt_files_add_input(TtFileList *list, const char *path) {
    tt_files_add_output(list, NULL, path);
}

void tt_files_add_named(TtFileList *list, const char *writer, const char *folder, const char *name,
                        const char *extension) {
    tt_files_add_output(list, writer, join(list, folder, name, extension));
}

// Those in the folder whose names start so, and all that is below such, down to `depth` folders.
static void add_starting(TtFileList *list, const char *writer, const char *folder,
                         const char *start, int depth) {
    DIR *stream = folder ? opendir(folder) : NULL;
    if (!stream)
        return;
    for (const struct dirent *entry; (entry = readdir(stream)) != NULL;) {
        if (entry->d_name[0] == '.' || strncmp(entry->d_name, start, strlen(start)) != 0)
            continue;
        const char *path = join(list, folder, entry->d_name, "");
        tt_files_add_output(list, writer, path);
        if (depth > 0)
            add_starting(list, writer, path, "", depth - 1);
    }
    closedir(stream);
}

void tt_files_add_case(TtFileList *list, const TtCase *test) {
    tt_files_add_input(list, test->source.path);
    tt_files_add_input(list, test->module_path);
    tt_files_add_input(list, test->markers_path);
    for (size_t i = 0; i < test->launch_count; i++)
        for (const TtCaseLine *line = test->launches[i].lines; line; line = line->next)
            tt_files_add_input(list, line->path);
}

// A file may be a case that names its module. What is wrong with it is for the run to say.
static void add_second_module(TtFileList *list, const char *path) {
    enum { DEEPEST = 16 };
    TtError ignored;
    TtCase *test = tt_source_is_plain(path) ? tt_case_read_file(path, &ignored) : NULL;
    tt_files_add_input(list, path);
    tt_files_add_input(list, test ? test->module_path : NULL);
    tt_case_free(test);
    add_starting(list, NULL, path, "", DEEPEST);
}

void tt_files_add_options(TtFileList *list, const TtOptions *options) {
    tt_files_add_input(list, options->module);
    tt_files_add_input(list, options->source);
    for (size_t i = 0; i < options->arg.count; i++) {
        TtError ignored;
        const TtCaseLine *line =
            tt_case_argument_parse(options->arg.items[i], &list->arena, &ignored);
        tt_files_add_input(list, line ? line->path : NULL);
    }
    for (size_t i = 0; i < options->with.count; i++)
        add_second_module(list, options->with.items[i]);
}

// The name of the ith back end that may run, or NULL past the last.
static const char *backend_name(const TtConfig *config, size_t i) {
    const TtBackendList *named = &config->options->backend;
    if (!config->uses_backends || i >= (named->count ? named->count : TT_BACKEND_COUNT))
        return NULL;
    return (named->count ? named->items[i] : tt_backend_at(i))->name;
}

void tt_files_add_buffer(TtFileList *list, const TtConfig *config, const char *subfolder,
                         const char *name) {
    const TtOptions *options = config->options;
    const char *saved = join(list, options->save, subfolder, "");
    tt_files_add_named(list, "--save", saved, name, ".npy");
    for (size_t i = 0; backend_name(config, i); i++)
        tt_files_add_named(list, "--save", join(list, saved, backend_name(config, i), ""), name,
                           ".npy");
    if (options->reference) {
        TtText references = {0};
        tt_saved_folder(&references, options->reference, subfolder);
        tt_files_add_named(list, NULL, tt_text_string(&references), name, ".npy");
        tt_files_add_named(list, "--save", join(list, saved, "ideal", ""), name, ".npy");
        list->out_of_memory |= references.failed;
        tt_text_free(&references);
    }
    for (size_t i = 0; i < tt_pipeline_count(options); i++)
        tt_files_add_named(list, "--save",
                           join(list, saved, tt_pipeline_folder(options, i).name, ""), name,
                           ".npy");
    if (!options->against)
        return;
    TtText folder = {0};
    tt_saved_folder(&folder, options->against, subfolder);
    tt_files_add_named(list, NULL, tt_text_string(&folder), name, ".npy");
    list->out_of_memory |= folder.failed;
    tt_text_free(&folder);
}

// `stem` starts the names of one entry's files, and `part` is a subfolder for --locate, or NULL.
static void add_stages(TtFileList *list, const TtConfig *config, const char *subfolder,
                       const char *part, const char *stem) {
    const char *dump = join(list, join(list, config->options->dump, subfolder, ""), part, "");
    const char *edited = join(list, join(list, config->options->override, subfolder, ""), part, "");
    size_t first = list->count;
    for (size_t i = 0; backend_name(config, i); i++)
        add_starting(list, "--dump", join(list, dump, backend_name(config, i), ""), stem, 1);
    size_t end = list->count;
    add_starting(list, NULL, edited, stem, 0);
    for (size_t i = 0; backend_name(config, i); i++)
        add_starting(list, NULL, join(list, edited, backend_name(config, i), ""), stem, 0);
    // A back end does not dump a stage over the file that overrides it, so one folder serves both.
    for (size_t i = list->count; i-- > end;) {
        bool is_spared = false;
        for (const ListedFile *dumped = list->files + first; dumped < list->files + end; dumped++)
            is_spared |= tt_same_file(dumped->path, list->files[i].path) &&
                         strcmp(tt_path_name(dumped->path), tt_path_name(list->files[i].path)) == 0;
        if (is_spared)
            list->files[i] = list->files[--list->count];
    }
}

void tt_files_add_stages(TtFileList *list, const TtConfig *config, const char *subfolder,
                         const TtModule *module) {
    static const char *const parts[] = {NULL, "locate", "locate-all"};
    if (!config->options->dump && !config->options->override)
        return;
    for (const TtEntry *entry = module->entries; entry; entry = entry->next) {
        TtText stem = {0};
        tt_backend_file_name(&stem, entry, "");
        for (size_t i = 0; !stem.failed && i < (config->options->locate ? TT_COUNT(parts) : 1); i++)
            add_stages(list, config, subfolder, parts[i], stem.data);
        list->out_of_memory |= stem.failed;
        tt_text_free(&stem);
    }
}

// ---- Checking ----

// Of one file, its inputs come first.
static int by_file(const void *a, const void *b) {
    const ListedFile *first = a, *second = b;
    if (first->device != second->device)
        return first->device < second->device ? -1 : 1;
    if (first->inode != second->inode)
        return first->inode < second->inode ? -1 : 1;
    return !!first->writer - !!second->writer;
}

static bool refuse(const ListedFile *input, const ListedFile *output, TtError *error) {
    tt_fail(error, TT_BAD_INPUT, "%s would overwrite %s, which this run reads", output->writer,
            input->path);
    if (strcmp(input->path, output->path) == 0)
        return tt_error_hint(error, "write somewhere else");
    return tt_error_hint(error, "%s is the same file; write somewhere else", output->path);
}

bool tt_files_check(TtFileList *list, TtError *error) {
    bool ok = !list->out_of_memory || tt_fail_memory(error);
    if (list->count)
        qsort(list->files, list->count, sizeof *list->files, by_file);
    for (size_t i = 1; ok && i < list->count; i++) {
        const ListedFile *input = &list->files[i - 1], *output = &list->files[i];
        if (!input->writer && output->writer && input->device == output->device &&
            input->inode == output->inode)
            ok = refuse(input, output, error);
    }
    free(list->files);
    tt_arena_free(&list->arena);
    *list = (TtFileList){0};
    return ok;
}
