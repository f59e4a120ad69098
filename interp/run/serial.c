// One block at a time. A block that waits for another is set aside with its frame, and the kernel
// hangs only if every block that could still help it has been tried.
#include <string.h>

#include "interp/block/finding.h"
#include "interp/run/run.h"

// No GPU holds more blocks at once, so a kernel cannot count on it.
enum { MOST_WAITING = 8192 };

typedef struct {
    TtInterpreter *run;
    TtBlock *spare[2]; // a finished block to reuse, of the usual and of the literal program
    TtBlock *waiting, **last_waiting;
    size_t waiting_count;
    bool progressed; // since the waiting blocks were last tried
    bool over, failed;
} Schedule;

static bool is_observed(const TtInterpreter *run, uint64_t linear_id) {
    const TtObserver *observer = run->options->observer;
    if (!observer || !observer->only_block)
        return observer != NULL;
    uint32_t id[3];
    tt_block_coordinates(run->launch, linear_id, id);
    return memcmp(id, observer->only_block, sizeof id) == 0;
}

static void resume(Schedule *schedule, TtBlock *block) {
    uint64_t changes = block->changes;
    if (tt_block_spend(block, block->program->work, schedule->run->launch->entry->body.first))
        tt_block_resume(block);
    schedule->progressed |= block->status != TT_BLOCK_STUCK || block->changes != changes;
    if (block->status == TT_BLOCK_STUCK || block->status == TT_BLOCK_YIELDING) {
        block->next_waiting = NULL;
        *schedule->last_waiting = block;
        schedule->last_waiting = &block->next_waiting;
        schedule->waiting_count++;
        return;
    }
    schedule->over |= block->status != TT_BLOCK_FINISHED;
    schedule->failed |= block->status == TT_BLOCK_FAILED;
    TtBlock **spare = &schedule->spare[block->program == &schedule->run->literal_program];
    tt_block_free(*spare);
    *spare = block;
}

static void start(Schedule *schedule, uint64_t linear_id) {
    TtInterpreter *run = schedule->run;
    bool observed = is_observed(run, linear_id);
    bool literal = observed || tt_runs_all_literally(run->options);
    TtBlock *block = schedule->spare[literal];
    schedule->spare[literal] = NULL;
    if (!block)
        block = tt_block_new(run, literal ? &run->literal_program : &run->program, run->error);
    if (!block) {
        schedule->over = schedule->failed = true;
        return;
    }
    block->observed = observed;
    tt_block_start(block, linear_id);
    resume(schedule, block);
}

static void report_hang(Schedule *schedule) {
    TtBlock *block = schedule->waiting;
    TtFinding *finding = tt_finding_add_fatal(block, TT_FINDING_HANG, block->waiting_in, NULL,
                                              schedule->waiting_count);
    if (finding) {
        TT_SAY(finding->message, "the loop repeats with nothing changed, %s",
               schedule->run->block_count == 1 ? "so it never ends"
                                               : "and no other block can end it");
        TT_SAY(finding->hint, "check the loop's exit condition, and whatever should make it true");
        const TtObserver *observer = schedule->run->options->observer;
        if (block->observed && observer->drive)
            observer->drive(observer->context, block);
    }
    schedule->over = true;
    schedule->failed = !finding;
}

// Tries the waiting blocks in turn until at most `left` of them remain.
static void retry(Schedule *schedule, size_t left) {
    while (schedule->waiting_count > left && !schedule->over) {
        if (!schedule->progressed) {
            report_hang(schedule);
            return;
        }
        schedule->progressed = false;
        for (size_t turns = schedule->waiting_count; turns > 0 && !schedule->over; turns--) {
            TtBlock *block = schedule->waiting;
            schedule->waiting = block->next_waiting;
            if (--schedule->waiting_count == 0)
                schedule->last_waiting = &schedule->waiting;
            resume(schedule, block);
        }
    }
}

bool tt_run_in_turn(TtInterpreter *run, uint64_t first) {
    Schedule schedule = {.run = run};
    schedule.last_waiting = &schedule.waiting;
    const TtVariation *variation = &run->options->variation;
    uint64_t turns = variation->block_count ? variation->block_count : run->block_count;
    for (uint64_t turn = first; turn < turns && !schedule.over; turn++) {
        start(&schedule, variation->block_sequence ? variation->block_sequence[turn] : turn);
        retry(&schedule, MOST_WAITING - 1);
    }
    retry(&schedule, 0);
    while (schedule.waiting) {
        TtBlock *block = schedule.waiting;
        schedule.waiting = block->next_waiting;
        tt_block_free(block);
    }
    tt_block_free(schedule.spare[0]);
    tt_block_free(schedule.spare[1]);
    return !schedule.failed;
}
