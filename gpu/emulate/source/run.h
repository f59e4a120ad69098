// Runs a translated kernel on the CPU, in several orders, with every access to memory checked. Do
// that in a child process.
#ifndef TT_GPU_EMULATE_SOURCE_RUN_H
#define TT_GPU_EMULATE_SOURCE_RUN_H

#include "gpu/source/bind.h"

typedef struct {
    const char *name;
    size_t offset, length; // of its allocation, in the launch's memory
    size_t start, bytes;   // of the buffer, in that allocation
    char *address;         // of the allocation while the kernel runs; set by tt_machine_new
} TtEmulatedBuffer;

typedef struct {
    const char *library, *source_path;
    const TtSourceBinding *binding;
    uint32_t grid[3];
    uint64_t seed;
    TtEmulatedBuffer *buffers;
    size_t buffer_count;
} TtEmulatedLaunch;

// It travels from the worker, and so holds no pointers.
typedef struct {
    char fault[1024];    // what ended the launch early, or empty
    char ordering[1536]; // if two orders gave different results: why
    bool assert_failed;
    bool is_race; // nothing but a race can explain the difference
} TtEmulatedReport;

typedef struct TtMachine TtMachine;

// The launch must outlive it. Returns NULL on failure.
TtMachine *tt_machine_new(const TtEmulatedLaunch *launch, TtError *error);
// Leaves one order's results in `memory`, and appends another's if they differ.
bool tt_machine_run(TtMachine *machine, const uint8_t values[TT_SOURCE_VALUE_BYTES], TtText *memory,
                    TtEmulatedReport *report);
void tt_machine_free(TtMachine *machine); // takes NULL

#endif
