// A machine's memory. Each buffer lies in the middle of a window of its own, and each shared
// variable in a slot, so an address names its owner even after it has strayed.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpu/emulate/source/machine.h"

enum {
    METAL_SHARED_BYTES = 32 << 10,
    SLOT_WORDS = TT_EMU_SLOT_MARGIN / TT_STAMP_BYTES,
};
#define WINDOW_BYTES ((size_t)1 << TT_BUFFER_WINDOW_BITS)

// ---- Mapping ----

static void *reserve(size_t bytes, int protection) {
    void *memory =
        mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static bool give_stamps(TtWatchedRegion *region) {
    region->stamps = calloc(region->bytes / TT_STAMP_BYTES + 2, sizeof *region->stamps);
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

// The arrays that the launch sizes share what the declared ones leave.
static bool size_dynamic_slots(TtMachine *m) {
    const TtSourceBinding *binding = m->launch->binding;
    size_t most = is_metal(m) ? METAL_SHARED_BYTES : TT_MAX_SHARED_BYTES;
    size_t wanted = m->shared_bytes + (size_t)binding->dynamic_count * binding->shared_bytes;
    if (m->shared_bytes > shared_limit(m))
        return tt_fail(m->error, TT_FAILED,
                       "the kernel declares %zu bytes of shared memory, and the limit is %zu",
                       m->shared_bytes, shared_limit(m));
    if (wanted > most)
        return tt_fail(
            m->error, TT_FAILED,
            "with --shared-memory, the kernel needs %zu bytes of it, and the limit is %zu", wanted,
            most);
    for (size_t slot = 0; slot < binding->dynamic_count; slot++)
        m->shared[slot].bytes = binding->shared_bytes
                                    ? binding->shared_bytes
                                    : (shared_limit(m) - m->shared_bytes) / binding->dynamic_count;
    return true;
}

static bool open_next_slot(TtMachine *m) {
    size_t slot = TT_EMU_DYNAMIC_SLOTS + m->shared_count;
    if (slot == TT_EMU_SHARED_SLOTS)
        return tt_fail(m->error, TT_UNSUPPORTED,
                       "the emulation has room for only %d shared variables",
                       TT_EMU_SHARED_SLOTS - TT_EMU_DYNAMIC_SLOTS);
    m->shared_bytes += m->host->shared[slot].bytes;
    if (!size_dynamic_slots(m))
        return false;
    open_slot(m, slot, m->host->shared[slot].name, m->host->shared[slot].bytes);
    m->shared_count++;
    return true;
}

// The kernel declares each variable as it first comes to it.
void tt_machine_open_new_slots(TtMachine *m) {
    while (m->shared_count < m->host->shared_count && !m->failed)
        m->failed = !open_next_slot(m);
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
    machine->run_time = machine->release_time =
        ++machine->time; // so that no earlier run's write counts
    for (uint32_t i = 0, slot = 0; i < binding->argument_count; i++)
        if (binding->arguments[i].role == TT_TAKES_SHARED)
            machine->arguments[i] = slot_memory(machine, slot++);
    for (size_t slot = 0; slot < binding->dynamic_count; slot++)
        open_slot(machine, slot, "", 0);
    host->private_start = (uintptr_t)machine->private_memory;
    host->private_bytes = machine->private_bytes;
    host->access = tt_machine_access;
    return size_dynamic_slots(machine) && watch_globals(machine);
}

void tt_machine_reset_shared(TtMachine *machine) {
    for (size_t slot = 0; slot < TT_EMU_DYNAMIC_SLOTS + machine->shared_count; slot++)
        if (machine->shared[slot].bytes)
            memset(slot_memory(machine, slot), machine->host->unwritten,
                   machine->shared[slot].bytes);
}
