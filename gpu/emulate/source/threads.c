// The order in which a machine's threads run, and where they wait for each other.
#include <stdio.h>
#include <string.h>

#include "gpu/emulate/source/machine.h"
#include "ir/base/random.h"

enum {
    STACK_STAGGER = 320, // keeps the tops of the stacks out of one another's cache sets
    MOST_IDLE_TURNS = 1 << 16,
    WARPS = TT_MAX_BLOCK_THREADS / TT_EMU_LANES,
};

// ---- On a thread's fiber ----

static void suspend(TtMachine *m, int state) {
    if (m->alarms && (state == TT_THREAD_MEETS || state == TT_THREAD_WAITS))
        tt_machine_time_out(m, m->current->site);
    if (m->update.address)
        tt_machine_settle(m);
    m->current->state = state;
    m->idle_turns = state == TT_THREAD_SPINS ? m->idle_turns + 1 : 0;
    tt_fiber_switch(&m->current->fiber, m->scheduler);
}

void tt_machine_yield(TtMachine *machine) {
    machine->stopped = machine->stuck = machine->idle_turns > MOST_IDLE_TURNS;
    suspend(machine, TT_THREAD_SPINS);
}

static void record_fault(TtMachine *m, TtCallSite site, const char *format, va_list arguments)
    TT_PRINTF(3, 0);
static void record_fault(TtMachine *m, TtCallSite site, const char *format, va_list arguments) {
    const unsigned *block = m->host->block;
    int length = snprintf(m->fault, sizeof m->fault, "thread %u of block (%u,%u,%u) ",
                          m->current->index, block[0], block[1], block[2]);
    vsnprintf(m->fault + length, sizeof m->fault - (size_t)length, format, arguments);
    m->fault_sites[0] = site;
    m->stopped = true;
}

void tt_machine_fault(TtMachine *machine, TtCallSite site, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record_fault(machine, site, format, arguments);
    va_end(arguments);
    tt_fiber_switch(&machine->current->fiber, machine->scheduler);
}

void tt_machine_time_out(TtMachine *machine, TtCallSite site) {
    machine->timed_out = true;
    tt_machine_fault(machine, site, "is still running");
}

static void stop(TtEmuHost *host, const char *what, int is_assert, void *frame) {
    TtMachine *m = host->machine;
    m->report->assert_failed = is_assert;
    tt_machine_fault(m, tt_machine_site(m, 0, frame), "%s", what);
}

static unsigned barrier(TtEmuHost *host, int vote, void *frame) {
    TtMachine *m = host->machine;
    m->current->site = tt_machine_site(m, 0, frame);
    m->current->active = vote != 0;
    suspend(m, TT_THREAD_WAITS);
    return m->votes;
}

// The first lane to go on does the work, while the others' parts are still on their stacks.
static unsigned meet(TtEmuHost *host, TtEmuLane *lane, void *frame) {
    TtMachine *m = host->machine;
    TtEmulatedThread *self = m->current;
    self->site = tt_machine_site(m, 0, frame);
    m->lanes[self->index] = lane;
    suspend(m, TT_THREAD_MEETS);
    if (m->must_combine && lane->combine)
        lane->combine(host, &m->lanes[self->index - host->lane], self->active);
    m->must_combine = false;
    return self->active;
}

static void fence(TtEmuHost *host) {
    tt_machine_acquire(host->machine);
    tt_machine_release(host->machine);
}

static void reach_end(TtEmuHost *host) {
    ((TtMachine *)host->machine)->current->reached_end = true;
}

static void set_inputs(const TtMachine *m) {
    const TtEmuHost *host = m->host;
    unsigned(*inputs)[4] = (void *)(m->private_memory + TT_SOURCE_VALUE_BYTES);
    unsigned index = m->current->index;
    for (int axis = 0; axis < 3; axis++) {
        inputs[TT_TAKES_THREAD][axis] = host->thread[axis];
        inputs[TT_TAKES_BLOCK][axis] = host->block[axis];
        inputs[TT_TAKES_THREADS][axis] = host->threads[axis];
        inputs[TT_TAKES_BLOCKS][axis] = host->blocks[axis];
        inputs[TT_TAKES_THREAD_IN_GRID][axis] =
            host->block[axis] * host->threads[axis] + host->thread[axis];
        inputs[TT_TAKES_THREADS_IN_GRID][axis] = host->blocks[axis] * host->threads[axis];
    }
    *inputs[TT_TAKES_THREAD_INDEX] = index;
    *inputs[TT_TAKES_LANE] = index % TT_EMU_LANES;
    *inputs[TT_TAKES_WARP] = index / TT_EMU_LANES;
    *inputs[TT_TAKES_WARPS] = (m->thread_count + TT_EMU_LANES - 1) / TT_EMU_LANES;
    *inputs[TT_TAKES_WARP_SIZE] = TT_EMU_LANES;
    *inputs[TT_TAKES_QUAD_LANE] = index % 4;
    *inputs[TT_TAKES_QUAD] = index / 4;
    *inputs[TT_TAKES_QUADS] = (m->thread_count + 3) / 4;
}

// A fiber serves one block after another.
static void thread_main(void *machine) {
    TtMachine *m = machine;
    for (;;) {
        set_inputs(m);
        m->start(m->arguments);
        suspend(m, TT_THREAD_ENDED);
    }
}

// ---- On the scheduler's ----

static void blame(TtMachine *m, TtEmulatedThread *thread, const char *format, ...) TT_PRINTF(3, 4);
static void blame(TtMachine *m, TtEmulatedThread *thread, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    m->current = thread;
    record_fault(m, thread->site, format, arguments);
    va_end(arguments);
}

static unsigned lanes_of(const TtMachine *m, unsigned warp) {
    unsigned left = m->thread_count - warp * TT_EMU_LANES;
    return left < TT_EMU_LANES ? left : TT_EMU_LANES;
}

// The lanes that meet this one, or 0 while some that it names have yet to come.
static unsigned companions(const TtMachine *m, const TtEmulatedThread *thread) {
    const TtEmuLane *own = m->lanes[thread->index];
    unsigned warp = thread->index / TT_EMU_LANES, group = 0;
    for (unsigned i = 0; i < lanes_of(m, warp); i++) {
        const TtEmulatedThread *other = &m->threads[warp * TT_EMU_LANES + i];
        const TtEmuLane *part = m->lanes[other->index];
        bool named = own->mask >> i & 1;
        if (other->state == TT_THREAD_MEETS && part->mask == own->mask &&
            part->combine == own->combine && part->bytes == own->bytes &&
            (own->mask ? named : other->site == thread->site))
            group |= 1U << i;
        else if (named && other->state != TT_THREAD_ENDED)
            return 0;
    }
    return group;
}

// What one of them has acquired, all have once they have waited for each other.
static void share_acquired(TtEmulatedThread *threads, unsigned count) {
    uint64_t latest = 0;
    for (unsigned i = 0; i < count; i++)
        latest = threads[i].acquired > latest ? threads[i].acquired : latest;
    for (unsigned i = 0; i < count; i++)
        threads[i].acquired = latest;
}

// Lanes that have parted ways go on from the earliest place, so that they come together again.
static bool release_lanes(TtMachine *m, unsigned warp) {
    TtEmulatedThread *lanes = &m->threads[(size_t)warp * TT_EMU_LANES], *first = NULL;
    unsigned group = 0;
    for (unsigned i = 0; i < lanes_of(m, warp); i++) {
        if (lanes[i].state != TT_THREAD_MEETS || group >> i & 1 ||
            (first && !tt_machine_site_precedes(m, lanes[i].site, first->site)))
            continue;
        unsigned found = companions(m, &lanes[i]);
        if (found) {
            first = &lanes[i];
            group = found;
        }
    }
    for (unsigned rest = group; rest; rest &= rest - 1) {
        lanes[__builtin_ctz(rest)].state = TT_THREAD_READY;
        lanes[__builtin_ctz(rest)].active = group;
    }
    if (group) {
        m->warp_times[warp] = ++m->time;
        share_acquired(lanes, lanes_of(m, warp));
    }
    return m->must_combine = group != 0;
}

static void resume(TtMachine *m, TtEmulatedThread *thread) {
    m->current = thread;
    memcpy(m->host->thread, thread->position, sizeof thread->position);
    m->host->lane = thread->index % TT_EMU_LANES;
    tt_fiber_switch(&m->scheduler, thread->fiber);
}

static void run_warp(TtMachine *m, unsigned warp, const uint8_t order[TT_EMU_LANES]) {
    int runnable = TT_THREAD_SPINS;
    do {
        for (unsigned i = 0; i < TT_EMU_LANES && !m->stopped; i++) {
            TtEmulatedThread *thread = &m->threads[warp * TT_EMU_LANES + order[i]];
            if (order[i] < lanes_of(m, warp) && (int)thread->state <= runnable)
                resume(m, thread);
        }
        runnable = TT_THREAD_READY;
    } while (!m->stopped && release_lanes(m, warp));
}

static TtEmulatedThread *first_in_state(TtMachine *m, unsigned state) {
    for (unsigned i = 0; i < m->thread_count; i++)
        if (m->threads[i].state == state)
            return &m->threads[i];
    return NULL;
}

// A thread that has returned no longer counts, in both languages. One that went round does.
static void release_barrier(TtMachine *m, TtEmulatedThread *first) {
    m->votes = 0;
    for (unsigned i = 0; i < m->thread_count && !m->stopped; i++) {
        TtEmulatedThread *thread = &m->threads[i];
        if (thread->state == TT_THREAD_ENDED) {
            if (thread->reached_end)
                blame(m, first, "waits at a divergent barrier: thread %u never comes to it", i);
        } else if (thread->site != first->site) {
            m->fault_sites[1] = thread->site;
            blame(m, first, "waits at a divergent barrier: thread %u waits at another, at @", i);
        } else {
            m->votes += thread->active + (1U << 16);
            thread->state = TT_THREAD_READY;
        }
    }
    m->barrier_time = ++m->time;
    share_acquired(m->threads, m->thread_count);
}

static void arrange(const TtMachine *m, int direction, uint8_t *items, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        unsigned at = direction == TT_SHUFFLED
                          ? (unsigned)(tt_random_at(m->launch->seed + m->time, i) % (i + 1))
                          : i;
        items[i] = items[at];
        items[at] = (uint8_t)(direction == TT_BACKWARDS ? count - 1 - i : i);
    }
}

static void run_block(TtMachine *m, int direction) {
    unsigned warp_count = (m->thread_count + TT_EMU_LANES - 1) / TT_EMU_LANES;
    uint8_t warps[WARPS] = {0}, lanes[TT_EMU_LANES] = {0};
    m->block_time = m->barrier_time = ++m->time;
    m->releaser = NULL;
    tt_machine_reset_shared(m);
    for (TtEmulatedThread *thread = m->threads; thread < m->threads + m->thread_count; thread++) {
        thread->state = TT_THREAD_READY;
        thread->reached_end = false;
        thread->acquired = m->run_time;
        thread->raced = thread->polled.address = NULL;
    }
    while (!m->stopped) {
        arrange(m, direction, warps, warp_count);
        arrange(m, direction, lanes, TT_EMU_LANES);
        for (unsigned i = 0; i < warp_count && !m->stopped; i++)
            run_warp(m, warps[i], lanes);
        if (m->stopped || first_in_state(m, TT_THREAD_SPINS))
            continue;
        TtEmulatedThread *meeting = first_in_state(m, TT_THREAD_MEETS);
        TtEmulatedThread *waiting = first_in_state(m, TT_THREAD_WAITS);
        if (meeting)
            blame(m, meeting,
                  "calls a warp function with the mask 0x%08x, but not all of those "
                  "lanes call it",
                  m->lanes[meeting->index]->mask);
        else if (waiting)
            release_barrier(m, waiting);
        else
            return;
    }
}

static void create_threads(TtMachine *m) {
    const uint32_t *size = m->launch->binding->threads;
    for (unsigned i = 0; i < m->thread_count; i++) {
        char *top = m->private_memory + TT_FIRST_STACK + (size_t)(i + 1) * TT_STACK_BYTES -
                    (size_t)(i % 64) * STACK_STAGGER;
        m->threads[i] = (TtEmulatedThread){
            .fiber = tt_fiber_new(top, thread_main, m),
            .index = i,
            .position = {i % size[0], i / size[0] % size[1], i / size[0] / size[1]}};
    }
    m->idle_turns = 0;
}

void tt_machine_run_grid(TtMachine *machine) {
    TtEmuHost *host = machine->host;
    const uint32_t *grid = machine->launch->grid;
    memcpy(host->threads, machine->launch->binding->threads, sizeof host->threads);
    memcpy(host->blocks, grid, sizeof host->blocks);
    host->fence = fence;
    host->barrier = barrier;
    host->meet = meet;
    host->reach_end = reach_end;
    host->stop = stop;
    host->shuffle = tt_machine_shuffle;
    host->multiply = tt_machine_multiply;
    create_threads(machine);
    uint64_t count = (uint64_t)grid[0] * grid[1] * grid[2];
    for (uint64_t i = 0; i < count && !machine->stopped; i++) {
        uint64_t block = machine->order.blocks == TT_BACKWARDS ? count - 1 - i : i;
        host->block[0] = (unsigned)(block % grid[0]);
        host->block[1] = (unsigned)(block / grid[0] % grid[1]);
        host->block[2] = (unsigned)(block / grid[0] / grid[1]);
        run_block(machine, (int)machine->order.threads);
    }
}
