// Turns the ops of a launch into sites of its result, and the interpreter's findings into its own.
#ifndef TT_RESULT_SITE_H
#define TT_RESULT_SITE_H

#include "harness/result/identity.h"
#include "harness/result/result.h"

// Tells where a launch's ops are. Set `launch`, leave the rest zero, and free it afterwards.
typedef struct {
    const TtLaunch *launch;
    bool listed;
    uint32_t *lines; // for bytecode: each op's line in what --print writes, or NULL
} TtPlaces;

// The op's line in the module's text, or for bytecode, in what --print writes. 0 if it has none.
uint32_t tt_places_line(TtPlaces *places, const TtOp *op);
void tt_places_free(TtPlaces *places);

// Touches no file. An op that is NULL gives a zeroed site.
TtSite tt_result_site(TtResult *result, TtPlaces *places, const TtOp *op);

// Whether the file holds a front end's own helpers, such as tl.sum.
bool tt_source_is_library(const char *path);
// The innermost of at least one frame that is not in such a file, or else the outermost.
const TtFrame *tt_users_frame(const TtFrame *frames, size_t count);

enum { TT_MOST_FRAMES = 16 };
// Fills in the frames of a location from that one outwards, and returns how many there are.
size_t tt_users_frames(const TtDebug *location, TtFrame frames[TT_MOST_FRAMES]);
TtPosition tt_frame_position(const TtFrame *frame); // with columns from 1
// The name of its function in the user's source, which compilers decorate.
const char *tt_kernel_name(const TtEntry *entry);

// The rest looks for the user's source on the disk.

// Sets `path` to the file of a frame. Returns false if it cannot be found.
bool tt_places_find_source(const TtPlaces *places, const TtFrame *frame, TtText *path);
// Whether a path that a module names is a plain file, and so safe to read.
bool tt_source_is_plain(const char *path);
// Appends such a file to `text`. False if it cannot be read.
bool tt_source_read(const char *path, TtText *text);
TtFindingResult tt_result_finding(TtResult *result, TtPlaces *places, const TtFinding *finding);
// One that has a line but no op, since a front end found it. `hint` may be NULL.
TtFindingResult tt_result_outside_finding(TtResult *result, const TtIdentity *identity,
                                          TtSeverity severity, const char *message,
                                          const char *hint);

#endif
