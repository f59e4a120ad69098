// The passes of the generator, and the frame around a kernel's body.
#include "gpu/generate/generate.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/generate/embedded.h"
#include "gpu/generate/emit/emitter.h"
#include "ir/core/launch.h"

enum { MAX_THREADS = 64, DEFAULT_GROUP_MEMORY = 32768, MAX_PRIVATE_BYTES = 65536 };
enum { MOST_FRAGILE_BARRIERS = 16 };

// ---- The prelude ----

// Says whether the paragraph is needed, given all the text that follows it. Only a function that
// nothing calls is not.
static bool is_needed(const char *paragraph, const char *kernel, const char *later) {
    static const char marker[] = "TT_FUNCTION ";
    while (strncmp(paragraph, "//", 2) == 0 && strchr(paragraph, '\n'))
        paragraph = strchr(paragraph, '\n') + 1;
    if (strncmp(paragraph, marker, strlen(marker)) != 0)
        return true;
    const char *end = paragraph + strcspn(paragraph, "("), *name = end;
    while (name[-1] != ' ')
        name--;
    char call[64] = "";
    size_t length = (size_t)(end - name) + 1;
    memcpy(call, name, length < sizeof call ? length : sizeof call - 1);
    return strstr(kernel, call) || strstr(later, call);
}

// Works from the last paragraph to the first, and gathers the kept ones at the end of `text`.
static const char *drop_unused(char *text, size_t length, const char *kernel) {
    char *kept = text + length;
    for (char *end = kept; end > text;) {
        char *start = end - 1;
        while (start > text && !(start - text >= 2 && start[-1] == '\n' && start[-2] == '\n'))
            start--;
        if (is_needed(start, kernel, kept)) {
            kept -= end - start;
            memmove(kept, start, (size_t)(end - start));
        }
        end = start;
    }
    return kept;
}

// Writes the files of prelude/ for the dialect, less the functions that `kernel` has no use for.
// In those files a function is a paragraph of its own, and comes after the ones that it calls.
static void write_prelude(TtText *out, TtDialect dialect, const char *kernel) {
    const char *own = dialect == TT_DIALECT_METAL  ? tt_embedded_dialect_metal
                      : dialect == TT_DIALECT_CUDA ? tt_embedded_dialect_cu
                                                   : tt_embedded_dialect_cl;
    TtText all = {0};
    tt_text_printf(&all, "%s\n%s\n%s\n%s\n%s\n", own, tt_embedded_layout_h,
                   tt_embedded_integers_inc, tt_embedded_floats_inc, tt_embedded_memory_inc);
    if (all.failed)
        out->failed = true;
    else
        tt_text_puts(out, drop_unused(all.data, all.length, kernel));
    tt_text_free(&all);
}

// ---- The text of --explain ----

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

static void explain_place(TtText *out, const TtEmitPlace *place, size_t limit) {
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

// `limit` is the threadgroup memory that there was to give.
static void explain_kernel(TtKernel *kernel, const TtEmitter *emitter, size_t limit) {
    TtText *out = &kernel->explanation;
    tt_text_printf(out, "threads: %u for each block; barriers in the text: %zu\n", kernel->threads,
                   emitter->barriers);
    tt_text_printf(out, "threadgroup memory: %zu of %zu bytes\n", kernel->group_memory, limit);
    if (kernel->scratch)
        tt_text_printf(out, "device scratch: %zu bytes for each block\n", kernel->scratch);
    explain_schedule(out, kernel);
    size_t scalars = 0, fused = 0;
    for (const TtEmitPlace *place = emitter->first_place; place; place = place->next) {
        scalars += place->home == TT_HOME_SCALAR;
        fused += place->home == TT_HOME_STEP;
    }
    tt_text_printf(out, "in registers: %zu scalars and splats, and %zu tiles a lane at a time\n",
                   scalars, fused);
    for (const TtEmitPlace *place = emitter->first_place; place; place = place->next)
        if (place->home != TT_HOME_SCALAR && place->home != TT_HOME_STEP)
            explain_place(out, place, limit);
}

// ---- The passes ----

static void write_body(TtEmitter *emitter, const TtEntry *entry, TtText *out) {
    TtEmitScope scope = {.out = out, .indent = 1, .lane = "i"};
    emitter->scope = &scope;
    emitter->next_place = &emitter->first_place;
    emitter->steps = emitter->shared_step = emitter->barriers = 0;
    emitter->access_count = emitter->unordered = 0;
    emitter->allocas = 0;
    memset((void *)emitter->places, 0, entry->value_count * sizeof *emitter->places);
    tt_text_clear(&emitter->tables);
    tt_text_clear(out);

    tt_emit_line(emitter, "long steps = (long)tt_word(tt_image, TT_AT_STEPS);");
    if (emitter->survey->kernel->one_at_a_time) {
        tt_emit_line(emitter, "// Once one block has waited in vain, the rest need not.");
        tt_emit_line(emitter,
                     "steps = tt_word(tt_image, TT_AT_FAULT) == TT_SAW_STEPS ? 0 : steps;");
        tt_emit_barrier(emitter);
    }
    for (uint32_t n = 0; n < entry->body.argument_count; n++) {
        const TtValue *parameter = &entry->body.arguments[n];
        const char *word = tt_emit_format(emitter, "tt_word(tt_image, TT_AT_ARGUMENTS + %u)", n);
        if (emitter->survey->uses[parameter->id])
            tt_emit_scalar(emitter, parameter,
                           tt_emit_wrap(emitter, parameter->type->element, word));
    }
    tt_emit_region(emitter, &entry->body);
    emitter->scope = NULL;
}

static bool check_private_memory(const TtEmitter *emitter, TtError *error) {
    size_t total = 0;
    for (const TtEmitPlace *place = emitter->first_place; place; place = place->next) {
        total += place->home == TT_HOME_PRIVATE ? tt_emit_place_bytes(place) : 0;
        if (total > MAX_PRIVATE_BYTES) {
            tt_fail(error, TT_UNSUPPORTED,
                    "`%s` brings the tiles inside reduce and scan bodies to more than %d bytes",
                    tt_op_info(place->op->kind)->name, MAX_PRIVATE_BYTES);
            return tt_error_at_op(error, emitter->module, place->op);
        }
    }
    return true;
}

static void write_tile_pointers(TtText *out, const TtEmitPlace *places) {
    for (const TtEmitPlace *place = places; place; place = place->next) {
        const char *type = tt_emit_memory_type(place->element);
        if (place->home == TT_HOME_GROUP)
            tt_text_printf(out, "    TT_GROUP %s *t%u = (TT_GROUP %s *)(tiles + %zu);\n", type,
                           place->number, type, place->offset / 8);
        if (place->home == TT_HOME_SCRATCH)
            tt_text_printf(
                out, "    TT_DEVICE %s *t%u = (TT_DEVICE %s *)(tt_image + block.scratch + %zu);\n",
                type, place->number, type, place->offset);
    }
}

static void write_source(TtKernel *kernel, const TtEmitter *emitter, const TtText *body) {
    TtText text = {0};
    tt_text_printf(&text, "%sTT_KERNEL {\n", tt_text_string(&emitter->tables));
    tt_text_printf(&text,
                   "    tt_block block = {tt_image, tt_first + tt_group,\n"
                   "                      tt_word(tt_image, TT_AT_SCRATCH) + tt_group * %zuul};\n",
                   kernel->scratch);
    if (kernel->group_memory)
        tt_text_printf(&text, "    TT_GROUP_MEMORY(tiles, %zu);\n", kernel->group_memory / 8);
    write_tile_pointers(&text, emitter->first_place);
    tt_text_printf(&text, "%s}\n", tt_text_string(body));

    TtText *out = &kernel->source;
    tt_text_printf(out,
                   "// Generated by tiletest. The kernel is at the end.\n"
                   "#define TT_THREADS %u\n#define TT_WINDOW_BITS %d\n",
                   kernel->threads, TT_WINDOW_BITS);
    write_prelude(out, kernel->dialect, tt_text_string(&text));
    tt_text_puts(out, tt_text_string(&text));
    out->failed |= text.failed || body->failed || emitter->tables.failed;
    tt_text_free(&text);
}

static bool is_straight(void *context, TtOp *op) {
    (void)context;
    return tt_op_info(op->kind)->op_class != TT_CLASS_CONTROL;
}

// PoCL takes a barrier for conditional if some path avoids it, as one does in every loop of ours.
// It may then send all threads down a branch that only thread 0 took. It also takes exponential
// time over many barriers. Code without barriers goes through none of those passes.
static bool needs_one_thread(const TtEmitter *emitter, const TtEntry *entry) {
    size_t most = tt_region_walk(&entry->body, is_straight, NULL) ? MOST_FRAGILE_BARRIERS : 0;
    return emitter->options->fragile_barriers && emitter->barriers > most;
}

static bool run_passes(TtEmitter *emitter, const TtEntry *entry, size_t limit, TtText *body,
                       TtError *error) {
    TtKernel *kernel = emitter->survey->kernel;
    emitter->places = TT_NEW(&emitter->arena, TtEmitPlace *, entry->value_count);
    emitter->loop_has_steps = TT_NEW(&emitter->arena, bool, entry->op_count);
    if (!emitter->places || !emitter->loop_has_steps)
        return tt_fail_memory(error);
    write_body(emitter, entry, body);
    if (emitter->failed || !tt_emit_allocate(emitter->first_place, limit, kernel))
        return tt_fail_memory(error);
    if (!check_private_memory(emitter, error))
        return false;
    write_body(emitter, entry, body);
    kernel->threads =
        emitter->widest_step < MAX_THREADS ? (uint32_t)emitter->widest_step : MAX_THREADS;
    if (kernel->threads > 1 && needs_one_thread(emitter, entry)) {
        kernel->threads = 1;
        tt_text_puts(&kernel->explanation, "one thread does all the work, because this device's "
                                           "compiler cannot be trusted with these barriers\n");
    }
    write_source(kernel, emitter, body);
    explain_kernel(kernel, emitter, limit);
    if (emitter->failed || kernel->source.failed || kernel->explanation.failed)
        return tt_fail_memory(error);
    return true;
}

bool tt_generate(const TtModule *module, const TtEntry *entry, TtDialect dialect,
                 const TtGenerateOptions *options, TtKernel *kernel, TtError *error) {
    static const TtGenerateOptions defaults = {0};
    options = options ? options : &defaults;
    size_t limit = options->group_memory && options->group_memory < DEFAULT_GROUP_MEMORY
                       ? options->group_memory
                       : DEFAULT_GROUP_MEMORY;
    *kernel = (TtKernel){.dialect = dialect};
    TtEmitSurvey survey = {.kernel = kernel};
    TtEmitter emitter = {.module = module,
                         .survey = &survey,
                         .workspaces = entry->value_count,
                         .options = options,
                         .widest_step = 1};
    TtText body = {0};
    bool ok = tt_survey(module, entry, options, &emitter.arena, &survey, error) &&
              run_passes(&emitter, entry, limit, &body, error);
    tt_text_free(&body);
    tt_text_free(&emitter.tables);
    free(emitter.accesses);
    tt_arena_free(&emitter.arena);
    return ok;
}

void tt_kernel_free(TtKernel *kernel) {
    tt_text_free(&kernel->source);
    tt_text_free(&kernel->explanation);
    free(kernel->allocas);
    *kernel = (TtKernel){0};
}
