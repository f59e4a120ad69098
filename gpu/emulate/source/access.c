// The check that comes before each of a kernel's accesses to memory.
#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>

#include "gpu/emulate/source/machine.h"

enum { PAGE_BITS = 12, POLLS_IN_A_TURN = 64 };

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

static TtWatchedRegion *region_at(TtMachine *m, uintptr_t address) {
    uintptr_t window = (address - (uintptr_t)m->windows) >> TT_BUFFER_WINDOW_BITS;
    if (window < m->launch->buffer_count)
        return &m->buffers[window];
    uintptr_t slot = (address - (uintptr_t)m->host->shared_memory) / TT_EMU_SLOT_BYTES;
    if (slot - TT_EMU_SHARED_SLOTS < TT_EMU_GLOBALS)
        return &m->globals[slot - TT_EMU_SHARED_SLOTS];
    if (slot >= TT_EMU_SHARED_SLOTS) {
        for (unsigned i = 0; i < m->host->global_count; i++)
            if (address - m->globals[i].start < m->globals[i].bytes)
                return &m->globals[i];
        return NULL;
    }
    if (m->shared_count < m->host->shared_count)
        tt_machine_open_new_slots(m);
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
    tt_machine_name_region(m, region, name);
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
    if (m->alarms)
        tt_machine_time_out(m, tt_machine_site(m, 0, frame));
    if (m->update.address)
        tt_machine_settle_before(m, how);
    TtWatchedRegion *region = region_at(m, (uintptr_t)at);
    if (bytes == 0)
        return;
    if (region) {
        // An atomic on a narrow element has to take the whole word that holds it.
        uintptr_t slack = how & TT_EMU_ATOMIC ? TT_STAMP_BYTES - 1 : 0,
                  start = region->start & ~slack;
        uintptr_t size = ((region->start + region->bytes + slack) & ~slack) - start;
        uintptr_t offset = (uintptr_t)at - start, alignment = how & TT_EMU_ALIGNMENT;
        if (offset > size || bytes > size - offset ||
            (alignment && (uintptr_t)at & (alignment - 1)))
            reject(m, region, at, bytes, how, frame);
    } else if (!is_in_library(m, at) || (uintptr_t)at - (uintptr_t)host < sizeof *host) {
        reject(m, NULL, at, bytes, how, frame);
    }
    if (how & TT_EMU_ATOMIC || (how & (TT_EMU_VOLATILE | TT_EMU_WRITE)) == TT_EMU_VOLATILE) {
        poll_at(m, at, bytes);
        tt_machine_acquire(m);
    } else if (how & TT_EMU_WRITE && region) {
        m->idle_turns = 0;
    }
    if (region && (region->is_written || how & TT_EMU_WRITE))
        tt_machine_track(m, region, at, bytes, how, frame);
    if (how & TT_EMU_ATOMIC) {
        m->used_atomics = true;
        tt_machine_release(m);
    }
}
