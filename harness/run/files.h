// The files that a run reads and those that it will write, so that no output replaces an input.
// Files are told apart by their inodes, so names and links do not matter.
#ifndef TT_RUN_FILES_H
#define TT_RUN_FILES_H

#include "harness/case/case.h"
#include "harness/run/config.h"

// A zeroed list is empty. It holds only files that exist.
typedef struct {
    struct TtListedFile *files;
    size_t count, capacity;
    TtArena arena;
    bool out_of_memory; // sticky
} TtFileList;

// A path may be NULL. `writer` is a constant, such as "--save".
void tt_files_add_input(TtFileList *list, const char *path);
void tt_files_add_output(TtFileList *list, const char *writer, const char *path);
// NAME.EXTENSION in the folder; an input if `writer` is NULL.
void tt_files_add_named(TtFileList *list, const char *writer, const char *folder, const char *name,
                        const char *extension);

// What --module, --arg and --with read.
void tt_files_add_options(TtFileList *list, const TtOptions *options);
// The case's own file, and those that its lines name.
void tt_files_add_case(TtFileList *list, const TtCase *test);
// What --save and --against use for one buffer of a launch. `subfolder` may be NULL.
void tt_files_add_buffer(TtFileList *list, const TtConfig *config, const char *subfolder,
                         const char *name);
// The same for --dump and --override, and the module's entries.
void tt_files_add_stages(TtFileList *list, const TtConfig *config, const char *subfolder,
                         const TtModule *module);

// Refuses, as TT_BAD_INPUT, an output that is also an input. Frees the list.
bool tt_files_check(TtFileList *list, TtError *error);

typedef struct {
    const char *option, *path; // the path may be NULL
} TtNamedOutput;

// Refuses a file that looks like a module, a case or a program.
bool tt_check_not_input_kind(const TtNamedOutput *output, bool writes_bytecode, TtError *error);
// That for each, and also refuses two that are one file.
bool tt_check_reports(const TtNamedOutput *reports, size_t count, TtError *error);

// Appends the folder in which --against `root` finds a launch's results.
void tt_saved_folder(TtText *path, const char *root, const char *subfolder);

#endif
