// What the back ends that run a hand-written kernel share. It gets real pointers, as in layout.h.
#ifndef TT_GPU_BACKENDS_SOURCE_H
#define TT_GPU_BACKENDS_SOURCE_H

#include "gpu/backends/backends.h"
#include "gpu/backends/layout.h"
#include "gpu/source/bind.h"
#include "gpu/source/expand.h"

// ---- In the caller's process ----

typedef struct {
    TtExpansion expansion;
    TtSourceOutline outline;
    TtSourceBinding binding;
} TtReadSource;

// Reads the run's source and binds it. `read` starts zeroed, and is to be freed either way.
bool tt_source_open(TtDeviceRun *run, TtReadSource *read);
// Gives the exchange its memory and its layout, whose entry is `kernel`.
void tt_source_pack(TtDeviceRun *run, const TtReadSource *read, const char *kernel);
void tt_read_source_free(TtReadSource *read);
// Copies a worker's results into the launch's buffers.
bool tt_source_unpack(TtDeviceRun *run, const TtLaunch *launch, const TtText *memory);
// A whole `execute`, for a GPU.
bool tt_source_or_generated_execute(TtDeviceRun *run);

// The whole of an emulation's `prepare` and `execute`.
bool tt_emulated_source_prepare(TtDeviceRun *run);
bool tt_emulated_source_execute(TtDeviceRun *run);

// ---- In the worker ----

typedef struct {
    char name[64];
    uint64_t start, bytes; // in its allocation
} TtSourceBuffer;

// It follows the layout, and a TtSourceBuffer for each allocation follows it.
typedef struct {
    TtSourceBinding binding;
    char path[1024];
} TtSourceLaunch;

typedef struct {
    TtText packed;
    TtDeviceLayout layout;
    TtSourceLaunch launch;
    const char *buffers; // not aligned
} TtSourceJob;

// Free `packed` either way.
bool tt_source_job_read(TtWorker *worker, TtSourceJob *job);
// Lays the parameters out as the binding says, once they have the device's addresses.
void tt_source_values(const TtSourceBinding *binding, const TtDeviceLayout *layout,
                      uint8_t values[TT_SOURCE_VALUE_BYTES]);

// An emulation's `compile` and `run`.
bool tt_emulated_source_compile(TtWorker *worker);
bool tt_emulated_source_run(TtWorker *worker);

#endif
