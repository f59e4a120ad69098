// A machine's memory, and the check of each access to it.
//
// Each buffer lies in the middle of a window of its own, so an address names its buffer even after
// it has strayed. Each word remembers its latest write, which shows who raced with whom.
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpu/emulate/source/machine.h"

enum {
    WORD = 4,
    PAGE_BITS = 12,
    POLLS_IN_A_TURN = 64,
    METAL_SHARED_BYTES = 32 << 10,
    SLOT_WORDS = TT_EMU_SLOT_MARGIN / WORD,
};
#define WINDOW_BYTES ((size_t)1 << TT_BUFFER_WINDOW_BITS)

// ---- Mapping ----

static void *reserve(size_t bytes, int protection) {
    void *memory =
        mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static bool give_stamps(TtWatchedRegion *region) {
    region->stamps = calloc(region->bytes / WORD + 2, sizeof *region->stamps);
    return region->stamps != NULL;
}

static bool map_buffer(TtMachine *m, size_t index) {
    TtEmulatedBuffer *buffer = &m->launch->buffers[index];
    TtWatchedRegion *region = &m->buffers[index];
    buffer->address = m->windows + index * WINDOW_BYTES + WINDOW_BYTES / 2;
    snprintf(region->name, sizeof region->name, "%s", buffer->name);
    region->start = (uintptr_t)buffer->address + buffer->start;
    region->bytes = buffer->bytes;
    return give_stamps(region) && buffer->length <= WINDOW_BYTES / 2 &&
           mprotect(buffer->address, buffer->length, PROT_READ | PROT_WRITE) == 0;
}

bool tt_machine_map(TtMachine *machine) {
    size_t count = machine->launch->buffer_count;
    machine->private_bytes = TT_FIRST_STACK + (size_t)machine->thread_count * TT_STACK_BYTES;
    machine->private_memory = reserve(machine->private_bytes, PROT_READ | PROT_WRITE);
    machine->windows = reserve((count + 1) * WINDOW_BYTES, PROT_NONE);
    machine->buffers = calloc(count + 1, sizeof *machine->buffers);
    machine->shared_stamps = calloc((size_t)TT_EMU_SHARED_SLOTS * SLOT_WORDS, sizeof(TtWriteStamp));
    bool ok =
        machine->private_memory && machine->windows && machine->buffers && machine->shared_stamps;
    for (size_t i = 0; ok && i < machine->thread_count; i++)
        ok = mprotect(machine->private_memory + TT_FIRST_STACK + i * TT_STACK_BYTES,
                      (size_t)getpagesize(), PROT_NONE) == 0;
    for (size_t i = 0; ok && i < count; i++)
        ok = map_buffer(machine, i);
    return ok || tt_fail(machine->error, TT_FAILED, "the emulation has no room for this launch");
}

void tt_machine_unmap(TtMachine *machine) {
    size_t count = machine->launch->buffer_count;
    if (machine->private_memory)
        munmap(machine->private_memory, machine->private_bytes);
    if (machine->windows)
        munmap(machine->windows, (count + 1) * WINDOW_BYTES);
    for (size_t i = 0; machine->buffers && i < count; i++)
        free(machine->buffers[i].stamps);
    for (size_t i = 0; i < TT_EMU_GLOBALS; i++)
        free(machine->globals[i].stamps);
    free(machine->buffers);
    free(machine->shared_stamps);
}

// ---- Shared memory ----

static bool is_metal(const TtMachine *m) {
    return m->launch->binding->dialect == TT_DIALECT_METAL;
}

static size_t shared_limit(const TtMachine *m) {
    return is_metal(m) ? METAL_SHARED_BYTES : TT_CUDA_SHARED_BYTES;
}

static char *slot_memory(const TtMachine *m, size_t slot) {
    return m->host->shared_memory + slot * TT_EMU_SLOT_BYTES + TT_EMU_SLOT_MARGIN;
}

static void open_slot(TtMachine *m, size_t slot, const char *name, size_t bytes) {
    TtWatchedRegion *region = &m->shared[slot];
    *region = (TtWatchedRegion){.start = (uintptr_t)slot_memory(m, slot),
                                .bytes = bytes,
                                .stamps = m->shared_stamps + slot * SLOT_WORDS,
                                .is_shared = true,
                                .is_written = true};
    snprintf(region->name, sizeof region->name, "%s", name);
    memset(slot_memory(m, slot), m->host->unwritten, bytes);
}

// The kernel declares each variable as it first comes to it.
static void open_new_slots(TtMachine *m) {
    const TtEmuHost *host = m->host;
    for (; m->shared_count < host->shared_count && !m->failed; m->shared_count++) {
        size_t slot = TT_EMU_DYNAMIC_SLOTS + m->shared_count;
        m->failed = true;
        if (slot == TT_EMU_SHARED_SLOTS) {
            tt_fail(m->error, TT_UNSUPPORTED, "the emulation has room for only %d shared variables",
                    TT_EMU_SHARED_SLOTS - TT_EMU_DYNAMIC_SLOTS);
        } else if ((m->shared_bytes += host->shared[slot].bytes) > shared_limit(m)) {
            tt_fail(
                m->error, TT_FAILED,
                "with `%s`, the kernel declares %zu bytes of shared memory, and the limit is %zu",
                host->shared[slot].name, m->shared_bytes, shared_limit(m));
        } else {
            open_slot(m, slot, host->shared[slot].name, host->shared[slot].bytes);
            m->failed = false;
        }
    }
    if (m->failed)
        tt_machine_fault(m, 0, "has no room");
}

static bool watch_globals(TtMachine *m) {
    for (unsigned i = 0; i < m->host->global_count; i++) {
        TtWatchedRegion *region = &m->globals[i];
        snprintf(region->name, sizeof region->name, "%s", m->host->globals[i].name);
        region->start = (uintptr_t)m->host->globals[i].address;
        region->bytes = m->host->globals[i].bytes;
        if (!region->stamps && !give_stamps(region))
            return tt_fail_memory(m->error);
    }
    return true;
}

bool tt_machine_reset_memory(TtMachine *machine) {
    const TtSourceBinding *binding = machine->launch->binding;
    TtEmuHost *host = machine->host;
    memset(machine->shared, 0, sizeof machine->shared);
    memset(machine->library_pages, 0, sizeof machine->library_pages);
    machine->shared_count = 0;
    machine->shared_bytes = 0;
    machine->update.address = NULL;
    machine->atomic_time = ++machine->time; // so that no earlier run's write counts
    for (uint32_t i = 0, slot = 0; i < binding->argument_count; i++)
        if (binding->arguments[i].role == TT_TAKES_SHARED)
            machine->arguments[i] = slot_memory(machine, slot++);
    for (size_t slot = 0; slot < binding->dynamic_count; slot++)
        open_slot(machine, slot, "",
                  binding->shared_bytes ? binding->shared_bytes : shared_limit(machine));
    host->private_start = (uintptr_t)machine->private_memory;
    host->private_bytes = machine->private_bytes;
    host->access = tt_machine_access;
    return watch_globals(machine);
}

void tt_machine_reset_shared(TtMachine *machine) {
    for (size_t slot = 0; slot < TT_EMU_DYNAMIC_SLOTS + machine->shared_count; slot++)
        if (machine->shared[slot].bytes)
            memset(slot_memory(machine, slot), machine->host->unwritten,
                   machine->shared[slot].bytes);
}

// ---- Races ----

void tt_machine_note(TtMachine *machine, TtClueKind kind, const TtClue *clue) {
    unsigned runs = machine->clues[kind].runs;
    if (!runs)
        machine->clues[kind] = *clue;
    machine->clues[kind].runs = runs | machine->run;
}

static void name_region(const TtMachine *m, const TtWatchedRegion *region, char name[static 64]) {
    const char *own = *region->name ? region->name : m->host->shared[0].name;
    if (own)
        snprintf(name, 64, "`%.60s`", own);
    else
        snprintf(name, 64, "threadgroup memory");
}

static TtClue clue_at(TtMachine *m, const TtWatchedRegion *region, TtWriteStamp stamp,
                      void *frame) {
    TtClue clue = {.site = tt_machine_site(m, 0, frame),
                   .writer_site = stamp.site,
                   .thread = m->current->index,
                   .writer = stamp.thread,
                   .across_blocks = stamp.time < m->block_time};
    name_region(m, region, clue.region);
    return clue;
}

static void note_at(TtMachine *m, TtClueKind kind, const TtWatchedRegion *region,
                    TtWriteStamp stamp, void *frame) {
    if (m->clues[kind].runs & m->run)
        return;
    TtClue clue = clue_at(m, region, stamp, frame);
    tt_machine_note(m, kind, &clue);
}

// Blocks are taken to be in order if there has been any atomic or fence since.
static bool is_ordered(const TtMachine *m, TtWriteStamp stamp) {
    unsigned thread = m->current->index;
    if (stamp.time < m->block_time)
        return stamp.time < m->atomic_time;
    return stamp.time < m->barrier_time || stamp.thread == thread ||
           (stamp.thread / TT_EMU_LANES == thread / TT_EMU_LANES &&
            stamp.time < m->warp_times[thread / TT_EMU_LANES]);
}

static bool has_changed(const TtMachine *m) {
    return memcmp(m->update.address, m->update.before, m->update.bytes) != 0;
}

// Threads here take turns, so no order lets one write between another's write and its next read, or
// lets two read the same old value. One run undoes the later write to show the first, and the
// second is a fault at once. A write that changes nothing is harmless.
void tt_machine_settle(TtMachine *machine) {
    const TtClue *clue = &machine->update.clue;
    bool changed = has_changed(machine);
    void *address = (void *)machine->update.address;
    machine->update.address = NULL;
    if (!changed)
        return;
    tt_machine_note(machine, TT_CLUE_WRITE_RACE, clue);
    if (machine->update.is_certain && machine->order.first_write_wins)
        memcpy(address, machine->update.before, machine->update.bytes);
    if (!machine->update.is_certain || !machine->update.follows_read)
        return;
    machine->fault_sites[1] = clue->writer_site;
    tt_machine_fault(
        machine, clue->site,
        "is in a race: it updates %s, which thread %u%s wrote at @, with no %s between "
        "them, so either result can be lost",
        clue->region, clue->writer, clue->across_blocks ? " of another block" : "",
        clue->across_blocks ? "atomic" : "barrier or atomic");
}

static void note_race(TtMachine *m, const TtWatchedRegion *region, TtWriteStamp stamp,
                      const void *at, size_t bytes, unsigned how, void *frame) {
    if ((how & (TT_EMU_WRITE | TT_EMU_ATOMIC)) != TT_EMU_WRITE) {
        note_at(m, TT_CLUE_READ_RACE, region, stamp, frame);
        m->current->raced = at;
        return;
    }
    m->update.follows_read = m->current->raced == at;
    m->update.is_certain = stamp.time >= m->atomic_time;
    m->update.clue = clue_at(m, region, stamp, frame);
    m->update.address = at;
    m->update.checks = 0;
    m->update.bytes = bytes < sizeof m->update.before ? bytes : sizeof m->update.before;
    memcpy(m->update.before, at, m->update.bytes);
}

static void track(TtMachine *m, TtWatchedRegion *region, const void *at, size_t bytes, unsigned how,
                  void *frame) {
    bool writes = how & TT_EMU_WRITE, atomic = how & TT_EMU_ATOMIC;
    TtCallSite site = writes ? tt_machine_site(m, 0, frame) : 0;
    region->is_written |= writes;
    for (uintptr_t from = (uintptr_t)at, end = from + bytes; from < end;
         from += WORD - from % WORD) {
        TtWriteStamp *stamp = &region->stamps[from / WORD - region->start / WORD];
        unsigned touched = ((end - from < WORD ? 1U << (end - from) : 16) - 1) << from % WORD & 15;
        if (region->is_shared && stamp->time < m->block_time) {
            if (!writes || how & TT_EMU_UPDATE)
                note_at(m, TT_CLUE_UNWRITTEN, region, *stamp, frame);
        } else if (stamp->bytes & touched && !is_ordered(m, *stamp)) {
            // Among atomics the first stays, as the one that a plain read is likeliest to race
            // with.
            if (atomic && stamp->is_atomic)
                continue;
            note_race(m, region, *stamp, at, bytes, how, frame);
        }
        if (writes)
            *stamp = (TtWriteStamp){m->time, site, m->current->index, touched, atomic};
    }
}

// A thread that keeps finding one value at one address is waiting for another.
static void poll_at(TtMachine *m, const void *at, size_t bytes) {
    TtEmulatedThread *self = m->current;
    uint32_t value = 0;
    memcpy(&value, at, bytes < sizeof value ? bytes : sizeof value);
    bool same = self->polled.address == at && self->polled.value == value;
    self->polled.address = at;
    self->polled.value = value;
    self->polled.repeats = same ? self->polled.repeats + 1 : 1;
    if (self->polled.repeats % POLLS_IN_A_TURN == 0)
        tt_machine_yield(m);
}

// ---- Each access ----

static TtWatchedRegion *region_at(TtMachine *m, uintptr_t address) {
    uintptr_t window = (address - (uintptr_t)m->windows) >> TT_BUFFER_WINDOW_BITS;
    if (window < m->launch->buffer_count)
        return &m->buffers[window];
    uintptr_t slot = (address - (uintptr_t)m->host->shared_memory) / TT_EMU_SLOT_BYTES;
    if (slot >= TT_EMU_SHARED_SLOTS) {
        for (unsigned i = 0; i < m->host->global_count; i++)
            if (address - m->globals[i].start < m->globals[i].bytes)
                return &m->globals[i];
        return NULL;
    }
    if (m->shared_count < m->host->shared_count)
        open_new_slots(m);
    return &m->shared[slot];
}

// As the kernel's constants and its own globals are.
static bool is_in_library(TtMachine *m, const void *at) {
    uintptr_t page = (uintptr_t)at >> PAGE_BITS;
    uintptr_t *known = &m->library_pages[page % TT_COUNT(m->library_pages)];
    if (*known == page + 1)
        return true;
    Dl_info owner;
    if (!dladdr(at, &owner) || (uintptr_t)owner.dli_fbase != m->library_base)
        return false;
    *known = page + 1;
    return true;
}

static void reject(TtMachine *m, const TtWatchedRegion *region, const void *at, size_t bytes,
                   unsigned how, void *frame) {
    const char *verb = how & TT_EMU_WRITE ? "writes" : "reads", *plural = bytes == 1 ? "" : "s";
    TtCallSite site = tt_machine_site(m, 0, frame);
    if (!region || !region->start) {
        tt_machine_fault(m, site, "makes a stray access: it %s %zu byte%s %s", verb, bytes, plural,
                         (uintptr_t)at >> PAGE_BITS ? "far outside its memory"
                                                    : "at a null pointer");
        return;
    }
    char name[64];
    name_region(m, region, name);
    uintptr_t offset = (uintptr_t)at - region->start;
    if (offset > region->bytes || bytes > region->bytes - offset)
        tt_machine_fault(m, site,
                         "makes a stray access: it %s %zu byte%s outside %s, at byte %" PRIdPTR
                         " of its %zu",
                         verb, bytes, plural, name, (intptr_t)offset, region->bytes);
    else
        tt_machine_fault(m, site,
                         "makes a misaligned access: it %s %zu bytes at byte %" PRIuPTR
                         " of %s, which is not at a multiple of %u",
                         verb, bytes, offset, name, how & TT_EMU_ALIGNMENT);
}

void tt_machine_access(TtEmuHost *host, const void *at, unsigned long bytes, unsigned how,
                       void *frame) {
    TtMachine *m = host->machine;
    // A copy of a struct has its write checked first, then its read, and only then happens.
    if (m->update.address && (how & TT_EMU_WRITE || m->update.checks++ > 0 || has_changed(m)))
        tt_machine_settle(m);
    TtWatchedRegion *region = region_at(m, (uintptr_t)at);
    if (bytes == 0)
        return;
    if (region) {
        // An atomic on a narrow element has to take the whole word that holds it.
        uintptr_t slack = how & TT_EMU_ATOMIC ? WORD - 1 : 0, start = region->start & ~slack;
        uintptr_t size = ((region->start + region->bytes + slack) & ~slack) - start;
        uintptr_t offset = (uintptr_t)at - start, alignment = how & TT_EMU_ALIGNMENT;
        if (offset > size || bytes > size - offset ||
            (alignment && (uintptr_t)at & (alignment - 1)))
            reject(m, region, at, bytes, how, frame);
    } else if (!is_in_library(m, at)) {
        reject(m, NULL, at, bytes, how, frame);
    }
    if (how & TT_EMU_ATOMIC || (how & (TT_EMU_VOLATILE | TT_EMU_WRITE)) == TT_EMU_VOLATILE)
        poll_at(m, at, bytes);
    else if (how & TT_EMU_WRITE && region)
        m->idle_turns = 0;
    if (region && (region->is_written || how & TT_EMU_WRITE))
        track(m, region, at, bytes, how, frame);
    if (how & TT_EMU_ATOMIC) {
        m->used_atomics = true;
        m->atomic_time = ++m->time;
    }
}
