// A whole kernel: its character, its grid, and the steps that fill it.
#include "harness/hunt/generate/generate.h"

#include <string.h>

#include "harness/hunt/generate/fuzzer.h"
#include "ir/base/random.h"

// Ops and attributes that are younger than this are left to later generators.
#define NEWEST_KNOWN TT_V13_4
enum { LAST_OPCODE = 122 };

static const struct {
    TtFuzzStep *step;
    uint32_t weight;
} classes[TT_CLASS_DECLARATION] = {
    [TT_CLASS_FLOAT] = {tt_fz_float_step, 22},      [TT_CLASS_INTEGER] = {tt_fz_integer_step, 16},
    [TT_CLASS_LANEWISE] = {tt_fz_lanewise_step, 6}, [TT_CLASS_CONVERT] = {tt_fz_convert_step, 11},
    [TT_CLASS_SHAPE] = {tt_fz_shape_step, 9},       [TT_CLASS_SOURCE] = {tt_fz_source_step, 3},
    [TT_CLASS_MATRIX] = {tt_fz_matrix_step, 4},     [TT_CLASS_COMBINE] = {tt_fz_combine_step, 7},
    [TT_CLASS_CONTROL] = {tt_fz_control_step, 7},   [TT_CLASS_TERMINATOR] = {tt_fz_exit_step, 2},
    [TT_CLASS_VIEW] = {tt_fz_view_step, 3},         [TT_CLASS_MEMORY] = {tt_fz_memory_step, 8},
    [TT_CLASS_TOKEN] = {tt_fz_token_step, 1},       [TT_CLASS_CHECK] = {tt_fz_check_step, 2},
};

static TtOpClass choose_class(TtFuzzer *f) {
    if (f->scope.loop && tt_fz_chance(f, 10))
        return TT_CLASS_TERMINATOR;
    uint32_t total = 0;
    for (size_t i = 0; i < TT_COUNT(classes); i++)
        total += f->weights[i];
    TtOpClass op_class = 0;
    for (uint32_t left = tt_fz_below(f, total); left >= f->weights[op_class]; op_class++)
        left -= f->weights[op_class];
    return op_class;
}

// By opcode, which unlike the order of the table's rows never changes.
static TtOpKind choose_op(TtFuzzer *f, TtOpClass op_class) {
    TtOpKind kinds[LAST_OPCODE + 1], kind;
    uint32_t count = 0;
    for (uint32_t opcode = 0; opcode <= LAST_OPCODE; opcode++)
        if (tt_op_with_opcode(opcode, &kind) && tt_op_info(kind)->op_class == op_class &&
            tt_op_info(kind)->since <= f->version)
            kinds[count++] = kind;
    return kinds[tt_fz_below(f, count)];
}

void tt_fz_take_steps(TtFuzzer *f, int count) {
    for (; count > 0 && f->steps > 0; count--) {
        f->steps--;
        if (f->generator == 2 && tt_fz_chance(f, 45)) {
            tt_fz_pattern_step(f);
            continue;
        }
        if (f->generator == 3 && tt_fz_nesting_step(f))
            continue;
        TtOpClass op_class = choose_class(f);
        classes[op_class].step(f, choose_op(f, op_class));
    }
}

static void choose_elements(TtFuzzer *f) {
    f->is_portable = f->generator == 3 || tt_fz_chance(f, 90);
    f->banned = f->is_portable ? TT_SET(TT_F64) : 0;
    if (f->version < TT_V13_2)
        f->banned |= TT_SET(TT_F8E8M0FNU);
    if (f->version < TT_V13_4 || tt_fz_chance(f, 85)) // few GPUs have it
        f->banned |= TT_SET(TT_F8E5M3FNU);
    if (tt_fz_chance(f, 45)) // nor has Ampere any of these
        f->banned |= TT_FZ_FP8 | TT_FZ_SCALES;
    TtFuzzSet palette = f->is_portable ? 0 : TT_SET(TT_F64) | TT_SET(TT_I64);
    palette |= TT_SET(tt_fz_member(f, TT_FZ_WIDE_INTEGERS));
    palette |= TT_SET(tt_fz_member(f, TT_FZ_BASIC_FLOATS & ~f->banned));
    palette |= TT_SET(tt_fz_member(f, TT_FZ_NUMBERS & ~f->banned));
    f->palette = palette;
}

// Kernels that each lean on a few things find more than ones that all have a little of everything.
static void choose_character(TtFuzzer *f) {
    static const int sizes[] = {3, 4, 4, 5, 5, 5, 6, 6, 6, 7, 7, 8, 8, 9, 10, 12};
    f->version = tt_fz_chance(f, 65) ? NEWEST_KNOWN : tt_fz_between(f, TT_V13_1, TT_V13_3);
    choose_elements(f);
    f->largest = sizes[tt_fz_below(f, TT_COUNT(sizes))];
    f->allows_loose = tt_fz_chance(f, 30);
    for (size_t i = 0; i < TT_COUNT(classes); i++)
        f->weights[i] = classes[i].weight << tt_fz_below(f, 3);
    f->weights[TT_CLASS_FLOAT] <<= f->allows_loose;
    f->steps = tt_fz_between(f, 3, 10);
    if (f->generator == 3)
        tt_fz_nesting_character(f);
}

static void choose_grid(TtFuzzer *f) {
    static const uint32_t grids[][3] = {{1, 1, 1}, {2, 1, 1}, {1, 1, 1}, {2, 1, 1},
                                        {3, 1, 1}, {5, 1, 1}, {2, 3, 1}, {2, 2, 2}};
    const uint32_t *grid = grids[tt_fz_below(f, f->largest > 8 ? 2 : TT_COUNT(grids))];
    memcpy(f->program->launch.grid, grid, sizeof grids[0]);
    f->blocks = grid[0] * grid[1] * grid[2];
    const TtType *type = tt_fz_scalar(f, TT_I32);
    TtOp *ids = tt_fz_op(f, TT_OP_GET_TILE_BLOCK_ID, 3, &(TtExprs){0});
    for (int axis = 2; axis >= 0; axis--) {
        TtExpr *id = tt_fz_result(f, ids, (uint32_t)axis, type);
        if (f->block)
            f->block =
                tt_fz_binary(f, TT_OP_ADDI, tt_fz_with(f, TT_OP_MULI, f->block, grid[axis]), id);
        else if (grid[axis] > 1 || axis == 0)
            f->block = id;
    }
    f->block->used = true;
    tt_fz_keep(f, f->block);
}

static void make_kernel(TtFuzzer *f) {
    TtTestProgram *program = f->program;
    program->launch.module = f->builder.module = program->module =
        tt_fz_need(f, tt_module_new(NULL));
    program->launch.entry = program->entry =
        tt_fz_need(f, tt_module_add_entry(program->module, "fuzz", strlen("fuzz")));
    program->names = TT_FZ_NEW(f, const char *, 0); // it may get no parameters, and is not bare
    f->scope = (TtFuzzScope){.region = &program->entry->body, .repeats = 1};
    choose_character(f);
    program->module->version = f->version;
    tt_fz_draw_hints(f, &program->entry->hints, "occupancy", 1, 4);
    choose_grid(f);
    f->scope.token = tt_fz_emit(f, TT_OP_MAKE_TOKEN, tt_fz_token_type(f), NULL, NULL, NULL);
    tt_fz_take_steps(f, INT32_MAX);
    tt_fz_expose_unused(f, 0);
    tt_fz_end(f, TT_OP_RETURN, NULL, 0);
    tt_entry_number(program->entry);
}

bool tt_fuzz_generate(TtTestProgram *program, int generator, uint64_t seed, uint64_t number,
                      TtError *error) {
    *program = (TtTestProgram){0};
    jmp_buf out_of_memory;
    if (setjmp(out_of_memory)) {
        tt_test_program_free(program);
        return tt_fail_memory(error);
    }
    make_kernel(&(TtFuzzer){.program = program,
                            .out_of_memory = &out_of_memory,
                            .generator = generator,
                            .stream = tt_random_at(tt_random_at(seed, 0), number)});
    return true;
}
