// A bad lane keeps only its gravest cause, so a finding that is let pass could hide another in the
// same lanes. The launch then runs again, with the causes that have been seen as the least grave.
#include "harness/gate/severity.h"
#include "harness/run/state.h"
#include "interp/block/finding.h"

typedef struct {
    TtTaskState *state;
    TtRunOptions options;
    bool *muted;
    TtArena arena;
} HiddenSearch;

// NULL if memory runs out.
static uint8_t *const *copy_marks(uint8_t *const *marks, const TtLaunch *launch, TtArena *arena) {
    uint8_t **copies = TT_NEW(arena, uint8_t *, launch->buffer_count);
    for (size_t i = 0; copies && marks && i < launch->buffer_count; i++)
        if (marks[i] && !(copies[i] = tt_arena_copy(arena, marks[i], launch->buffers[i].bytes, 1)))
            return NULL;
    return copies;
}

// Returns whether any is new.
static bool mute(HiddenSearch *search, const TtRunResult *run) {
    bool has_new = false;
    for (size_t id = 0; run->excused && id < search->state->inputs->entry->op_count; id++) {
        has_new |= run->excused[id] && !search->muted[id];
        search->muted[id] |= run->excused[id];
    }
    return has_new;
}

static bool has_finding(const TtRunResult *run, const TtFinding *finding) {
    for (size_t i = 0; i < run->finding_count; i++)
        if (run->findings[i].kind == finding->kind && run->findings[i].op == finding->op &&
            run->findings[i].other_op == finding->other_op)
            return true;
    return false;
}

static bool add_new_findings(TtRunResult *run, const TtRunResult *again) {
    size_t capacity = run->finding_count;
    for (size_t i = 0; i < again->finding_count; i++) {
        if (has_finding(run, &again->findings[i]))
            continue;
        if (!TT_RESERVE(run->findings, capacity, run->finding_count + 1))
            return false;
        run->findings[run->finding_count++] = again->findings[i];
        run->stopped = false;
        tt_findings_finish(run);
    }
    return true;
}

// Sets `has_more` to whether yet more causes have been let pass.
static bool run_again(HiddenSearch *search, uint8_t *const *written, bool *has_more) {
    TtTaskState *state = search->state;
    TtRunOptions options = search->options;
    TtArena scratch = {0};
    TtLaunch copy = {0};
    TtRunResult again = {0};
    options.written = written ? copy_marks(written, state->inputs, &scratch) : NULL;
    bool ok = (options.written || !written || tt_fail_memory(&state->error)) &&
              tt_launch_copy(&copy, state->inputs, &state->error) &&
              tt_interpret(&copy, &options, &again, &state->error) &&
              (add_new_findings(&state->run, &again) || tt_fail_memory(&state->error));
    *has_more = mute(search, &again);
    tt_run_result_free(&again);
    tt_launch_free_copy(&copy);
    tt_arena_free(&scratch);
    return ok;
}

bool tt_task_may_hide(const TtTaskState *state) {
    const TtOptions *options = state->config->options;
    return options->rules || options->known || options->write_baseline || options->keep_going ||
           state->task->has_comments;
}

bool tt_task_interpret_thoroughly(TtTaskState *state, const TtRunOptions *options) {
    const TtLaunch *launch = state->outputs;
    HiddenSearch search = {.state = state, .options = *options};
    search.options.observer = NULL;
    search.options.covers = false;
    search.options.muted = search.muted = TT_NEW(&search.arena, bool, launch->entry->op_count);
    uint8_t *const *written = copy_marks(options->written, launch, &search.arena);
    bool ok = ((search.muted && written) || tt_fail_memory(&state->error)) &&
              tt_interpret(launch, options, &state->run, &state->error);
    for (bool has_more = ok && mute(&search, &state->run);
         ok && has_more && (!state->run.stopped || options->keeps_going);)
        ok = run_again(&search, options->written ? written : NULL, &has_more);
    tt_arena_free(&search.arena);
    return ok;
}
