// The interpreter's side of a driver. The driver runs on a stack of its own, and loops over blocks
// itself, so neither a backtrace nor stepping off the end of a block leads out of the kernel.
#include "harness/debug/debugger.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include "gpu/emulate/fiber.h"
#include "harness/debug/driver.h"
#include "harness/report/terminal.h"
#include "ir/base/file.h"
#include "ir/base/map.h"
#include "ir/base/process.h"
#include "ir/text/text.h"

enum { STACK_BYTES = 8 << 20 };

struct TtDebugger {
    TtDebugHost host; // first, so that a hook can find the rest
    TtDebugOptions options;
    TtOutline outline;
    TtDriver driver;
    const TtValue **values; // by id
    void *stack;
    TtFiber interpreter, kernel;
    TtBlock *block;
    bool attached;
    bool statement_done; // it ended in a stop, so the next call of `run` has nothing to do
    size_t findings_shown, prints_shown;
    TtArena arena;
};

static bool is_traced(void) {
#ifdef __APPLE__
    struct kinfo_proc process = {0};
    size_t size = sizeof process;
    int query[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, getpid()};
    return sysctl(query, 4, &process, &size, NULL, 0) == 0 && (process.kp_proc.p_flag & P_TRACED);
#else
    TtText status = {0};
    TtError ignored;
    tt_file_read("/proc/self/status", 1 << 16, &status, &ignored);
    bool traced = strstr(tt_text_string(&status), "TracerPid:") &&
                  !strstr(tt_text_string(&status), "TracerPid:\t0\n");
    tt_text_free(&status);
    return traced;
#endif
}

// ---- Hooks ----

static TtDebugger *debugger_of(TtDebugHost *host) {
    return (TtDebugger *)host;
}

// Tells the scripts where the block is, and which of its lanes are bad.
static void publish(TtDebugger *debugger) {
    debugger->host.next_op = tt_block_place(debugger->block)->id;
    for (size_t id = 0; debugger->attached && id < debugger->host.value_count; id++) {
        const TtValue *value = debugger->values[id];
        debugger->host.values[id].address = (uintptr_t)tt_block_tile(debugger->block, value);
        debugger->host.values[id].marks = (uintptr_t)tt_block_poison(debugger->block, value);
    }
}

// Shows what has happened since the last call. Returns whether the debugger should stop for it.
static bool show_news(TtDebugger *debugger) {
    const TtDebugOptions *options = &debugger->options;
    const TtRunResult *result = options->result;
    if (!debugger->attached)
        return false;
    bool found = debugger->findings_shown < result->finding_count;
    TtText news = {0};
    if (debugger->prints_shown < result->prints.text.length)
        tt_text_append(&news, result->prints.text.data + debugger->prints_shown,
                       result->prints.text.length - debugger->prints_shown);
    debugger->prints_shown = result->prints.text.length;
    TtResult *shown = found ? tt_result_new(NULL) : NULL;
    for (size_t i = debugger->findings_shown; shown && i < result->finding_count; i++) {
        TtFindingResult finding = tt_result_finding(shown, options->places, &result->findings[i]);
        const TtBuffer *buffers = options->places->launch->buffers;
        tt_write_finding(&news, &finding, finding.buffer < 0 ? NULL : &buffers[finding.buffer],
                         &(TtStyle){.colour = options->colour, .shows_ir = true});
    }
    debugger->findings_shown = result->finding_count;
    tt_result_free(shown);
    if (options->stream && news.length)
        options->stream(news.data, news.length);
    tt_text_free(&news);
    return found;
}

static void hook_await_block(TtDebugHost *host, unsigned *id) {
    TtDebugger *debugger = debugger_of(host);
    tt_fiber_switch(&debugger->kernel, debugger->interpreter);
    for (int axis = 0; axis < 3; axis++)
        id[axis] = tt_block_id(debugger->block)[axis];
}

static void *hook_value(TtDebugHost *host, unsigned id) {
    const TtDebugger *debugger = debugger_of(host);
    return (void *)tt_block_tile(debugger->block, debugger->values[id]);
}

// Without the scripts, what is left of an earlier block or iteration would pass for a result.
static void hook_enter(TtDebugHost *host, unsigned first) {
    const TtDebugger *debugger = debugger_of(host);
    if (!debugger->attached || host->next_op != first)
        return;
    for (const TtOp *op = debugger->outline.ops[first].op; op; op = op->next)
        for (const TtValue *value = op->results; value && value < op->results + op->result_count;
             value++)
            memset(hook_value(host, value->id), value->type->element == TT_I1 ? 0 : 0xFF,
                   host->values[value->id].bytes);
}

// A block that hangs is driven once more, to where it waits, so that the debugger stops there.
static int hook_inside(TtDebugHost *host, unsigned first, unsigned end) {
    const TtDebugger *debugger = debugger_of(host);
    bool has_news =
        debugger->attached && debugger->findings_shown < debugger->options.result->finding_count;
    return (tt_block_next_op(debugger->block) || has_news) && host->next_op >= first &&
           host->next_op < end;
}

static int hook_run(TtDebugHost *host, unsigned first, unsigned end) {
    TtDebugger *debugger = debugger_of(host);
    bool done = debugger->statement_done, stop = !done && show_news(debugger);
    while (!done && !stop && hook_inside(host, first, end)) {
        // A terminator ends the statement even if it leads back to its start.
        const TtOutlineOp *row = &debugger->outline.ops[host->next_op];
        done = row->op->id == end - 1 && row->depth == debugger->outline.ops[first].depth;
        tt_block_advance(debugger->block);
        publish(debugger);
        stop = show_news(debugger);
    }
    debugger->statement_done = done && stop;
    return stop;
}

static double hook_decode(TtDebugHost *host, int element, unsigned bits) {
    (void)host;
    return tt_is_float((TtElement)element) ? tt_float_value((TtElement)element, bits)
                                           : (double)tt_integer_signed((TtElement)element, bits);
}

static unsigned hook_encode(TtDebugHost *host, int element, double number) {
    (void)host;
    if (tt_is_float((TtElement)element))
        return (unsigned)tt_float_bits((TtElement)element, number, TT_ROUND_NEAREST_EVEN);
    return number >= -8 && number < 16 ? (unsigned)(int)number & 0xF : 0;
}

// ---- Setting up ----

static void list_values(TtDebugger *debugger, const TtValue *values, uint32_t count,
                        uint32_t computed_at) {
    for (uint32_t i = 0; i < count; i++) {
        const TtType *type = values[i].type;
        size_t lane = type->kind == TT_TILE ? tt_format(type->element)->bytes
                                            : sizeof(uint64_t) * (1 + 2 * (size_t)type->rank);
        size_t lanes = type->kind == TT_TILE ? type->count : type->kind != TT_TOKEN;
        debugger->values[values[i].id] = &values[i];
        debugger->host.values[values[i].id] =
            (TtDebugValue){.bytes = lanes * lane, .lane_bytes = lane, .computed_at = computed_at};
    }
}

static bool make_tables(TtDebugger *debugger) {
    const TtEntry *entry = debugger->outline.launch->entry;
    debugger->host =
        (TtDebugHost){.value_count = entry->value_count,
                      .values = TT_NEW(&debugger->outline.arena, TtDebugValue, entry->value_count),
#define HOOK(result, name, ...) .name = hook_##name,
                      TT_DEBUG_HOOKS(HOOK)};
    debugger->values = TT_NEW(&debugger->outline.arena, const TtValue *, entry->value_count);
    if (!debugger->host.values || !debugger->values)
        return false;
    list_values(debugger, entry->body.arguments, entry->body.argument_count, 0);
    for (uint32_t id = 0; id < entry->op_count; id++) {
        const TtOp *op = debugger->outline.ops[id].op;
        list_values(debugger, op->results, op->result_count, debugger->outline.ops[id].end);
        for (int i = 0; i < tt_op_info(op->kind)->regions; i++)
            list_values(debugger, op->regions[i].arguments, op->regions[i].argument_count, 0);
    }
    return true;
}

// Bytecode is shown as its text, in a file of the same name.
static const char *write_listing(TtDebugger *debugger, const TtModule *module, TtError *error) {
    const char *slash = strrchr(module->source.path, '/');
    TtText folder = {0}, path = {0}, text = {0};
    tt_text_printf(&folder, "%s/text", debugger->driver.folder.data);
    tt_text_printf(&path, "%s/%s", tt_text_string(&folder),
                   slash ? slash + 1 : module->source.path);
    tt_text_write(&text, module, NULL);
    const char *kept = folder.failed || path.failed || text.failed
                           ? NULL
                           : tt_arena_string(&debugger->arena, path.data, path.length);
    bool ok = kept ? tt_folder_create(folder.data, error) &&
                         tt_file_write(kept, text.data, text.length, error)
                   : tt_fail_memory(error);
    tt_text_free(&folder);
    tt_text_free(&path);
    tt_text_free(&text);
    return ok ? kept : NULL;
}

static bool is_harmless(char c) {
    return c != '"' && c != '\\' && (unsigned char)c >= ' ';
}

// gcc copies a file's name into its assembly unescaped. So a file whose name could end a string
// there is reached through a link, or if that cannot be made, is not shown.
static const char *harmless_path(TtDebugger *debugger, const char *path, uint32_t number) {
    size_t good = 0;
    while (is_harmless(path[good]))
        good++;
    if (!path[good])
        return path;
    const char *slash = strrchr(path, '/');
    char real[PATH_MAX];
    TtText link = {0};
    tt_text_printf(&link, "%s/%" PRIu32 "-%s", debugger->driver.folder.data, number,
                   slash ? slash + 1 : path);
    char *kept = link.failed ? NULL : tt_arena_string(&debugger->arena, link.data, link.length);
    tt_text_free(&link);
    for (char *c = kept; c && *c; c++)
        *c = is_harmless(*c) ? *c : '_';
    bool linked = kept && realpath(path, real) && symlink(real, kept) == 0;
    return linked ? kept : "unknown";
}

static bool make_paths_harmless(TtDebugger *debugger) {
    TtMap known = {0}; // by the path itself
    bool ok = true;
    for (uint32_t id = 0; ok && id < debugger->outline.launch->entry->op_count; id++) {
        TtOutlineOp *row = &debugger->outline.ops[id];
        void **slot = row->file ? tt_map_put(&known, row->file, strlen(row->file)) : NULL;
        if (slot && !*slot)
            *slot = (void *)harmless_path(debugger, row->file, id);
        ok = slot || !row->file;
        row->file = slot ? *slot : NULL;
    }
    tt_map_free(&known);
    return ok;
}

static bool make_outline(TtDebugger *debugger, TtError *error) {
    const TtDebugOptions *options = &debugger->options;
    const TtLaunch *launch = options->places->launch;
    bool is_text = launch->entry->position.line != 0,
         has_source = tt_entry_has_source(launch->entry);
    bool source = options->view ? strcmp(options->view, "source") == 0
                                : has_source && (!is_text || launch->module->origin.data);
    if (source && !has_source) {
        tt_fail(error, TT_BAD_INPUT, "@%s has no debug information, so it has no source to show",
                launch->entry->name);
        return tt_error_hint(error, "use --view ir");
    }
    const char *listing = source    ? NULL
                          : is_text ? launch->module->source.path
                                    : write_listing(debugger, launch->module, error);
    if (!source && !listing)
        return false;
    return (tt_outline_lines(&debugger->outline, options->places, listing) &&
            tt_outline_names(&debugger->outline, options->parameter_names) &&
            make_paths_harmless(debugger) && make_tables(debugger)) ||
           tt_fail_memory(error);
}

TtDebugger *tt_debugger_new(const TtDebugOptions *options, TtError *error) {
    TtDebugger *debugger = calloc(1, sizeof *debugger);
    if (!debugger) {
        tt_fail_memory(error);
        return NULL;
    }
    debugger->options = *options;
    debugger->attached = is_traced();
    debugger->stack = aligned_alloc(16, STACK_BYTES);
    if (!(debugger->stack || tt_fail_memory(error)) ||
        !tt_scratch_create(&debugger->driver.folder, error) || !make_outline(debugger, error) ||
        !tt_driver_load(&debugger->driver, &debugger->outline, &debugger->host,
                        options->interrupted, error)) {
        tt_debugger_free(debugger);
        return NULL;
    }
    return debugger;
}

void tt_debugger_drive(TtDebugger *debugger, TtBlock *block) {
    if (!debugger->kernel) {
        TtFiber start =
            tt_fiber_new((char *)debugger->stack + STACK_BYTES, debugger->driver.kernel, NULL);
        tt_fiber_switch(&debugger->interpreter, start);
    }
    debugger->block = block;
    if (tt_block_next_op(block)) // what other blocks found is no reason to stop in this one
        show_news(debugger);
    publish(debugger);
    tt_fiber_switch(&debugger->interpreter, debugger->kernel);
}

void tt_debugger_free(TtDebugger *debugger) {
    if (!debugger)
        return;
    if (debugger->attached) // gdb crashes if the code of a watchpoint's expression is unloaded
        debugger->driver.library = NULL;
    tt_driver_unload(&debugger->driver);
    tt_outline_free(&debugger->outline);
    tt_arena_free(&debugger->arena);
    free(debugger->stack);
    free(debugger);
}
