// Who races with whom. Each word remembers its latest write, and time moves on at whatever orders
// accesses: a barrier, a warp's meeting, an atomic or a fence.
#include <stdio.h>
#include <string.h>

#include "gpu/emulate/source/machine.h"

void tt_machine_note(TtMachine *machine, TtClueKind kind, const TtClue *clue) {
    unsigned runs = machine->clues[kind].runs;
    if (!runs)
        machine->clues[kind] = *clue;
    machine->clues[kind].runs = runs | machine->run;
}

void tt_machine_name_region(const TtMachine *m, const TtWatchedRegion *region,
                            char name[static 64]) {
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
    tt_machine_name_region(m, region, clue.region);
    return clue;
}

static void note_at(TtMachine *m, TtClueKind kind, const TtWatchedRegion *region,
                    TtWriteStamp stamp, void *frame) {
    if (m->clues[kind].runs & m->run)
        return;
    TtClue clue = clue_at(m, region, stamp, frame);
    tt_machine_note(m, kind, &clue);
}

// Which location an atomic or a flag is at is not looked at, so this orders too much and never too
// little.
void tt_machine_acquire(TtMachine *machine) {
    if (machine->releaser != machine->current)
        machine->current->acquired = machine->release_time;
}

void tt_machine_release(TtMachine *machine) {
    machine->releaser = machine->current;
    machine->release_time = ++machine->time;
}

static bool is_ordered(const TtMachine *m, TtWriteStamp stamp) {
    unsigned thread = m->current->index;
    if (stamp.time < m->block_time)
        return stamp.time < m->current->acquired;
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

// A copy of a struct has its write checked first, then its read, and only then happens.
void tt_machine_settle_before(TtMachine *machine, unsigned how) {
    if (how & TT_EMU_WRITE || machine->update.checks++ > 0 || has_changed(machine))
        tt_machine_settle(machine);
}

static void note_race(TtMachine *m, const TtWatchedRegion *region, TtWriteStamp stamp,
                      const void *at, size_t bytes, unsigned how, void *frame) {
    if ((how & (TT_EMU_WRITE | TT_EMU_ATOMIC)) != TT_EMU_WRITE) {
        note_at(m, TT_CLUE_READ_RACE, region, stamp, frame);
        m->current->raced = at;
        return;
    }
    m->update.follows_read = m->current->raced == at;
    m->update.is_certain = stamp.time >= m->current->acquired;
    m->update.clue = clue_at(m, region, stamp, frame);
    m->update.address = at;
    m->update.checks = 0;
    m->update.bytes = bytes < sizeof m->update.before ? bytes : sizeof m->update.before;
    memcpy(m->update.before, at, m->update.bytes);
}

void tt_machine_track(TtMachine *m, TtWatchedRegion *region, const void *at, size_t bytes,
                      unsigned how, void *frame) {
    bool writes = how & TT_EMU_WRITE, atomic = how & TT_EMU_ATOMIC;
    TtCallSite site = writes ? tt_machine_site(m, 0, frame) : 0;
    region->is_written |= writes;
    for (uintptr_t from = (uintptr_t)at, end = from + bytes; from < end;
         from += TT_STAMP_BYTES - from % TT_STAMP_BYTES) {
        TtWriteStamp *stamp =
            &region->stamps[from / TT_STAMP_BYTES - region->start / TT_STAMP_BYTES];
        unsigned touched = ((end - from < TT_STAMP_BYTES ? 1U << (end - from) : 16) - 1)
                               << from % TT_STAMP_BYTES &
                           15;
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
