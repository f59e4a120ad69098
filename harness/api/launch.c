// Modules, and launches of them on the caller's memory.
#include "harness/api/launch.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "harness/case/signature.h"
#include "harness/case/write.h"
#include "harness/debug/markers.h"
#include "harness/gate/severity.h"
#include "harness/report/records.h"
#include "harness/run/run.h"
#include "ir/base/clock.h"
#include "ir/base/file.h"
#include "ir/core/reach.h"
#include "ir/load.h"

// ---- Modules ----

struct TiletestModule {
    TtModule *ir; // verified
    bool is_file; // and not bytes with a name
};

static TiletestModule *wrap(TtModule *ir, bool is_file, TtError *error, TiletestReport **failure) {
    TiletestModule *module = ir ? malloc(sizeof *module) : NULL;
    if (module) {
        *module = (TiletestModule){ir, is_file};
        return module;
    }
    if (ir) {
        tt_module_free(ir);
        tt_fail_memory(error);
    }
    return tt_report_failure(failure, error);
}

TiletestModule *tiletest_module_load(const char *name, const void *data, size_t size,
                                     TiletestReport **failure) {
    TtError error;
    if (size <= TT_MAX_MODULE_BYTES)
        return wrap(tt_module_load(name ? name : "module", data, size, &error), false, &error,
                    failure);
    tt_fail(&error, TT_BAD_INPUT, "the module is larger than the limit of %zu bytes",
            TT_MAX_MODULE_BYTES);
    return tt_report_failure(failure, &error);
}

TiletestModule *tiletest_module_load_file(const char *path, TiletestReport **failure) {
    TtError error;
    return wrap(tt_module_load_file(path, &error), true, &error, failure);
}

const char *tiletest_module_entry(const TiletestModule *module, size_t index) {
    const TtEntry *entry = module->ir->entries;
    for (; entry && index > 0; index--)
        entry = entry->next;
    return entry ? entry->name : NULL;
}

void tiletest_module_free(TiletestModule *module) {
    if (module)
        tt_module_free(module->ir);
    free(module);
}

// ---- Launches ----

// A buffer keeps the caller's address modulo this, which is what malloc guarantees. More would make
// results depend on where the memory happens to be.
enum { HOST_ALIGNMENT = 16 };

// A pointer that is kept in a buffer.
typedef struct {
    size_t holder, position;
    uint64_t address; // the interpreter's
    uint64_t callers; // what the caller had there
} Link;

struct TiletestLaunch {
    TtLaunch launch;
    const char *module_file; // or NULL
    bool has_gate_comments;
    size_t buffer_capacity;
    uint64_t *arguments;
    bool *is_set;       // for each parameter
    const char **types; // likewise
    const char **names; // likewise; NULL where it has none
    TtArray *arrays;    // likewise
    uint8_t **written;  // for each buffer, its marks or NULL
    size_t written_capacity;
    Link *links;
    size_t link_count, link_capacity;
    size_t *positions; // of the links, for the buffers to point into
    size_t position_capacity;
    const char *given_name, *given_executor; // of the results that it judges
    TtKernelSource source;                   // its path is NULL if it has none
    const TtModule *marked;                  // or NULL
    TtError mistake;                         // the first
    TtArena arena;
};

static uint32_t parameter_count(const TiletestLaunch *launch) {
    return launch->launch.entry->body.argument_count;
}

static TtElement parameter_element(const TiletestLaunch *launch, size_t parameter) {
    return launch->launch.entry->body.arguments[parameter].type->element;
}

// ---- Making one ----

static bool describe_parameters(TiletestLaunch *launch, TtError *error) {
    uint32_t count = parameter_count(launch);
    launch->launch.arguments = launch->arguments = TT_NEW(&launch->arena, uint64_t, count);
    launch->is_set = TT_NEW(&launch->arena, bool, count);
    launch->types = TT_NEW(&launch->arena, const char *, count);
    launch->names = TT_NEW(&launch->arena, const char *, count);
    launch->launch.arrays = launch->arrays = TT_NEW(&launch->arena, TtArray, count);
    bool ok =
        launch->arrays && launch->arguments && launch->is_set && launch->types && launch->names;
    TtText type = {0};
    for (uint32_t i = 0; ok && i < count; i++) {
        tt_text_clear(&type);
        tt_parameter_print_type(&type, &launch->launch.entry->body.arguments[i]);
        launch->types[i] = tt_arena_string(&launch->arena, tt_text_string(&type), type.length);
        ok = launch->types[i] && !type.failed;
    }
    tt_text_free(&type);
    return ok || tt_fail_memory(error);
}

TiletestLaunch *tiletest_launch_new(const TiletestModule *module, const char *entry, uint32_t x,
                                    uint32_t y, uint32_t z, TiletestReport **failure) {
    TtError error;
    TiletestLaunch *launch = calloc(1, sizeof *launch);
    if (!launch) {
        tt_fail_memory(&error);
        return tt_report_failure(failure, &error);
    }
    launch->launch = (TtLaunch){.module = module->ir, .grid = {x, y, z}};
    launch->module_file = module->is_file ? module->ir->source.path : NULL;
    launch->given_name = "against";
    launch->given_executor = "given";
    launch->launch.entry = tt_entry_choose(module->ir, entry, &error);
    launch->has_gate_comments =
        launch->launch.entry &&
        (tt_text_has_gate_comments(module->ir) || tt_sources_have_gate_comments(&launch->launch));
    if (!launch->launch.entry)
        error.hint[0] = '\0'; // it speaks of case files
    else if (tt_launch_check(&launch->launch, &error) && describe_parameters(launch, &error))
        return launch;
    tiletest_launch_free(launch);
    return tt_report_failure(failure, &error);
}

const char *tiletest_launch_parameter(const TiletestLaunch *launch, size_t index) {
    return index < parameter_count(launch) ? launch->types[index] : NULL;
}

void tiletest_launch_free(TiletestLaunch *launch) {
    if (!launch)
        return;
    free(launch->launch.buffers);
    free((void *)launch->written);
    free(launch->links);
    free(launch->positions);
    tt_arena_free(&launch->arena);
    free(launch);
}

// ---- Arguments ----

static bool is_sound(const TiletestLaunch *launch) {
    return launch->mistake.status == TT_OK;
}

static bool define_layout(TtBuffer *buffer, const char *type, size_t rank, const int64_t *shape,
                          TtError *error) {
    const char *name = buffer->name;
    if (!tt_case_name_is_valid(name))
        return tt_fail(error, TT_BAD_INPUT, "`%s` cannot name a buffer: use letters, digits and _",
                       name);
    if (!tt_element_named(type, strlen(type), &buffer->element))
        return tt_fail(error, TT_BAD_INPUT, "buffer `%s` has the unknown type `%s`", name, type);
    if (rank > TT_MAX_RANK)
        return tt_fail(error, TT_BAD_INPUT, "buffer `%s` has more than %d axes", name, TT_MAX_RANK);
    for (size_t axis = 0; axis < rank; axis++)
        if (shape[axis] < 0)
            return tt_fail(error, TT_BAD_INPUT, "buffer `%s` has a negative size", name);
    if (!tt_buffer_set_shape(buffer, (int)rank, shape))
        return tt_fail(error, TT_BAD_INPUT, "buffer `%s` is too large", name);
    return true;
}

static bool check_memory(const TtBuffer *buffer, TtError *error) {
    return buffer->data || !buffer->bytes ||
           tt_fail(error, TT_BAD_INPUT, "buffer `%s` has no memory", buffer->name);
}

bool tt_api_define_buffer(TtBuffer *buffer, const char *type, size_t rank, const int64_t *shape,
                          TtError *error) {
    return define_layout(buffer, type, rank, shape, error) && check_memory(buffer, error);
}

static size_t add_buffer(TiletestLaunch *launch, const char *name, const char *type, size_t rank,
                         const int64_t *shape, void *data) {
    size_t index = launch->launch.buffer_count;
    if (!is_sound(launch))
        return index;
    TtBuffer buffer = {
        .name = tt_arena_string(&launch->arena, name, strlen(name)),
        .argument = -1,
        .data = data,
        .skew = (uint32_t)((uintptr_t)data % HOST_ALIGNMENT),
    };
    if (!buffer.name || !TT_RESERVE(launch->launch.buffers, launch->buffer_capacity, index + 1) ||
        !TT_RESERVE(launch->written, launch->written_capacity, index + 1)) {
        tt_fail_memory(&launch->mistake);
    } else if (define_layout(&buffer, type, rank, shape, &launch->mistake)) {
        // An empty buffer needs no memory, but memcpy wants an address all the same.
        buffer.data = data || buffer.bytes ? data : (void *)launch;
        launch->launch.buffers[launch->launch.buffer_count++] = buffer;
    }
    return index;
}

size_t tiletest_launch_add_buffer(TiletestLaunch *launch, const char *name, const char *type,
                                  size_t rank, const int64_t *shape, void *data) {
    size_t index = add_buffer(launch, name, type, rank, shape, data);
    if (is_sound(launch))
        check_memory(&launch->launch.buffers[index], &launch->mistake);
    return index;
}

size_t tiletest_launch_add_dataless_buffer(TiletestLaunch *launch, const char *name,
                                           const char *type, size_t rank, const int64_t *shape) {
    return add_buffer(launch, name, type, rank, shape, NULL);
}

static bool has_parameter(TiletestLaunch *launch, size_t parameter) {
    return is_sound(launch) &&
           (parameter < parameter_count(launch) ||
            tt_fail(&launch->mistake, TT_BAD_INPUT, "@%s has no parameter %zu: it takes %u",
                    launch->launch.entry->name, parameter, parameter_count(launch)));
}

static bool claim_parameter(TiletestLaunch *launch, size_t parameter, bool as_pointer) {
    const char *entry = launch->launch.entry->name;
    if (!has_parameter(launch, parameter))
        return false;
    if ((parameter_element(launch, parameter) == TT_PTR) != as_pointer)
        return tt_fail(&launch->mistake, TT_BAD_INPUT, "parameter %zu of @%s is %s, not a %s",
                       parameter, entry, launch->types[parameter],
                       as_pointer ? "pointer" : "number");
    launch->is_set[parameter] = true;
    return true;
}

static bool check_buffer(TiletestLaunch *launch, size_t buffer) {
    return buffer < launch->launch.buffer_count ||
           tt_fail(&launch->mistake, TT_BAD_INPUT, "there is no buffer %zu", buffer);
}

void tiletest_launch_move_buffer(TiletestLaunch *launch, size_t buffer, void *data) {
    if (!is_sound(launch) || !check_buffer(launch, buffer))
        return;
    TtBuffer *moved = &launch->launch.buffers[buffer];
    if (!data || (uintptr_t)data % HOST_ALIGNMENT != moved->skew)
        tt_fail(&launch->mistake, TT_BAD_INPUT,
                "buffer `%s` can move only to memory with the same address modulo %d", moved->name,
                HOST_ALIGNMENT);
    else
        moved->data = data;
}

void tiletest_launch_set_written(TiletestLaunch *launch, size_t buffer, uint8_t *marks) {
    if (!is_sound(launch) || !check_buffer(launch, buffer))
        return;
    launch->written[buffer] = marks;
    launch->launch.buffers[buffer].has_fill = false;
}

void tiletest_launch_set_fill(TiletestLaunch *launch, size_t buffer, uint8_t fill) {
    if (!is_sound(launch) || !check_buffer(launch, buffer))
        return;
    launch->launch.buffers[buffer].has_fill = launch->written[buffer] != NULL;
    launch->launch.buffers[buffer].fill = fill;
}

static bool find_address(TiletestLaunch *launch, size_t buffer, int64_t offset, uint64_t *address) {
    *address = 0;
    if (buffer == TILETEST_NO_BUFFER)
        return true;
    if (!check_buffer(launch, buffer))
        return false;
    *address = tt_buffer_address(&launch->launch, buffer) + (uint64_t)offset;
    return tt_window_of(*address) == 1 + buffer ||
           tt_fail(&launch->mistake, TT_BAD_INPUT, "an offset of %lld bytes is too far from `%s`",
                   (long long)offset, launch->launch.buffers[buffer].name);
}

void tiletest_launch_set_scalar(TiletestLaunch *launch, size_t parameter, uint64_t bits) {
    if (!claim_parameter(launch, parameter, false))
        return;
    const TtFormat *format = tt_format(parameter_element(launch, parameter));
    launch->arguments[parameter] =
        bits & (UINT64_MAX >> (64 - format->bits - format->padding_bits));
}

void tiletest_launch_set_name(TiletestLaunch *launch, size_t parameter, const char *name) {
    if (!has_parameter(launch, parameter))
        return;
    launch->names[parameter] = tt_arena_string(&launch->arena, name, strlen(name));
    if (!launch->names[parameter])
        tt_fail_memory(&launch->mistake);
}

void tiletest_launch_set_pointer(TiletestLaunch *launch, size_t parameter, size_t buffer,
                                 int64_t offset) {
    if (claim_parameter(launch, parameter, true))
        find_address(launch, buffer, offset, &launch->arguments[parameter]);
}

// Whether the array spans less than a window, so that no sum of its offsets can overflow.
static bool is_within_reach(size_t rank, const int64_t *shape, const int64_t *strides) {
    int64_t left = INT64_C(1) << TT_WINDOW_BITS, span;
    for (size_t axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0 || strides[axis] < 0 ||
            __builtin_mul_overflow(shape[axis] ? shape[axis] - 1 : 0, strides[axis], &span) ||
            span >= left)
            return false;
        left -= span;
    }
    return true;
}

void tiletest_launch_set_array(TiletestLaunch *launch, size_t parameter, const char *name,
                               size_t position, size_t rank, const int64_t *shape,
                               const int64_t *strides, int confined) {
    if (!has_parameter(launch, parameter))
        return;
    if (parameter_element(launch, parameter) != TT_PTR || rank > TT_MAX_RANK ||
        !is_within_reach(rank, shape, strides)) {
        tt_fail(&launch->mistake, TT_BAD_INPUT,
                "array `%s` needs a pointer parameter, at most %d axes, and sizes and strides that "
                "are neither negative nor past 2^%d",
                name, TT_MAX_RANK, TT_WINDOW_BITS);
        return;
    }
    TtArray array = {.name = tt_arena_string(&launch->arena, name, strlen(name)),
                     .position = position <= INT_MAX ? (int)position : -1,
                     .rank = (int)rank,
                     .shape = tt_arena_copy(&launch->arena, shape, rank, sizeof *shape),
                     .strides = tt_arena_copy(&launch->arena, strides, rank, sizeof *strides),
                     .is_confined = confined != 0};
    if (array.name && array.shape && array.strides)
        launch->arrays[parameter] = array;
    else
        tt_fail_memory(&launch->mistake);
}

void tiletest_launch_link(TiletestLaunch *launch, size_t holder, size_t position, size_t buffer,
                          int64_t offset) {
    Link link = {.holder = holder, .position = position};
    if (!is_sound(launch) || !check_buffer(launch, holder) ||
        !find_address(launch, buffer, offset, &link.address))
        return;
    const TtBuffer *memory = &launch->launch.buffers[holder];
    if (!check_memory(memory, &launch->mistake))
        return;
    if (position % sizeof link.address || position >= memory->bytes ||
        memory->bytes - position < sizeof link.address)
        tt_fail(&launch->mistake, TT_BAD_INPUT,
                "a pointer at byte %zu of `%s` is misaligned, or outside its %zu bytes", position,
                memory->name, memory->bytes);
    else if (TT_RESERVE(launch->links, launch->link_capacity, launch->link_count + 1) &&
             TT_RESERVE(launch->positions, launch->position_capacity, launch->link_count + 1))
        launch->links[launch->link_count++] = link;
    else
        tt_fail_memory(&launch->mistake);
}

// ---- Checking the whole ----

static int order(uintptr_t a, uintptr_t b) {
    return (a > b) - (a < b);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const TtBuffer *)a)->name, ((const TtBuffer *)b)->name);
}

static int by_memory(const void *a, const void *b) {
    return order((uintptr_t)((const TtBuffer *)a)->data, (uintptr_t)((const TtBuffer *)b)->data);
}

static int by_place(const void *a, const void *b) {
    const Link *first = a, *second = b;
    int holders = order(first->holder, second->holder);
    return holders ? holders : order(first->position, second->position);
}

// Reorders the buffers.
static bool check_apart(TtBuffer *buffers, size_t count, TtError *error) {
    qsort(buffers, count, sizeof *buffers, by_name);
    for (size_t i = 1; i < count; i++)
        if (by_name(&buffers[i - 1], &buffers[i]) == 0)
            return tt_fail(error, TT_BAD_INPUT, "two buffers are called `%s`", buffers[i].name);
    qsort(buffers, count, sizeof *buffers, by_memory);
    const TtBuffer *below = NULL;
    for (const TtBuffer *buffer = buffers; buffer < buffers + count; buffer++) {
        if (buffer->bytes == 0 || !buffer->data)
            continue;
        if (below && (uintptr_t)buffer->data - (uintptr_t)below->data < below->bytes) {
            tt_fail(error, TT_BAD_INPUT, "buffers `%s` and `%s` overlap", below->name,
                    buffer->name);
            return tt_error_hint(error, "add the memory once, and point into it at two offsets");
        }
        below = buffer;
    }
    return true;
}

static bool check_whole(const TiletestLaunch *launch, TtError *error) {
    const TtLaunch *whole = &launch->launch;
    if (!is_sound(launch)) {
        *error = launch->mistake;
        return false;
    }
    for (uint32_t i = 0; i < parameter_count(launch); i++)
        if (!launch->is_set[i])
            return tt_fail(error, TT_BAD_INPUT, "parameter %u of @%s (%s) has no value", i,
                           whole->entry->name, launch->types[i]);
    TtArena scratch = {0};
    TtBuffer *buffers =
        tt_arena_copy(&scratch, whole->buffers, whole->buffer_count, sizeof *buffers);
    bool ok = buffers ? check_apart(buffers, whole->buffer_count, error) : tt_fail_memory(error);
    tt_arena_free(&scratch);
    return ok && tt_launch_check(whole, error);
}

// The buffer that an address of the interpreter's belongs to, or NULL.
static TtBuffer *buffer_at(const TiletestLaunch *launch, uint64_t address) {
    uint64_t index = tt_window_of(address) - 1;
    return index < launch->launch.buffer_count ? &launch->launch.buffers[index] : NULL;
}

// Tells each buffer which parameter points into it first, and where it holds pointers.
static bool cross_reference(TiletestLaunch *launch, TtError *error) {
    for (size_t i = 0; i < launch->launch.buffer_count; i++) {
        launch->launch.buffers[i].argument = -1;
        launch->launch.buffers[i].pointer_count = 0;
    }
    for (uint32_t i = parameter_count(launch); i-- > 0;) {
        TtBuffer *buffer = buffer_at(launch, launch->arguments[i]);
        if (buffer && parameter_element(launch, i) == TT_PTR)
            buffer->argument = (int)i;
    }
    if (launch->link_count)
        qsort(launch->links, launch->link_count, sizeof *launch->links, by_place);
    for (size_t i = 0; i < launch->link_count; i++) {
        const Link *link = &launch->links[i];
        TtBuffer *holder = &launch->launch.buffers[link->holder];
        if (i > 0 && by_place(link - 1, link) == 0)
            return tt_fail(error, TT_BAD_INPUT, "byte %zu of `%s` is linked twice", link->position,
                           holder->name);
        launch->positions[i] = link->position;
        if (holder->pointer_count++ == 0)
            holder->pointers = &launch->positions[i];
    }
    return true;
}

int tiletest_launch_only_reads(TiletestLaunch *launch, size_t buffer) {
    TtError ignored;
    TtReach reach;
    return buffer < launch->launch.buffer_count && check_whole(launch, &ignored) &&
           cross_reference(launch, &ignored) && tt_reach(&launch->launch, &reach) &&
           (reach.read & ~reach.written & tt_window_set(1 + buffer));
}

// ---- Using one ----

static uint8_t *slot_of(const TiletestLaunch *launch, const Link *link) {
    return launch->launch.buffers[link->holder].data + link->position;
}

static const TtLaunch *enter(TiletestLaunch *launch, bool needs_data, TtError *error) {
    if (!check_whole(launch, error) || !cross_reference(launch, error))
        return NULL;
    for (size_t i = 0; needs_data && i < launch->launch.buffer_count; i++) {
        if (!check_memory(&launch->launch.buffers[i], error)) {
            tt_error_hint(error, "such a launch can only be run, with --addresses-only");
            return NULL;
        }
    }
    for (size_t i = 0; i < launch->link_count; i++) {
        Link *link = &launch->links[i];
        link->callers = tt_element_get(TT_I64, slot_of(launch, link), 0);
        tt_element_set(TT_I64, slot_of(launch, link), 0, link->address);
    }
    return &launch->launch;
}

const TtLaunch *tt_api_enter(TiletestLaunch *launch, TtError *error) {
    return enter(launch, true, error);
}

void tt_api_leave(TiletestLaunch *launch) {
    for (size_t i = 0; i < launch->link_count; i++) {
        const Link *link = &launch->links[i];
        uint64_t word = tt_element_get(TT_I64, slot_of(launch, link), 0);
        const TtBuffer *target = buffer_at(launch, word);
        if (word == link->address)
            word = link->callers;
        else if (target)
            word += (uintptr_t)target->data -
                    tt_buffer_address(&launch->launch, (size_t)(target - launch->launch.buffers));
        tt_element_set(TT_I64, slot_of(launch, link), 0, word);
    }
}

// Results hold another machine's addresses, so those that hold any are copied, with ours put in.
static const void *const *relocate(const TiletestLaunch *launch, const void *const *results,
                                   TtArena *arena) {
    const void **given = TT_NEW(arena, const void *, launch->launch.buffer_count);
    for (size_t i = 0; given && results && i < launch->launch.buffer_count; i++) {
        const TtBuffer *buffer = &launch->launch.buffers[i];
        given[i] = results[i];
        if (!results[i] || buffer->pointer_count == 0)
            continue;
        uint8_t *copy = tt_arena_copy(arena, results[i], buffer->bytes, 1);
        if (!copy)
            return NULL;
        for (size_t j = 0; j < buffer->pointer_count; j++)
            memcpy(copy + buffer->pointers[j], buffer->data + buffer->pointers[j],
                   sizeof(uint64_t));
        given[i] = copy;
    }
    return given;
}

static bool check_files(const TiletestLaunch *launch, const TtConfig *config, TtError *error) {
    if (!config->options->save && !config->options->dump)
        return true;
    TtFileList files = {0};
    tt_files_add_input(&files, launch->module_file);
    tt_files_add_options(&files, config->options);
    for (size_t i = 0; i < launch->launch.buffer_count; i++)
        tt_files_add_buffer(&files, config, NULL, launch->launch.buffers[i].name);
    tt_files_add_stages(&files, config, NULL, launch->launch.module);
    return tt_files_check(&files, error);
}

static const TtResult *result_of(TiletestLaunch *launch, const TtConfig *config, bool judging,
                                 const void *const *results, const void *const *references) {
    TtLaunchTask task = {
        .config = config,
        .given_name = launch->given_name,
        .given_executor = launch->given_executor,
        .launch = &launch->launch,
        .references = references,
        .has_comments = launch->has_gate_comments,
        .written = launch->written,
        .marked = launch->marked,
        .source = launch->source.path ? &launch->source : NULL,
        .path = launch->launch.module->source.path,
    };
    TtError error;
    bool needs_data = !config->options->addresses_only || config->options->compile_only || judging;
    if (!check_files(launch, config, &error) || !enter(launch, needs_data, &error))
        return tt_task_fail(&task, &error);
    TtArena scratch = {0};
    task.given = judging ? relocate(launch, results, &scratch) : NULL;
    const TtResult *result = judging && !task.given ? tt_result_finish(NULL) : tt_task_run(&task);
    tt_arena_free(&scratch);
    tt_api_leave(launch);
    return result;
}

static TiletestReport *run(TiletestLaunch *launch, const TtConfig *config, bool judging,
                           const void *const *results, const void *const *references) {
    return tt_report_new(result_of(launch, config, judging, results, references), &config->style);
}

TiletestReport *tiletest_launch_run(TiletestLaunch *launch, TiletestSession *session) {
    return run(launch, &session->config, false, NULL, NULL);
}

// Whether a run does nothing but change buffers and marks that take little time to copy.
static bool can_be_undone(const TtLaunch *launch, const TtConfig *config) {
    enum { MOST_BYTES = 1 << 18 };
    const TtOptions *options = config->options;
    size_t bytes = 0;
    for (size_t i = 0; i < launch->buffer_count; i++)
        bytes += launch->buffers[i].data ? launch->buffers[i].bytes : MOST_BYTES + 1;
    return bytes <= MOST_BYTES && !config->compares && !options->save && !options->reference &&
           !options->precision && !options->coverage;
}

static bool copy_marks(const TiletestLaunch *launch, TtArena *arena, uint8_t ***copies) {
    bool ok = true;
    for (size_t i = 0; ok && i < launch->launch.buffer_count; i++) {
        if (!launch->written[i])
            continue;
        *copies = *copies ? *copies : TT_NEW(arena, uint8_t *, launch->launch.buffer_count);
        ok = *copies && ((*copies)[i] = tt_arena_copy(arena, launch->written[i],
                                                      launch->launch.buffers[i].bytes, 1));
    }
    return ok;
}

static bool is_uneventful(const TtResult *result) {
    return result->status == TILETEST_PASSED && !result->out_of_memory &&
           result->finding_count == 0 && result->prints.length == 0;
}

TiletestTry tiletest_launch_try(TiletestLaunch *launch, TiletestSession *session, double seconds,
                                int quiet, TiletestReport **report) {
    TtConfig config = session->config;
    TtRunOptions *options = &config.judge.run;
    TtLaunch before = {0};
    TtError error;
    TtArena scratch = {0};
    uint8_t **marks = NULL;
    *report = NULL;
    if (!(seconds > 0) || !can_be_undone(&launch->launch, &config) ||
        !copy_marks(launch, &scratch, &marks) ||
        !tt_launch_copy(&before, &launch->launch, &error)) {
        tt_arena_free(&scratch);
        return TILETEST_NOT_RUN;
    }
    if (options->timeout == 0 || options->timeout > seconds)
        options->timeout = seconds;
    options->threads = config.caller.threads = 1;
    if (quiet)
        config.style.detail = TT_SHOW_PROBLEMS;
    double start = tt_clock();
    const TtResult *result = result_of(launch, &config, false, NULL, NULL);
    TiletestTry outcome = tt_clock() - start >= seconds    ? TILETEST_NOT_RUN
                          : quiet && is_uneventful(result) ? TILETEST_UNEVENTFUL
                                                           : TILETEST_REPORTED;
    if (outcome == TILETEST_NOT_RUN) {
        for (size_t i = 0; i < before.buffer_count; i++) {
            const TtBuffer *old = &before.buffers[i];
            uint8_t *data = launch->launch.buffers[i].data;
            if (memcmp(data, old->data, old->bytes) != 0) // an input may be read-only
                memcpy(data, old->data, old->bytes);
            if (marks && marks[i])
                memcpy(launch->written[i], marks[i], old->bytes);
        }
    }
    if (outcome == TILETEST_REPORTED)
        *report = tt_report_new(result, &config.style);
    else
        tt_result_free(result);
    tt_launch_free_copy(&before);
    tt_arena_free(&scratch);
    return outcome;
}

void tiletest_launch_set_source(TiletestLaunch *launch, const char *name, const char *text,
                                const char *kernel, uint32_t x, uint32_t y, uint32_t z) {
    if (!is_sound(launch))
        return;
    if (!name || !text) {
        tt_fail(&launch->mistake, TT_BAD_INPUT, "a source needs a name and a text");
        return;
    }
    TtArena *arena = &launch->arena;
    TtKernelSource source = {
        tt_arena_string(arena, name, strlen(name)), tt_arena_string(arena, text, strlen(text)),
        kernel ? tt_arena_string(arena, kernel, strlen(kernel)) : NULL, .threads = {x, y, z}};
    if (!source.path || !source.text || (kernel && !source.kernel))
        tt_fail_memory(&launch->mistake);
    else if (tt_source_check(&source, &launch->mistake))
        launch->source = source;
}

void tiletest_launch_set_markers(TiletestLaunch *launch, const TiletestModule *module) {
    launch->marked = module->ir;
}

TiletestReport *tiletest_launch_debug(TiletestLaunch *launch, TiletestSession *session,
                                      const uint32_t *block, size_t watched_buffer,
                                      size_t watched_byte, TiletestOnStop *on_stop, void *context) {
    TtStopRequest request = {block, watched_buffer, watched_byte, on_stop, context};
    TtError error;
    if (!tt_api_enter(launch, &error))
        return tt_report_new(tt_result_of_error(NULL, &error), &session->config.style);
    bool ok = tt_run_to_markers(&launch->launch, session->config.judge.run, &request, &error);
    tt_api_leave(launch);
    return ok ? NULL : tt_report_new(tt_result_of_error(NULL, &error), &session->config.style);
}

void tiletest_launch_set_candidate(TiletestLaunch *launch, const char *name, const char *executor) {
    launch->given_name = tt_arena_string(&launch->arena, name, strlen(name));
    launch->given_executor = tt_arena_string(&launch->arena, executor, strlen(executor));
    if (is_sound(launch) && !(launch->given_name && launch->given_executor))
        tt_fail_memory(&launch->mistake);
}

TiletestReport *tiletest_launch_judge(TiletestLaunch *launch, TiletestSession *session,
                                      const void *const *results) {
    return run(launch, &session->config, true, results, NULL);
}

TiletestReport *tiletest_launch_match(TiletestLaunch *launch, TiletestSession *session,
                                      const void *const *references) {
    return run(launch, &session->config, false, NULL, references);
}

static bool check_case_files(const TiletestLaunch *launch, const char *folder, TtError *error) {
    static const char writer[] = "saving the launch";
    TtFileList files = {0};
    tt_files_add_input(&files, launch->module_file);
    const TtLanguageInfo *language = tt_language_info(launch->launch.module->language);
    tt_files_add_named(&files, writer, folder, "kernel", ".tile");
    tt_files_add_named(&files, writer, folder, language->kernel_file, "");
    if (launch->marked)
        tt_files_add_named(&files, writer, folder, language->markers_file, "");
    for (size_t i = 0; i < launch->launch.buffer_count; i++)
        tt_files_add_named(&files, writer, folder, launch->launch.buffers[i].name, ".npy");
    return tt_files_check(&files, error);
}

// A case cannot name a source, since opening one must not run native code. So its comment does.
static bool save_source(const TtKernelSource *source, const char *folder, TtText *comment,
                        TtError *error) {
    const char *name = tt_source_dialect(source) == TT_DIALECT_METAL ? "kernel.metal" : "kernel.cu";
    tt_text_printf(comment, "%sTo judge its source, run it with --source %s --threads %u,%u,%u",
                   comment->length ? "\n" : "", name, source->threads[0], source->threads[1],
                   source->threads[2]);
    if (source->kernel) {
        tt_words_write(comment, "--kernel");
        tt_words_write(comment, source->kernel);
    }
    TtText path = {0};
    bool ok = (tt_path_join(&path, folder, "%s", name) || tt_fail_memory(error)) &&
              tt_folder_create(folder, error) &&
              tt_file_write(path.data, source->text, strlen(source->text), error);
    tt_text_free(&path);
    return ok;
}

// A case can say that a whole buffer is unwritten, but not that part of one is.
static void note_unwritten(TiletestLaunch *launch, TtText *heading) {
    for (size_t i = 0; i < launch->launch.buffer_count; i++) {
        TtBuffer *buffer = &launch->launch.buffers[i];
        const uint8_t *marks = launch->written[i];
        if (!marks || !memchr(marks, 0, buffer->bytes))
            continue;
        buffer->uninitialised = !marks[0] && memcmp(marks, marks + 1, buffer->bytes - 1) == 0;
        if (!buffer->uninitialised)
            tt_text_printf(heading, "%sPart of `%s` was unwritten, which this case does not keep.",
                           heading->length ? "\n" : "", buffer->name);
    }
}

TiletestReport *tiletest_launch_save(TiletestLaunch *launch, const TiletestSession *session,
                                     const char *folder, const char *comment) {
    TtError error;
    if (!check_case_files(launch, folder, &error) || !tt_api_enter(launch, &error))
        return tt_report_new(tt_result_of_error(NULL, &error), &session->config.style);
    // The launch has its own entry and grid, and the case may go to another processor.
    TtOptions kept = session->options;
    kept.origin[TT_OPTION_entry] = kept.origin[TT_OPTION_grid] = TT_UNSET;
    kept.origin[TT_OPTION_vector_path] = TT_UNSET;
    TtText words = {0};
    tt_options_write(&words, &kept, TT_TRAIT_IN_FILE, TT_TRAIT_NOT_REPEATED, NULL);
    TtText heading = {0};
    if (comment)
        tt_text_puts(&heading, comment);
    note_unwritten(launch, &heading);
    bool ok = !launch->source.path || save_source(&launch->source, folder, &heading, &error);
    TtCaseNotes notes = {.comment = heading.data,
                         .options = words.data,
                         .parameter_names = launch->names,
                         .marked = launch->marked};
    ok = ok && (!(words.failed || heading.failed) || tt_fail_memory(&error)) &&
         tt_case_write_folder(folder, &launch->launch, &notes, &error);
    for (size_t i = 0; i < launch->launch.buffer_count; i++)
        launch->launch.buffers[i].uninitialised = false;
    tt_text_free(&heading);
    tt_text_free(&words);
    tt_api_leave(launch);
    return tt_report_new(ok ? tt_result_finish(tt_result_new(NULL))
                            : tt_result_of_error(NULL, &error),
                         &session->config.style);
}
