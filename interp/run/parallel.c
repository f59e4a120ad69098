// Blocks side by side, with exactly the results of running them in turn.
//
// This is tried only when no block can read what another writes. Each thread runs a batch of blocks
// with their stores and atomics held in a log, and the logs are applied in the blocks' order. A
// batch that meets a finding is thrown away, with every later one, and the serial schedule takes
// over from there.
#include <fenv.h>
#include <omp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "interp/block/log.h"
#include "interp/run/run.h"

enum { WORK_IN_A_BATCH = 1 << 20, BATCHES_FOR_A_THREAD = 16, BATCHES_IN_A_ROUND = 1 << 16 };

// In a virtual machine Linux often starts a thread on its parent's core, and leaves it there for
// longer than a launch takes. The thread is moved once, not pinned, since other programs run too.
#ifdef __linux__
static int current_core(void) {
    return sched_getcpu();
}

static void leave_core(int core) {
    cpu_set_t allowed;
    if (core < 0 || core >= CPU_SETSIZE || current_core() != core ||
        sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR(core, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}
#else
static int current_core(void) {
    return -1;
}

static void leave_core(int core) {
    (void)core;
}
#endif

typedef struct {
    TtInterpreter *run;
    int leaders_core;
    uint64_t batch_size;
    _Atomic uint64_t done; // blocks whose writes have been made
    atomic_bool given_up;
} Team;

// Once every earlier batch is done, a batch needs no log. If it is then thrown away, the serial
// schedule makes the same stores again, which would not do for atomics.
static bool run_batch(Team *team, TtBlock *block, TtWriteLog *log, uint64_t first, uint64_t end) {
    block->log = log;
    for (uint64_t turn = first; turn < end; turn++) {
        if (block->log && !block->program->updates && atomic_load(&team->done) == first) {
            tt_log_apply(team->run, log);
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

// Every thread of the team runs this.
static void share_batches(Team *team, uint64_t first, uint64_t batches) {
    TtInterpreter *run = team->run;
    if (omp_get_thread_num() > 0)
        leave_core(team->leaders_core);
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    TtError ignored;
    TtWriteLog log = {0};
    TtBlock *block = tt_block_new(run, &run->program, &ignored);
    if (block) {
        block->speculative = true;
        block->given_up = &team->given_up;
    }
#pragma omp for ordered schedule(dynamic)
    for (uint64_t batch = 0; batch < batches; batch++) {
        uint64_t start = first + batch * team->batch_size, left = run->block_count - start;
        uint64_t end = start + (left < team->batch_size ? left : team->batch_size);
        bool clean =
            block && !atomic_load(&team->given_up) && run_batch(team, block, &log, start, end);
#pragma omp ordered
        if (clean && !atomic_load(&team->given_up)) {
            tt_log_apply(run, &log);
            atomic_thread_fence(memory_order_seq_cst); // for what was streamed
            team->done = end;
        } else {
            atomic_store(&team->given_up, true);
        }
    }
    atomic_thread_fence(memory_order_seq_cst);
    tt_block_free(block);
    free(log.data);
    fesetenv(&callers);
}

uint64_t tt_run_side_by_side(TtInterpreter *run) {
    const TtRunOptions *options = run->options;
    if (options->threads < 2 || run->block_count < 2 || options->strict || options->observer ||
        tt_runs_all_literally(options) || options->variation.block_sequence ||
        run->program.reads_updates || run->reach.order_shows ||
        (run->reach.read & run->reach.written))
        return 0;
    // The work leaves out how often loops repeat, so a small grid is cut finer than it suggests.
    uint64_t by_work = WORK_IN_A_BATCH / (uint64_t)run->program.work;
    uint64_t by_share = run->block_count / (uint64_t)options->threads / BATCHES_FOR_A_THREAD;
    Team team = {.run = run,
                 .leaders_core = current_core(),
                 .batch_size = 1 + (by_work < by_share ? by_work : by_share)};
    while (team.done < run->block_count && !atomic_load(&team.given_up)) {
        uint64_t first = team.done, batches = (run->block_count - first - 1) / team.batch_size + 1;
        batches = batches < BATCHES_IN_A_ROUND ? batches : BATCHES_IN_A_ROUND;
#pragma omp parallel num_threads(batches < (uint64_t)options->threads ? (int)batches               \
                                                                      : options->threads)
        share_batches(&team, first, batches);
    }
    return team.done;
}
