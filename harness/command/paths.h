// From the paths on the command line to the cases that are run.
#ifndef TT_HARNESS_PATHS_H
#define TT_HARNESS_PATHS_H

#include "harness/options/options.h"

typedef struct {
    const char *path;
    // The path below the folder that holds all of the command's paths, without `.tile`. Neither
    // --filter nor --shard changes it, so it can name the case's subfolder.
    const char *name;
} TtCasePath;

// A zeroed list is empty.
typedef struct {
    TtCasePath *items;
    size_t count, capacity;
    size_t found; // before --filter and --shard
    bool many;    // the command named a folder, or several paths
    TtArena arena;
} TtCasePaths;

// Lists the cases in the order of the paths, and within a folder by name, and then applies
// --filter and --shard. A path that is no folder is listed whether or not it exists.
bool tt_paths_find(const TtOptions *options, TtCasePaths *cases, TtError *error);
void tt_paths_free(TtCasePaths *cases);

#endif
