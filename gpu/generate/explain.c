#include "gpu/generate/explain.h"

static void explain_schedule(TtText *out, const TtKernel *kernel) {
    const TtOp *cause = kernel->one_at_a_time ? kernel->one_at_a_time : kernel->wait;
    if (!cause)
        return;
    tt_text_puts(out, kernel->one_at_a_time ? "blocks run one at a time, in grid order: "
                                            : "blocks run in small batches: ");
    tt_emit_label(out, NULL, cause);
    tt_text_puts(out, kernel->wait ? " may wait for another block\n"
                                   : " may be told that another block's stores can be read\n");
}

static void explain_place(TtText *out, const TtPlace *place, size_t limit) {
    size_t bytes = tt_emit_place_bytes(place);
    tt_text_printf(out, "  t%u  %s", place->number, place->value ? "" : "workspace of ");
    tt_emit_label(out, place->value, place->op);
    tt_text_printf(out, ": %zu x %s, ", place->count, tt_format(place->element)->name);
    switch (place->home) {
    case TT_HOME_GROUP: tt_text_printf(out, "in threadgroup memory at %zu\n", place->offset); break;
    case TT_HOME_SCRATCH:
        tt_text_printf(out, "in device scratch at %zu, because %zu bytes %s\n", place->offset,
                       bytes,
                       bytes > limit ? "are more than threadgroup memory holds"
                                     : "do not fit beside the other live tiles");
        break;
    case TT_HOME_PRIVATE: tt_text_puts(out, "in an array of each thread's own\n"); break;
    default: tt_text_puts(out, "in a constant table\n"); break;
    }
}

void tt_explain_kernel(TtKernel *kernel, const TtEmitter *emitter, size_t limit) {
    TtText *out = &kernel->explanation;
    tt_text_printf(out, "threads: %u for each block; barriers in the text: %zu\n", kernel->threads,
                   emitter->barriers);
    tt_text_printf(out, "threadgroup memory: %zu of %zu bytes\n", kernel->group_memory, limit);
    if (kernel->scratch)
        tt_text_printf(out, "device scratch: %zu bytes for each block\n", kernel->scratch);
    explain_schedule(out, kernel);
    size_t scalars = 0, fused = 0;
    for (const TtPlace *place = emitter->first_place; place; place = place->next) {
        scalars += place->home == TT_HOME_SCALAR;
        fused += place->home == TT_HOME_STEP;
    }
    tt_text_printf(out, "in registers: %zu scalars and splats, and %zu tiles a lane at a time\n",
                   scalars, fused);
    for (const TtPlace *place = emitter->first_place; place; place = place->next)
        if (place->home != TT_HOME_SCALAR && place->home != TT_HOME_STEP)
            explain_place(out, place, limit);
}
