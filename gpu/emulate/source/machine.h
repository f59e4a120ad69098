// The inside of a TtMachine. Only this folder uses it.
//
// One block is resident at a time, and each of its threads is a fiber. A warp runs until all its
// lanes wait at a barrier, and only then does the next start, which is the order that shows a
// missing barrier best.
#ifndef TT_GPU_MACHINE_H
#define TT_GPU_MACHINE_H

#include <signal.h>

#include "gpu/emulate/fiber.h"
#include "gpu/emulate/library/host.h"
#include "gpu/emulate/source/run.h"

// A place in the kernel, with the calls that led there. 0 is unknown.
typedef uint16_t TtCallSite;
enum { TT_CALL_DEPTH = 15, TT_CALL_SITES = 1 << 16 };

typedef struct {
    uint32_t depth;
    uint32_t returns[TT_CALL_DEPTH]; // as offsets in the library, innermost first
} TtCallChain;

typedef struct {
    TtFiber fiber;
    enum {
        TT_THREAD_READY,
        TT_THREAD_SPINS,
        TT_THREAD_MEETS,
        TT_THREAD_WAITS,
        TT_THREAD_ENDED
    } state;
    unsigned index, position[3];
    TtCallSite site; // where it meets or waits
    bool reached_end;
    unsigned active; // the lanes that it met
    struct {
        const void *address;
        uint32_t value, repeats;
    } polled;
    uint64_t acquired; // atomics or a flag may have ordered any earlier write before it
    const void *raced; // the address of its latest read that raced with a write
} TtEmulatedThread;

// The latest write to a word.
typedef struct {
    uint64_t time : 33, site : 16, thread : 10, bytes : 4, is_atomic : 1;
} TtWriteStamp;

// A buffer, a shared variable or a global one.
typedef struct {
    char name[64];
    uintptr_t start;
    size_t bytes;
    TtWriteStamp *stamps;
    bool is_shared, is_written;
} TtWatchedRegion;

// What may explain a difference between orders, the likeliest first.
typedef enum {
    TT_CLUE_READ_RACE,
    TT_CLUE_WRITE_RACE,
    TT_CLUE_UNWRITTEN,
    TT_CLUE_ABSENT_LANE,
    TT_CLUE_DIVISION,
    TT_CLUE_COUNT
} TtClueKind;

typedef struct {
    unsigned runs; // the set of those in which it was seen; the rest is from the first
    char region[64];
    TtCallSite site, writer_site;
    unsigned thread, writer;
    bool across_blocks;
} TtClue;

typedef struct {
    enum { TT_FORWARDS, TT_BACKWARDS, TT_SHUFFLED } threads, blocks;
    bool first_write_wins; // of two that race
} TtEmulatedOrder;

enum {
    TT_STACK_BYTES = 1 << 20, // of address space; only what a thread touches is backed
    TT_STAMP_BYTES = 4,
    TT_BUFFER_WINDOW_BITS = 36,
    TT_SIGNAL_STACK_BYTES = 1 << 18,
};

struct TtMachine {
    char signal_stack[TT_SIGNAL_STACK_BYTES]; // first, so that a handler finds the rest
    const TtEmulatedLaunch *launch;
    TtEmulatedReport *report;
    TtError *error;
    TtEmulatedOrder order;
    unsigned run;                 // a bit for the run that is under way
    bool stopped;                 // by a fault, by an error, or because it is stuck
    volatile sig_atomic_t alarms; // since its time ran out
    bool stuck, failed, timed_out, used_atomics;

    // The library.
    TtEmuHost *host;
    void (*start)(void **arguments);
    uintptr_t library_base, library_pages[64]; // the second caches which pages are its
    void *arguments[TT_MAX_SOURCE_ARGUMENTS];

    // Threads. The stacks follow the values and the built-in inputs.
    char *private_memory;
    size_t private_bytes;
    unsigned thread_count;
    TtEmulatedThread threads[TT_MAX_BLOCK_THREADS], *current;
    TtEmuLane *lanes[TT_MAX_BLOCK_THREADS];
    TtFiber scheduler;
    bool must_combine;
    unsigned votes, idle_turns;

    // Memory. Time moves on at whatever orders accesses.
    char *windows;
    TtWatchedRegion *buffers, shared[TT_EMU_SHARED_SLOTS], globals[TT_EMU_GLOBALS];
    TtWriteStamp *shared_stamps;
    unsigned shared_count;
    size_t shared_bytes; // of the variables that the kernel sizes
    uint64_t time, run_time, block_time, barrier_time;
    uint64_t release_time;            // of the latest atomic or fence
    const TtEmulatedThread *releaser; // who made that, or NULL if it was in another block
    uint64_t warp_times[TT_MAX_BLOCK_THREADS / TT_EMU_LANES];
    struct {
        const void *address; // or NULL
        size_t bytes;
        char before[16];
        TtClue clue;
        bool follows_read;
        bool is_certain; // no atomic or fence can have ordered the two
        unsigned checks; // of other accesses since
    } update;            // a write that may turn out to undo another thread's

    TtClue clues[TT_CLUE_COUNT];
    TtCallChain sites[TT_CALL_SITES];
    unsigned site_count;
    char fault[512];
    TtCallSite fault_sites[2]; // the second stands for the `@` in the fault
};

enum { TT_INPUT_BYTES = TT_TAKES_VALUE * 4 * sizeof(unsigned), TT_FIRST_STACK = 1 << 16 };

// ---- threads.c ----

// Runs every block, unless the machine stops.
void tt_machine_run_grid(TtMachine *machine);
// Lets the other threads run, since this one seems to wait for them.
void tt_machine_yield(TtMachine *machine);
// Never returns.
void tt_machine_time_out(TtMachine *machine, TtCallSite site);
// From a thread: never returns. The text follows the thread's name.
void tt_machine_fault(TtMachine *machine, TtCallSite site, const char *format, ...) TT_PRINTF(3, 4);

// ---- lanes.c ----

// A TtEmuHost's `shuffle` and `multiply`.
void tt_machine_shuffle(TtEmuHost *host, TtEmuLane **lanes, unsigned active);
void tt_machine_multiply(TtEmuHost *host, TtEmuLane **lanes, unsigned active);

// ---- memory.c ----

bool tt_machine_map(TtMachine *machine);
void tt_machine_unmap(TtMachine *machine);
// Before each run, and before each block.
bool tt_machine_reset_memory(TtMachine *machine);
void tt_machine_reset_shared(TtMachine *machine);
void tt_machine_open_new_slots(TtMachine *m);

// ---- access.c ----

void tt_machine_access(TtEmuHost *host, const void *at, unsigned long bytes, unsigned how,
                       void *frame);

// ---- races.c ----

void tt_machine_track(TtMachine *m, TtWatchedRegion *region, const void *at, size_t bytes,
                      unsigned how, void *frame);
// While there is an `update`: once that write has happened, and before another access.
void tt_machine_settle(TtMachine *machine);
void tt_machine_settle_before(TtMachine *machine, unsigned how);
// For the current thread's atomics, fences and volatile reads.
void tt_machine_acquire(TtMachine *machine);
void tt_machine_release(TtMachine *machine);
void tt_machine_name_region(const TtMachine *m, const TtWatchedRegion *region,
                            char name[static 64]);
void tt_machine_note(TtMachine *machine, TtClueKind kind, const TtClue *clue);

// ---- sites.c ----

// `inner` is an address in the library to start from, or 0.
TtCallSite tt_machine_site(TtMachine *machine, uintptr_t inner, const void *frame);
bool tt_machine_has_code(const TtMachine *machine, uintptr_t address);
// Whether the kernel's text has `a` before `b`.
bool tt_machine_site_precedes(const TtMachine *machine, TtCallSite a, TtCallSite b);
// Writes `FILE:LINE`, or else the name of the source alone.
void tt_machine_write_site(TtText *out, const TtMachine *machine, TtCallSite site);

// ---- processor.c ----

// Runs the grid with the processor set to behave as the GPU does, and with crashes caught.
void tt_machine_run_guarded(TtMachine *machine);

#endif
