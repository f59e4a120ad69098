// Runs an emulated kernel's threads as fibers.
//
// Between two barriers each thread of a group runs once, in a fresh random order, so a missing
// barrier shows. Groups start in a random order and run to their end, unless one pauses.
#include "gpu/emulate/emulate.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpu/emulate/compat/thread.h"
#include "gpu/emulate/fiber.h"
#include "ir/base/random.h"

enum {
    STACK_BYTES = 512 * 1024, // of address space; only what a thread touches is backed
    STACK_STAGGER = 320,      // keeps the tops of the stacks out of one another's cache sets
    MAX_THREADS = 64,
    UNWRITTEN = 0xA5, // what memory holds before the kernel writes it
    ENDED = -1,       // in place of a barrier's line
};

typedef struct Group Group;
typedef struct Machine Machine;

typedef struct {
    TtThread thread; // first, so that a callback finds the rest
    Group *group;
    TtFiber fiber;
    int line; // of the barrier that it waits at
} Thread;

struct Group {
    Machine *machine;
    Group *next;
    char *stacks;
    bool paused, has_memory;
    Thread threads[MAX_THREADS];
    uint64_t memory[TT_EMULATED_GROUP_MEMORY / 8];
};

struct Machine {
    void (*kernel)(TtThread *);
    const TtDispatch *dispatch;
    uint8_t *image;
    uint64_t seed, draws;
    TtFiber scheduler;
    uint32_t order[MAX_THREADS], turn; // of the running group's threads
    Group *idle;                       // to be used again
    Group *paused, *last_paused;
    TtError *error;
};

static void shuffle(Machine *machine, uint32_t *items, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        uint64_t draw = tt_random_at(machine->seed, machine->draws++) >> 32;
        uint32_t j = (uint32_t)(draw * (i + 1) >> 32);
        items[i] = i;
        items[i] = items[j];
        items[j] = i;
    }
}

// Hands over to the next thread, or after the last to the scheduler.
static void wait_at(TtThread *self, int line) {
    Thread *thread = (Thread *)self;
    Machine *machine = thread->group->machine;
    thread->line = line;
    tt_fiber_switch(&thread->fiber,
                    ++machine->turn < machine->dispatch->threads
                        ? thread->group->threads[machine->order[machine->turn]].fiber
                        : machine->scheduler);
}

static void pause_group(TtThread *self) {
    Group *group = ((Thread *)self)->group;
    group->paused = true;
}

static void *group_memory(TtThread *self, unsigned long bytes) {
    Group *group = ((Thread *)self)->group;
    if (!group->has_memory)
        memset(group->memory, UNWRITTEN, bytes);
    group->has_memory = true;
    return group->memory;
}

// A fiber serves one block after another.
static void thread_main(void *argument) {
    Thread *thread = argument;
    for (;;) {
        thread->group->machine->kernel(&thread->thread);
        wait_at(&thread->thread, ENDED);
    }
}

static void free_groups(const Machine *machine, Group *group) {
    while (group) {
        Group *next = group->next;
        munmap(group->stacks, (size_t)machine->dispatch->threads * STACK_BYTES);
        free(group);
        group = next;
    }
}

static Group *new_group(Machine *machine) {
    Group *group = calloc(1, sizeof *group);
    if (!group)
        return NULL;
    uint32_t count = machine->dispatch->threads;
    group->machine = machine;
    group->stacks = mmap(NULL, (size_t)count * STACK_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (group->stacks == MAP_FAILED) {
        free(group);
        return NULL;
    }
    for (uint32_t i = 0; i < count; i++) {
        char *stack = group->stacks + (size_t)i * STACK_BYTES;
        if (mprotect(stack, (size_t)getpagesize(), PROT_NONE) != 0) {
            free_groups(machine, group);
            return NULL;
        }
        Thread *thread = &group->threads[i];
        thread->thread = (TtThread){.thread = i,
                                    .image = machine->image,
                                    .barrier = wait_at,
                                    .pause = pause_group,
                                    .group_memory = group_memory};
        thread->group = group;
        char *top = stack + STACK_BYTES - (size_t)i * STACK_STAGGER;
        thread->fiber = tt_fiber_new(top, thread_main, thread);
    }
    return group;
}

static bool threads_agree(const Machine *machine, const Group *group) {
    const Thread *first = &group->threads[0];
    for (uint32_t i = 1; i < machine->dispatch->threads; i++) {
        int line = group->threads[i].line;
        if (line != first->line)
            return tt_fail(machine->error, TT_FAILED,
                           "only some threads of block %lu reach the barrier on line %d",
                           first->thread.first + first->thread.group,
                           first->line == ENDED ? line : first->line);
    }
    return true;
}

// Runs the group until it ends or pauses, and puts it on the list for that.
static bool run_group(Machine *machine, Group *group) {
    bool agree = true, ended = false;
    group->paused = false;
    while (agree && !ended && !group->paused) {
        shuffle(machine, machine->order, machine->dispatch->threads);
        machine->turn = 0;
        tt_fiber_switch(&machine->scheduler, group->threads[machine->order[0]].fiber);
        agree = threads_agree(machine, group);
        ended = group->threads[0].line == ENDED;
    }
    if (ended) {
        group->next = machine->idle;
        machine->idle = group;
    } else {
        group->next = NULL;
        *(machine->paused ? &machine->last_paused->next : &machine->paused) = group;
        machine->last_paused = group;
    }
    return agree;
}

static bool start_group(Machine *machine, uint64_t first, uint32_t index) {
    Group *group = machine->idle ? machine->idle : new_group(machine);
    if (!group)
        return tt_fail_memory(machine->error);
    machine->idle = group->next;
    group->has_memory = false;
    for (uint32_t i = 0; i < machine->dispatch->threads; i++) {
        group->threads[i].thread.first = first;
        group->threads[i].thread.group = index;
    }
    return run_group(machine, group);
}

static bool resume_group(Machine *machine) {
    Group *group = machine->paused;
    machine->paused = group->next;
    return run_group(machine, group);
}

static bool run_batch(Machine *machine, uint64_t first, uint32_t *order, uint32_t count) {
    shuffle(machine, order, count);
    for (uint32_t started = 0; started < count || machine->paused;) {
        if (started < count && !start_group(machine, first, order[started++]))
            return false;
        if (machine->paused && !resume_group(machine))
            return false;
    }
    return true;
}

static bool run_batches(Machine *machine) {
    const TtDispatch *dispatch = machine->dispatch;
    uint32_t *order = calloc(dispatch->batch, sizeof *order);
    if (!order)
        return tt_fail_memory(machine->error);
    bool ok = true;
    for (uint64_t first = 0; ok && first < dispatch->blocks; first += dispatch->batch) {
        uint64_t left = dispatch->blocks - first;
        ok = run_batch(machine, first, order,
                       (uint32_t)(left < dispatch->batch ? left : dispatch->batch));
    }
    free_groups(machine, machine->idle);
    free_groups(machine, machine->paused);
    free(order);
    return ok;
}

static bool run_on_copy(Machine *machine, uint8_t *data, size_t bytes) {
    machine->image = malloc(machine->dispatch->device_bytes);
    if (!machine->image)
        return tt_fail_memory(machine->error);
    memcpy(machine->image, data, bytes);
    memset(machine->image + bytes, UNWRITTEN, machine->dispatch->device_bytes - bytes);
    bool ok = run_batches(machine);
    memcpy(data, machine->image, bytes);
    free(machine->image);
    return ok;
}

bool tt_emulate(const char *library, const TtDispatch *dispatch, uint8_t *data, size_t bytes,
                uint64_t seed, TtError *error) {
    if (dispatch->threads == 0 || dispatch->threads > MAX_THREADS || dispatch->batch == 0 ||
        dispatch->batch > UINT32_MAX || dispatch->device_bytes < bytes)
        return TT_BUG(error, "a dispatch that no image has");
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return tt_fail(error, TT_FAILED, "cannot load the emulated kernel: %s", dlerror());
    Machine machine = {.dispatch = dispatch, .seed = seed, .error = error};
    void *entry = dlsym(handle, "tt_emulated_thread");
    memcpy((void *)&machine.kernel, (const void *)&entry, sizeof entry);
    bool ok = entry ? run_on_copy(&machine, data, bytes)
                    : tt_fail(error, TT_FAILED, "%s is not an emulated kernel", library);
    dlclose(handle);
    return ok;
}
