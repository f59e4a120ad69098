// A worker's link to the process that started it.
#ifndef TT_GPU_PARENT_H
#define TT_GPU_PARENT_H

#include <sys/types.h>

#include "ir/base/error.h"

typedef struct {
    int socket; // that requests come from
    pid_t id;
} TtParent;

// Takes the socket from the standard input, and closes whatever else was inherited. From then on,
// the end of the parent ends the worker's process group.
bool tt_parent_attach(TtParent *parent, TtError *error);

// Waits for the folder of the next job. Returns false if the parent has no more, or is silent for
// that many seconds; 0 is no limit.
bool tt_parent_request(const TtParent *parent, int seconds, TtText *folder);
// Says that the job is done, and that the worker can take another.
bool tt_parent_answer(const TtParent *parent);

#endif
