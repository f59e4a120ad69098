// Blocks side by side, with exactly the results of running them in turn.
//
// This is tried only when no block can read what another writes. Each thread runs a batch of blocks
// with their stores and atomics held in a log, and the logs are applied in the blocks' order. A
// batch that meets a finding is thrown away, with every later one, and the serial schedule takes
// over from there.
#include <omp.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include "interp/block/log.h"
#include "interp/run/run.h"
#include "interp/run/threads.h"

enum { WORK_IN_A_BATCH = 1 << 18, BATCHES_FOR_A_THREAD = 16, MOST_HELD_BATCHES = 3 };
enum { BYTES_FOR_ALL_LOGS = 12 << 20 };

typedef struct {
    _Atomic uint64_t taken;  // blocks that some thread has
    _Atomic uint64_t done;   // blocks whose writes have been made
    _Atomic uint64_t wanted; // blocks before the first batch that met something
    int size;
    TtInterpreter *run;
    uint64_t batch_size;
} Team;

typedef struct {
    uint64_t first, end;
    bool is_held;
    TtWriteLog log;
} Batch;

// A thread holds on to batches whose turn has not come, and goes on with another.
typedef struct {
    Team *team;
    TtBlock *block;
    Batch batches[MOST_HELD_BATCHES], *running;
    size_t held;
} TeamMember;

static void apply_log(Team *team, Batch *batch) {
    tt_log_apply(team->run, &batch->log);
    atomic_thread_fence(memory_order_seq_cst); // for what was streamed
}

static bool is_next(Team *team, const Batch *batch) {
    return atomic_load(&team->done) == batch->first;
}

static bool is_wanted(Team *team, uint64_t first) {
    return first < atomic_load(&team->wanted);
}

// Lets go of the batches whose turn has come, and of those whose turn never will.
static void commit_batches(TeamMember *member) {
    Team *team = member->team;
    for (size_t i = 0; i < MOST_HELD_BATCHES; i++) {
        Batch *batch = &member->batches[i];
        if (!batch->is_held)
            continue;
        if (is_next(team, batch)) {
            apply_log(team, batch);
            atomic_store(&team->done, batch->end);
        } else if (is_wanted(team, batch->first)) {
            continue;
        }
        batch->is_held = false;
        member->held--;
    }
}

// The batch in front may take long, or its thread may need this core.
static void wait_for_others(unsigned waits) {
    enum { SHORT_WAITS = 256, NAP_NANOSECONDS = 50000 };
    if (waits < SHORT_WAITS)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
}

// Once every earlier batch is done, a batch may write before it ends. If it is then thrown away,
// the serial schedule makes the same stores again, which would not do for atomics.
static bool may_write_early(const Team *team) {
    return !team->run->program.updates;
}

static bool make_room_in_log(void *context) {
    TeamMember *member = context;
    Team *team = member->team;
    for (unsigned waits = 0; may_write_early(team) && is_wanted(team, member->running->first);
         wait_for_others(waits++)) {
        commit_batches(member);
        if (is_next(team, member->running)) {
            apply_log(team, member->running);
            return true;
        }
    }
    return false;
}

static bool run_batch(TeamMember *member, Batch *batch) {
    Team *team = member->team;
    TtBlock *block = member->block;
    member->running = batch;
    block->log = &batch->log;
    for (uint64_t turn = batch->first; turn < batch->end; turn++) {
        commit_batches(member);
        if (block->log && may_write_early(team) && is_next(team, batch)) {
            apply_log(team, batch);
            block->log = NULL;
        }
        tt_block_start(block, turn);
        if (tt_block_spend(block, block->program->work, NULL))
            tt_block_resume(block);
        if (block->status != TT_BLOCK_FINISHED)
            return false;
    }
    return true;
}

static void give_up_from(Team *team, uint64_t first) {
    uint64_t wanted = atomic_load(&team->wanted);
    while (first < wanted && !atomic_compare_exchange_weak(&team->wanted, &wanted, first))
        continue;
}

// Returns false if there was none left, or it met something.
static bool take_batch(TeamMember *member) {
    Team *team = member->team;
    uint64_t first = atomic_fetch_add(&team->taken, team->batch_size);
    if (!is_wanted(team, first))
        return false;
    uint64_t left = team->run->block_count - first;
    Batch *batch = member->batches;
    while (batch->is_held)
        batch++;
    batch->first = first;
    batch->end = first + (left < team->batch_size ? left : team->batch_size);
    if (!run_batch(member, batch)) {
        give_up_from(team, first);
        return false;
    }
    batch->is_held = true;
    member->held++;
    return true;
}

static void work(TeamMember *member) {
    bool wants_more = true;
    for (unsigned waits = 0; wants_more || member->held > 0; commit_batches(member)) {
        if (wants_more && member->held < MOST_HELD_BATCHES) {
            wants_more = take_batch(member);
            waits = 0;
        } else {
            wait_for_others(waits++);
        }
    }
}

// Every thread of the team runs this. New ones inherit the launch's floating-point environment.
static void join_team(void *context) {
    Team *team = context;
    TtError ignored;
    TeamMember member = {.team = team,
                         .block = tt_block_new(team->run, &team->run->program, &ignored)};
    for (size_t i = 0; i < MOST_HELD_BATCHES; i++)
        member.batches[i].log =
            (TtWriteLog){.limit = BYTES_FOR_ALL_LOGS / MOST_HELD_BATCHES / (size_t)team->size,
                         .make_room = make_room_in_log,
                         .context = &member};
    if (member.block) {
        member.block->speculative = true;
        member.block->wanted = &team->wanted;
        work(&member);
    }
    atomic_thread_fence(memory_order_seq_cst);
    tt_block_free(member.block);
    for (size_t i = 0; i < MOST_HELD_BATCHES; i++)
        free(member.batches[i].log.data);
}

// Marks are set at once, and not held back in a log.
static bool may_set_marks(const TtInterpreter *run) {
    for (size_t i = 0; i < run->allocation_count; i++) {
        const TtAllocation *allocation = &run->allocations[i];
        if ((run->reach.written & tt_window_set(1 + i)) &&
            (run->steering ? allocation->data : allocation->marks))
            return true;
    }
    return false;
}

uint64_t tt_run_side_by_side(TtInterpreter *run) {
    const TtRunOptions *options = run->options;
    if (options->threads < 2 || run->block_count < 2 || run->races || may_set_marks(run) ||
        options->observer || options->covers || tt_runs_all_literally(options) ||
        options->variation.block_sequence || run->program.reads_updates || run->reach.order_shows ||
        (run->reach.read & run->reach.written))
        return 0;
    if (omp_in_parallel()) // the cores have whole launches to run already
        return 0;
    // The work leaves out how often loops repeat, so a small grid is cut finer than it suggests.
    uint64_t by_work = WORK_IN_A_BATCH / (uint64_t)run->program.work;
    uint64_t by_share = run->block_count / (uint64_t)options->threads / BATCHES_FOR_A_THREAD;
    // As a power of two, it tends to give a thread the same tiles in each row of the grid.
    uint64_t batch_size = UINT64_C(1)
                          << (63 - __builtin_clzll(1 | (by_work < by_share ? by_work : by_share)));
    uint64_t batches = (run->block_count - 1) / batch_size + 1;
    Team team = {.wanted = run->block_count,
                 .run = run,
                 .size = batches < (uint64_t)options->threads ? (int)batches : options->threads,
                 .batch_size = batch_size};
    tt_run_on_threads(team.size, join_team, &team);
    return atomic_load(&team.done);
}
