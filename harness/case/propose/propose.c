// --init: writes a guessed launch as text, runs it, and guesses again until one has no finding.
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "harness/case/bind/signature.h"
#include "harness/case/propose/guess.h"
#include "harness/case/write.h"
#include "harness/case/write/syntax.h"
#include "ir/base/clock.h"

enum { COMMENT_COLUMN = 44, TRIAL_BYTES = 1 << 28, TRIAL_SECONDS = 2, SEARCH_SECONDS = 10 };

// In order of preference.
static const TtPolicy POLICIES[] = {
    {.tiles = 2, .slack = 1},
    {.tiles = 2, .slack = 1, .same_sizes = true},
    {.tiles = 1, .slack = 1, .scalar = 1, .single_block = true},
    {.tiles = 2, .slack = 64, .scalar = 16},
    {.tiles = 2, .slack = 64, .scalar = 1, .same_sizes = true, .single_block = true},
    {.tiles = 16, .slack = 4096, .scalar = 1, .same_sizes = true, .single_block = true},
};

// Integers may be indices, divisors or counts, so they are small.
static const char *const INTEGER_INPUTS[] = {"random(0,8)", "random(1,8)", "iota", "fill(1)",
                                             "zeros"};

typedef struct {
    const TtModule *module;
    TtSurvey survey;
    const char **names;
    const TtGuess *guesses;
    const char *integer_input;
    TtText *out;
    size_t line_start; // in `out`
} Draft;

static bool has_own_names(const TtRegion *body) {
    for (uint32_t i = 0; i < body->argument_count; i++) {
        TtImplicitName implicit;
        const char *name = body->arguments[i].name;
        if (name && strcmp(name, tt_parameter_name(NULL, i, &implicit)) != 0)
            return true;
    }
    return false;
}

static const char *array_stem(const TtParameterUse *use) {
    if (use->is_updated || (use->is_stored && use->is_read && !use->is_list))
        return "inout";
    return use->is_stored ? "out" : "in";
}

// Pointers are named first, since sizes and strides are named after them.
static void print_name(TtText *out, const Draft *draft, uint32_t index) {
    const TtGuess *guess = &draft->guesses[index];
    const char *stem = array_stem(&draft->survey.parameters[index]);
    uint32_t alike = 0;
    for (uint32_t i = 0; i < index; i++)
        alike += draft->guesses[i].role == guess->role &&
                 (guess->role == TT_ROLE_SCALAR ||
                  strcmp(array_stem(&draft->survey.parameters[i]), stem) == 0);
    if (guess->role == TT_ROLE_POINTER || guess->role == TT_ROLE_SCALAR)
        tt_text_printf(out, "%s%u", guess->role == TT_ROLE_POINTER ? stem : "scalar", alike);
    else if (guess->role == TT_ROLE_LENGTH)
        tt_text_printf(out, "%s_length", draft->names[guess->pointer]);
    else
        tt_text_printf(out, "%s_%s%d", draft->names[guess->pointer],
                       guess->role == TT_ROLE_SIZE ? "shape" : "stride", guess->axis);
    for (uint32_t i = 0; i < draft->survey.entry->body.argument_count; i++)
        if (draft->names[i] && strcmp(draft->names[i], tt_text_string(out)) == 0)
            tt_text_printf(out, "_%u", index);
}

static bool choose_names(Draft *draft, TtArena *arena) {
    const TtRegion *body = &draft->survey.entry->body;
    draft->names = TT_NEW(arena, const char *, body->argument_count);
    bool own = has_own_names(body), named = draft->names != NULL;
    TtText name = {0};
    for (int pointers = 1; pointers >= 0; pointers--) {
        for (uint32_t i = 0; named && i < body->argument_count; i++) {
            if ((draft->guesses[i].role == TT_ROLE_POINTER) != pointers)
                continue;
            TtImplicitName implicit;
            tt_text_clear(&name);
            if (own)
                tt_text_puts(&name, tt_parameter_name(body->arguments[i].name, i, &implicit));
            else
                print_name(&name, draft, i);
            draft->names[i] = tt_arena_string(arena, tt_text_string(&name), name.length);
            named = draft->names[i] && !name.failed;
        }
    }
    tt_text_free(&name);
    return named;
}

static void start_comment(const Draft *draft) {
    size_t column = draft->out->length - draft->line_start;
    tt_text_printf(draft->out, "%*s// ",
                   column + 2 < COMMENT_COLUMN ? (int)(COMMENT_COLUMN - column) : 2, "");
}

static bool is_row_major(const TtGuess *guess) {
    int64_t packed = 1;
    for (int axis = guess->rank - 1; axis >= 0; axis--)
        if ((guess->strides[axis] != packed && guess->sizes[axis] != 1) ||
            __builtin_mul_overflow(packed, guess->sizes[axis], &packed))
            return false;
    return guess->rank > 0 && packed == guess->value;
}

static void write_array(const Draft *draft, uint32_t index, TtElement element) {
    const TtParameterUse *use = &draft->survey.parameters[index];
    const TtGuess *guess = &draft->guesses[index];
    const char *contents = "random";
    if (use->is_updated)
        contents = "zeros";
    else if (use->is_stored && !use->is_read)
        contents = "empty";
    else if (tt_is_integer(element) && element != TT_I1)
        contents = draft->integer_input;
    tt_text_puts(draft->out, contents);
    if (!is_row_major(guess)) {
        tt_text_printf(draft->out, "[%" PRId64 "]", guess->value);
        return;
    }
    for (int axis = 0; axis < guess->rank; axis++)
        tt_text_printf(draft->out, "%c%" PRId64, axis ? ',' : '[', guess->sizes[axis]);
    tt_text_putc(draft->out, ']');
}

// Each item is an array's address, sizes and strides.
static void write_list(const Draft *draft, uint32_t index) {
    const TtGuess *guess = &draft->guesses[index];
    for (int item = 0; item < TT_GUESSED_LIST_LENGTH; item++) {
        tt_text_printf(draft->out, "%s[&%s_item%d", item ? ", " : "[", draft->names[index], item);
        for (int i = 0; i < 2 * guess->rank; i++)
            tt_text_printf(draft->out, ", %" PRId64,
                           i < guess->rank ? guess->sizes[i] : guess->strides[i - guess->rank]);
        tt_text_putc(draft->out, ']');
    }
    tt_text_putc(draft->out, ']');
}

static void write_list_items(const Draft *draft, uint32_t index) {
    TtElement element = draft->survey.parameters[index].listed_element;
    for (int item = 0; item < TT_GUESSED_LIST_LENGTH; item++) {
        tt_text_printf(draft->out, "//! buffer %s_item%d = %s ", draft->names[index], item,
                       tt_format(element)->name);
        write_array(draft, index, element);
        tt_text_putc(draft->out, '\n');
    }
}

static void write_remark(const Draft *draft, uint32_t index) {
    const TtGuess *guess = &draft->guesses[index];
    const TtParameterUse *use = &draft->survey.parameters[index];
    start_comment(draft);
    tt_parameter_print_type(draft->out, &draft->survey.entry->body.arguments[index]);
    if (guess->is_fixed)
        tt_text_puts(draft->out, ", fixed by the kernel");
    else if (guess->role == TT_ROLE_STRIDE)
        tt_text_puts(draft->out, ", follows from the guessed shape");
    else if (guess->role == TT_ROLE_POINTER && guess->rank < 0)
        tt_text_puts(draft->out, ", guess: no view gives its shape");
    else
        tt_text_puts(draft->out,
                     use->is_used || guess->role != TT_ROLE_SCALAR ? ", guess" : ", not used");
    if (use->divisor > 1 && guess->role != TT_ROLE_POINTER && !guess->is_fixed)
        tt_text_printf(draft->out, "; must be a multiple of %" PRId64, use->divisor);
    tt_text_putc(draft->out, '\n');
}

static void write_argument(Draft *draft, uint32_t index) {
    bool is_list = draft->survey.parameters[index].is_list;
    draft->line_start = draft->out->length;
    tt_text_printf(draft->out, "//! arg %s = ", draft->names[index]);
    if (is_list)
        write_list(draft, index);
    else if (draft->guesses[index].role == TT_ROLE_POINTER)
        write_array(draft, index, draft->survey.entry->body.arguments[index].type->pointee);
    else
        tt_text_printf(draft->out, "%" PRId64, draft->guesses[index].value);
    write_remark(draft, index);
    if (is_list)
        write_list_items(draft, index);
}

static bool write_draft(Draft *draft, const TtPolicy *policy, TtError *error) {
    const TtEntry *entry = draft->survey.entry;
    TtArena arena = {0};
    uint32_t grid[3];
    draft->guesses = tt_guess_launch(&draft->survey, policy, &arena, grid);
    draft->line_start = 0;
    bool written = ((draft->guesses && choose_names(draft, &arena)) || tt_fail_memory(error)) &&
                   tt_case_write_launch(draft->out, draft->module, entry, grid, error);
    if (written) {
        start_comment(draft);
        tt_text_puts(draft->out, draft->survey.block_ids ? "guess\n" : "no block id is used\n");
        for (uint32_t i = 0; i < entry->body.argument_count; i++)
            write_argument(draft, i);
    }
    tt_arena_free(&arena);
    return written && (!draft->out->failed || tt_fail_memory(error));
}

typedef enum { UNTRIED, CANNOT_RUN, STOPPED, WARNED, CLEAN } Outcome;

typedef struct {
    Outcome outcome;
    TtText text, remark;
} Trial;

static void free_trial(Trial *trial) {
    tt_text_free(&trial->text);
    tt_text_free(&trial->remark);
}

static void judge(Trial *trial, const TtRunResult *result) {
    trial->outcome = result->stopped ? STOPPED : result->finding_count ? WARNED : CLEAN;
    if (trial->outcome == CLEAN) {
        tt_text_puts(&trial->remark, "As it stands, this launch runs without a finding.");
        return;
    }
    const TtFinding *finding = &result->findings[result->finding_count - 1];
    tt_text_printf(&trial->remark, "As it stands, this launch %s `%s`:\n%s",
                   result->stopped ? "needs better values, since it stops with"
                                   : "runs, but warns of",
                   tt_finding_name(finding->kind), finding->message);
}

static void run_trial(Trial *trial, const TtModule *module) {
    TtError error = {0};
    TtBoundLaunch bound = {0};
    TtRunResult result = {0};
    TtBindOptions binding = {.max_memory = TRIAL_BYTES};
    TtRunOptions running = {.timeout = TRIAL_SECONDS, .max_memory = TRIAL_BYTES};
    TtCase *test = tt_case_read("", trial->text.data, trial->text.length, &error);
    if (test && tt_case_bind(test, 0, module, &binding, &bound, &error) &&
        tt_interpret(&bound.launch, &running, &result, &error)) {
        judge(trial, &result);
    } else {
        trial->outcome = CANNOT_RUN;
        tt_text_printf(&trial->remark, "This launch could not be tried: %s", error.message);
    }
    tt_run_result_free(&result);
    tt_bound_launch_free(&bound);
    tt_case_free(test);
}

static bool search(Draft *draft, Trial *best, TtError *error) {
    double deadline = tt_clock() + SEARCH_SECONDS;
    for (size_t i = 0; i < TT_COUNT(POLICIES) * TT_COUNT(INTEGER_INPUTS); i++) {
        Trial trial = {0};
        draft->out = &trial.text;
        draft->integer_input = INTEGER_INPUTS[i % TT_COUNT(INTEGER_INPUTS)];
        if (!write_draft(draft, &POLICIES[i / TT_COUNT(INTEGER_INPUTS)], error)) {
            free_trial(&trial);
            return false;
        }
        if (i % TT_COUNT(INTEGER_INPUTS) == 0 || strstr(trial.text.data, draft->integer_input))
            run_trial(&trial, draft->module);
        if (trial.outcome > best->outcome) {
            free_trial(best);
            *best = trial;
        } else {
            free_trial(&trial);
        }
        if (best->outcome == CLEAN || tt_clock() > deadline)
            break;
    }
    return true;
}

static bool propose_launch(TtText *out, const TtModule *module, const TtEntry *entry,
                           TtError *error) {
    if (!tt_launch_check(&(TtLaunch){.module = module, .entry = entry, .grid = {1, 1, 1}}, error))
        return false;
    TtArena arena = {0};
    Draft draft = {.module = module};
    Trial best = {0};
    bool found = (tt_survey_entry(entry, &arena, &draft.survey) || tt_fail_memory(error)) &&
                 search(&draft, &best, error);
    if (found) {
        tt_text_putc(out, '\n');
        tt_case_write_comment(out, tt_text_string(&best.remark));
        tt_text_puts(out, tt_text_string(&best.text));
    }
    free_trial(&best);
    tt_arena_free(&arena);
    return found;
}

// How much of the module's absolute path is the folder that the case will be in.
static size_t shared_folder_length(const char *module_path, const char *case_path) {
    const char *slash = strrchr(case_path, '/');
    char *folder = slash ? strndup(case_path, (size_t)(slash - case_path) + 1) : strdup(".");
    char *absolute = folder ? realpath(folder, NULL) : NULL;
    size_t length = absolute ? strlen(absolute) : 0;
    bool inside =
        length && strncmp(module_path, absolute, length) == 0 && module_path[length] == '/';
    free(folder);
    free(absolute);
    return inside ? length + 1 : 0;
}

static bool write_module_line(TtText *out, const char *module_path, const char *case_path,
                              TtError *error) {
    char *absolute = realpath(module_path, NULL);
    if (!absolute)
        return tt_fail(error, TT_BAD_INPUT, "cannot find %s: %s", module_path, strerror(errno));
    size_t skipped = case_path ? shared_folder_length(absolute, case_path) : 0;
    tt_text_puts(out, "//! module ");
    bool written = tt_case_write_quoted(out, absolute + skipped, error);
    tt_text_putc(out, '\n');
    free(absolute);
    return written;
}

bool tt_case_propose(TtText *out, const TtModule *module, const char *entry,
                     const char *module_path, const char *case_path, TtError *error) {
    bool only_one = entry || !module->entries;
    const TtEntry *first = only_one ? tt_entry_choose(module, entry, error) : module->entries;
    if (!first)
        return tt_error_locate(error, &module->source, (TtPosition){0});
    tt_case_write_comment(out, "Proposed by `tiletest --init`. Replace each guess with what your "
                               "program passes, and keep\nthe shapes and strides in step with the "
                               "arrays.");
    if (!write_module_line(out, module_path, case_path, error))
        return false;
    for (const TtEntry *next = first; next; next = only_one ? NULL : next->next)
        if (!propose_launch(out, module, next, error))
            return false;
    return !out->failed || tt_fail_memory(error);
}
