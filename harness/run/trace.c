// --trace: one block's ops and values, as they happen.
#include <string.h>

#include "harness/run/state.h"

// A trace has no bound, so what goes to a stream is not kept.
static void let_go(TtRun *run, size_t start) {
    if (run->out->failed || !run->job->session->stream)
        return;
    tt_run_flush(run);
    run->out->length = run->streamed = start;
    run->out->data[start] = '\0';
}

static size_t start_entry(TtRun *run) {
    tt_run_flush(run);
    return run->out->length;
}

static void write_line_number(TtRun *run, const TtOp *op) {
    tt_text_printf(run->out, "%5u | ", tt_places_line(&run->places, op));
}

void tt_run_trace_op(void *context, const TtBlock *block, const TtOp *op) {
    TtRun *run = context;
    if (memcmp(tt_block_id(block), run->job->options->block, sizeof(uint32_t[3])) != 0)
        return;
    size_t start = start_entry(run);
    write_line_number(run, op);
    tt_trace_op(run->out, block, op);
    let_go(run, start);
}

void tt_run_trace_block(void *context, TtBlock *block) {
    TtRun *run = context;
    for (const TtOp *op; (op = tt_block_next_op(block)) != NULL; tt_block_advance(block)) {
        const TtOp *loop = tt_block_starting_loop(block);
        size_t start = start_entry(run);
        if (loop) {
            write_line_number(run, loop);
            tt_trace_iteration(run->out, block, loop);
        }
        if (op->kind == TT_OP_BREAK) {
            write_line_number(run, op);
            tt_trace_op(run->out, block, op);
        }
        let_go(run, start);
    }
}
