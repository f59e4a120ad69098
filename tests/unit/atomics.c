// The search for an order of atomics, against models that make each order in plain C.
#include "harness/judge/atomics/order.h"

#include <stdlib.h>

#include "ir/base/random.h"
#include "ir/verify/verify.h"
#include "tests/unit/modules.h"
#include "tests/unit/suite.h"

enum { X, CELLS, OUT, AUX, BUFFERS, SIZE = 4096 };
typedef enum { ACCEPTED, REJECTED, UNDECIDED, RACE } Verdict;

typedef struct {
    int32_t at[BUFFERS][SIZE];
} Memory;

// A launch in which every buffer is i32.
typedef struct {
    TtText body;
    TtModule *module;
    uint32_t blocks, values;
    size_t size; // of each buffer
    Memory inputs;
} Kernel;

#define S "tile<i32>"
#define P "tile<ptr<i32>>"
#define EMIT(kernel, ...) tt_text_printf(&(kernel)->body, __VA_ARGS__)

static Kernel *new_kernel(uint32_t blocks, size_t size) {
    Kernel *k = calloc(1, sizeof *k);
    ck_assert_ptr_nonnull(k);
    k->blocks = blocks;
    k->size = size;
    k->values = 1;
    EMIT(k, "cuda_tile.module @m { entry @k(%%b0: " P ", %%b1: " P ", %%b2: " P ", %%b3: " P ") {\n"
            "%%v0, %%y, %%z = get_tile_block_id : " S "\n %%t0 = make_token : token\n");
    return k;
}

static void free_kernel(Kernel *k) {
    tt_text_free(&k->body);
    tt_module_free(k->module);
    free(k);
}

// Each of these returns the number of the value that it makes.
enum { BLOCK };

static int number(Kernel *k, int value) {
    EMIT(k, "%%v%u = constant <i32: %d> : " S "\n", k->values, value);
    return (int)k->values++;
}

static int apply(Kernel *k, const char *op, int a, int b) {
    EMIT(k, "%%v%u = %s %%v%d, %%v%d : " S "\n", k->values, op, a, b);
    return (int)k->values++;
}

static int pointer(Kernel *k, int buffer, int index) {
    EMIT(k, "%%v%u = offset %%b%d, %%v%d : " P ", " S " -> " P "\n", k->values, buffer, index);
    return (int)k->values++;
}

static int load(Kernel *k, int buffer, int index) {
    int at = pointer(k, buffer, index);
    EMIT(k, "%%v%u, %%t%u = load_ptr_tko weak %%v%d : " P " -> " S ", token\n", k->values,
         k->values, at);
    return (int)k->values++;
}

static void store(Kernel *k, int buffer, int index, int value) {
    int at = pointer(k, buffer, index);
    EMIT(k, "%%t%u = store_ptr_tko weak %%v%d, %%v%d : " P ", " S " -> token\n", k->values++, at,
         value);
}

// It follows the op that made value `after`, or nothing if that is 0. "cas" swaps for 0.
static int atomic(Kernel *k, const char *order, const char *mode, int cell, int value, int after) {
    int at = pointer(k, CELLS, number(k, cell)), zero = number(k, 0);
    EMIT(k, "%%v%u, %%t%u = ", k->values, k->values);
    if (strcmp(mode, "cas") == 0)
        EMIT(k, "atomic_cas_tko %s device %%v%d, %%v%d, %%v%d", order, at, zero, value);
    else
        EMIT(k, "atomic_rmw_tko %s device %%v%d, %s, %%v%d", order, at, mode, value);
    EMIT(k, " token = %%t%d : " P ", " S " -> " S ", token\n", after);
    return (int)k->values++;
}

static void open_if(Kernel *k, const char *predicate, int a, int b) {
    EMIT(k, "%%v%u = cmpi %s %%v%d, %%v%d, signed : " S " -> tile<i1>\n if %%v%u {\n", k->values,
         predicate, a, b, k->values);
    k->values++;
}

static void take_lock(Kernel *k) {
    EMIT(k, "loop {\n");
    int held = atomic(k, "acquire", "cas", 0, number(k, 1), 0);
    open_if(k, "equal", held, number(k, 0));
    EMIT(k, "break }\n continue }\n");
}

static TtLaunch launch_of(const Kernel *k, Memory *memory, TtBuffer *buffers, uint64_t *arguments) {
    TtLaunch launch = {k->module, k->module->entries,     {k->blocks, 1, 1}, arguments,
                       buffers,   .buffer_count = BUFFERS};
    for (int b = 0; b < BUFFERS; b++) {
        buffers[b] = (TtBuffer){"buffer", b, TT_I32, .data = (uint8_t *)memory->at[b]};
        ck_assert(tt_buffer_set_shape(&buffers[b], 1, &(int64_t){(int64_t)k->size}));
        arguments[b] = tt_buffer_address(&launch, (size_t)b);
    }
    return launch;
}

static void run(const TtLaunch *launch, const TtRunOptions *options) {
    TtRunResult result;
    TtError error = {0};
    ck_assert_msg(tt_interpret(launch, options, &result, &error), "%s", error.message);
    ck_assert_msg(!result.stopped, "%s", result.findings[result.finding_count - 1].message);
    tt_run_result_free(&result);
}

// Takes the three steps of order.h.
static Verdict judge(Kernel *k, Memory *got) {
    TtError error = {0};
    if (!k->module) {
        EMIT(k, "return } }");
        k->module = parse_module(k->body.data);
        ck_assert_msg(tt_verify(k->module, &error), "%s", error.message);
    }
    Memory reference = k->inputs, replayed = k->inputs;
    Memory *memories[] = {&k->inputs, &reference, got, &replayed};
    TtBuffer buffers[4][BUFFERS];
    uint64_t arguments[BUFFERS];
    TtLaunch launches[4];
    for (int i = 0; i < 4; i++)
        launches[i] = launch_of(k, memories[i], buffers[i], arguments);
    TtOrderQuery query = {&launches[0], &launches[1], &launches[2], .freedoms = 0};
    TtOrderSearch search;
    TtRunOptions options = {0};
    run(&launches[1], &options);
    ck_assert_msg(tt_order_find(&query, &search, &error), "%s", error.message);
    tt_order_replay(&search, &launches[3], &options);
    run(&launches[3], &options);
    Verdict verdict = ACCEPTED;
    for (size_t b = 0; b < BUFFERS; b++)
        for (size_t i = 0; i < k->size && verdict != REJECTED; i++)
            if (got->at[b][i] != replayed.at[b][i])
                verdict = search.outcome != TT_ORDER_IMPOSSIBLE &&
                                  tt_order_role(&search, b, i) == TT_ROLE_OPEN
                              ? UNDECIDED
                              : REJECTED;
    verdict = search.outcome == TT_ORDER_RACE ? RACE : verdict;
    tt_order_free(&search);
    return verdict;
}

static void assert_rejects_with(Kernel *k, Memory *got, int32_t *element, int32_t value) {
    int32_t held = *element;
    ck_assert_int_ne(held, value);
    *element = value;
    ck_assert_int_eq(judge(k, got), REJECTED);
    *element = held;
}

static void shuffle(int32_t *order, int32_t count, uint64_t seed) {
    for (int32_t i = 0; i < count; i++) {
        int32_t other = (int32_t)(tt_random_at(seed, (uint64_t)i) % (uint64_t)(i + 1));
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

enum { BLOCKS = 2000 };

// Sizes from 0, so some blocks share an offset; then sizes of both signs, so offsets come back.
START_TEST(ranges_are_chained) {
    Kernel *k = new_kernel(BLOCKS, SIZE);
    store(k, OUT, BLOCK, atomic(k, "relaxed", "add", 0, load(k, X, BLOCK), 0));
    int32_t order[BLOCKS];
    shuffle(order, BLOCKS, 1);
    for (uint64_t b = 0; b < BLOCKS; b++)
        k->inputs.at[X][b] = (int32_t)(tt_random_at(2, b) % 9) - 4 * _i;
    Memory got = k->inputs;
    for (int i = 0; i < BLOCKS; i++) {
        got.at[OUT][order[i]] = got.at[CELLS][0];
        got.at[CELLS][0] += got.at[X][order[i]];
    }
    ck_assert_int_eq(judge(k, &got), ACCEPTED);
    assert_rejects_with(k, &got, &got.at[OUT][order[1500]], got.at[OUT][order[1500]] + 5000);
    assert_rejects_with(k, &got, &got.at[CELLS][0], got.at[CELLS][0] - 1);
    assert_rejects_with(k, &got, &got.at[OUT][BLOCKS], 1);
    free_kernel(k);
}
END_TEST

START_TEST(records_stay_whole) {
    Kernel *k = new_kernel(BLOCKS, SIZE);
    int slot = atomic(k, "relaxed", "add", 0, number(k, 1), 0);
    open_if(k, "less_than", slot, number(k, 1500));
    store(k, OUT, slot, BLOCK);
    store(k, AUX, slot, load(k, X, BLOCK));
    EMIT(k, "}\n");
    shuffle(k->inputs.at[X], BLOCKS, 3);
    Memory got = k->inputs;
    shuffle(got.at[OUT], BLOCKS, 4);
    for (int i = 0; i < BLOCKS; i++) {
        got.at[AUX][i] = i < 1500 ? got.at[X][got.at[OUT][i]] : 0;
        got.at[OUT][i] *= i < 1500;
    }
    got.at[CELLS][0] = BLOCKS;
    ck_assert_int_eq(judge(k, &got), ACCEPTED);
    assert_rejects_with(k, &got, &got.at[AUX][1400], got.at[AUX][3]);
    assert_rejects_with(k, &got, &got.at[OUT][1500], 7);
    got.at[AUX][1400] = got.at[AUX][3];
    assert_rejects_with(k, &got, &got.at[OUT][1400], got.at[OUT][3]);
    free_kernel(k);
}
END_TEST

START_TEST(one_block_comes_last) {
    Kernel *k = new_kernel(BLOCKS, SIZE);
    open_if(k, "equal", atomic(k, "acq_rel", "add", 0, number(k, 1), 0), number(k, BLOCKS - 1));
    store(k, OUT, BLOCK, number(k, 1));
    store(k, CELLS, number(k, 0), number(k, 0));
    EMIT(k, "}\n");
    Memory got = k->inputs;
    got.at[OUT][41] = 1;
    ck_assert_int_eq(judge(k, &got), ACCEPTED);
    assert_rejects_with(k, &got, &got.at[OUT][41], 0);
    assert_rejects_with(k, &got, &got.at[OUT][42], 1);
    assert_rejects_with(k, &got, &got.at[CELLS][0], BLOCKS);
    free_kernel(k);
}
END_TEST

START_TEST(a_log_under_a_lock_has_each_block_once) {
    Kernel *k = new_kernel(BLOCKS, SIZE);
    take_lock(k);
    int length = load(k, AUX, number(k, 0));
    store(k, OUT, length, BLOCK);
    store(k, AUX, number(k, 0), apply(k, "addi", length, number(k, 1)));
    atomic(k, "release", "xchg", 0, number(k, 0), 0);
    Memory got = k->inputs;
    shuffle(got.at[OUT], BLOCKS, 5);
    got.at[AUX][0] = BLOCKS;
    ck_assert_int_eq(judge(k, &got), ACCEPTED);
    assert_rejects_with(k, &got, &got.at[OUT][1999], got.at[OUT][0]);
    assert_rejects_with(k, &got, &got.at[AUX][0], BLOCKS - 1);
    assert_rejects_with(k, &got, &got.at[CELLS][0], 1);
    free_kernel(k);
}
END_TEST

START_TEST(a_plain_counter_is_a_race) {
    Kernel *k = new_kernel(2, 2);
    if (_i)
        atomic(k, "relaxed", "add", 0, number(k, 1), 0);
    int ticket = load(k, AUX, number(k, 0));
    store(k, AUX, number(k, 0), apply(k, "addi", ticket, number(k, 1)));
    store(k, OUT, BLOCK, ticket);
    Memory got = {.at[CELLS] = {2 * _i}, .at[AUX] = {2}, .at[OUT] = {1, 0}};
    ck_assert_int_eq(judge(k, &got), RACE);
    free_kernel(k);
}
END_TEST

// Block 0 draws from one counter and then the other, and block 1 the other way round. Both can be
// second at their first only if nothing orders their draws.
START_TEST(orders_must_not_form_a_cycle) {
    Kernel *k = new_kernel(2, 4);
    for (int block = 0; block < 2; block++) {
        const char *order = _i ? "acq_rel" : "relaxed";
        open_if(k, "equal", BLOCK, number(k, block));
        int first = atomic(k, order, "add", block, number(k, 1), 0);
        store(k, OUT, BLOCK, first);
        store(k, AUX, BLOCK, atomic(k, order, "add", 1 - block, number(k, 1), first));
        EMIT(k, "}\n");
    }
    Memory got = {.at[CELLS] = {2, 2}, .at[OUT] = {0, 0}, .at[AUX] = {1, 1}};
    ck_assert_int_eq(judge(k, &got), ACCEPTED);
    got = (Memory){.at[CELLS] = {2, 2}, .at[OUT] = {1, 1}, .at[AUX] = {0, 0}};
    ck_assert_int_eq(judge(k, &got), _i ? REJECTED : ACCEPTED);
    free_kernel(k);
}
END_TEST

// ---- Random kernels, in every order ----

enum { FEW = 3, DRAWS = 2, SMALL = FEW * DRAWS, MOST_RESULTS = 90 };
enum { ADD, XCHG, MAX, CAS, MODES };
enum { IGNORED, STORED, SCALED, COMPARED, BRANCHED, SUMMED, USES };

typedef struct {
    int mode, cell, use, limit;
    bool adds_previous; // to its operand
} Draw;

typedef struct {
    int32_t cells[2], out[SMALL];
} Result;

typedef struct {
    Draw draws[DRAWS];
    int32_t x[SMALL];
    Result results[MOST_RESULTS];
    size_t count;
} Model;

typedef struct {
    Result result;
    int done[FEW];
    int32_t previous[FEW];
} State;

static void take_step(const Model *model, State *state, int block) {
    int turn = state->done[block]++;
    const Draw *draw = &model->draws[turn];
    int32_t *cell = &state->result.cells[draw->cell], old = *cell,
            previous = state->previous[block];
    int32_t operand = model->x[block * DRAWS + turn] + (draw->adds_previous ? previous : 0);
    const int32_t updated[MODES] = {old + operand, operand, old > operand ? old : operand,
                                    old ? old : operand};
    const int32_t stored[USES] = {0,
                                  old,
                                  old * old + block,
                                  old > draw->limit,
                                  old < draw->limit ? block + 5 : 0,
                                  old + previous};
    *cell = updated[draw->mode];
    state->result.out[block * DRAWS + turn] = stored[draw->use];
    state->previous[block] = old;
}

static bool allows(const Model *model, const Result *result) {
    for (size_t i = 0; i < model->count; i++)
        if (memcmp(&model->results[i], result, sizeof *result) == 0)
            return true;
    return false;
}

static void enumerate(Model *model, State state, int steps) {
    if (steps == SMALL && !allows(model, &state.result))
        model->results[model->count++] = state.result;
    for (int block = 0; block < FEW; block++) {
        State next = state;
        if (state.done[block] == DRAWS)
            continue;
        take_step(model, &next, block);
        enumerate(model, next, steps + 1);
    }
}

static Kernel *kernel_of(const Model *model) {
    static const char *const modes[MODES] = {"add", "xchg", "max", "cas"};
    Kernel *k = new_kernel(FEW, SMALL);
    memcpy(k->inputs.at[X], model->x, sizeof model->x);
    for (int turn = 0, previous = number(k, 0); turn < DRAWS; turn++) {
        const Draw *draw = &model->draws[turn];
        int own = apply(k, "addi", apply(k, "muli", BLOCK, number(k, DRAWS)), number(k, turn));
        int operand = load(k, X, own);
        operand = draw->adds_previous ? apply(k, "addi", operand, previous) : operand;
        int old = atomic(k, "acq_rel", modes[draw->mode], draw->cell, operand, turn ? previous : 0);
        if (draw->use == COMPARED || draw->use == BRANCHED) {
            bool compares = draw->use == COMPARED;
            open_if(k, compares ? "greater_than" : "less_than", old, number(k, draw->limit));
            store(k, OUT, own, compares ? number(k, 1) : apply(k, "addi", BLOCK, number(k, 5)));
            EMIT(k, "}\n");
        } else if (draw->use != IGNORED) {
            store(k, OUT, own,
                  draw->use == STORED   ? old
                  : draw->use == SUMMED ? apply(k, "addi", old, previous)
                                        : apply(k, "addi", apply(k, "muli", old, old), BLOCK));
        }
        previous = old;
    }
    return k;
}

static void assert_decides(Kernel *k, const Model *model, const Result *result) {
    Memory got = k->inputs;
    memcpy(got.at[CELLS], result->cells, sizeof result->cells);
    memcpy(got.at[OUT], result->out, sizeof result->out);
    Verdict verdict = judge(k, &got);
    const int32_t *x = model->x, *out = result->out;
    ck_assert_msg(
        verdict == (allows(model, result) ? ACCEPTED : REJECTED),
        "verdict %d on x = %d %d %d %d %d %d, cells = %d %d, out = %d %d %d %d %d %d of %s",
        verdict, x[0], x[1], x[2], x[3], x[4], x[5], result->cells[0], result->cells[1], out[0],
        out[1], out[2], out[3], out[4], out[5], k->body.data);
}

START_TEST(exactly_the_results_of_some_order_pass) {
    uint64_t seed = (uint64_t)_i, used = 0;
#define BELOW(limit) ((int)(tt_random_at(seed, used++) % (uint64_t)(limit)))
    Model model = {0};
    for (Draw *draw = model.draws; draw < model.draws + DRAWS; draw++) {
        draw->mode = BELOW(MODES);
        draw->cell = BELOW(2);
        draw->use = BELOW(USES);
        draw->limit = BELOW(4);
        draw->adds_previous = BELOW(4) == 0;
    }
    for (int i = 0, kind = BELOW(3); i < SMALL; i++)
        model.x[i] = kind == 0 ? 1 : BELOW(5) - (kind - 1) * 2;
    enumerate(&model, (State){0}, 0);
    Kernel *k = kernel_of(&model);
    for (size_t i = 0; i < model.count; i++) {
        // Each legal result, one with a value from another, and one with a value nudged.
        Result result = model.results[i];
        const Result *other = &model.results[BELOW(model.count)];
        assert_decides(k, &model, &result);
        for (int turn = BELOW(DRAWS); turn < SMALL; turn += DRAWS)
            result.out[turn] = other->out[turn];
        assert_decides(k, &model, &result);
        result = model.results[i];
        int place = BELOW(SMALL + 2);
        *(place < SMALL ? &result.out[place] : &result.cells[place - SMALL]) += BELOW(2) * 2 - 1;
        assert_decides(k, &model, &result);
    }
    free_kernel(k);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("atomics");
    TCase *idioms = tcase_create("idioms"), *orders = tcase_create("orders");
    tcase_add_loop_test(idioms, ranges_are_chained, 0, 2);
    tcase_add_test(idioms, records_stay_whole);
    tcase_add_test(idioms, one_block_comes_last);
    tcase_add_test(idioms, a_log_under_a_lock_has_each_block_once);
    tcase_add_loop_test(idioms, a_plain_counter_is_a_race, 0, 2);
    tcase_add_loop_test(idioms, orders_must_not_form_a_cycle, 0, 2);
    tcase_add_loop_test(orders, exactly_the_results_of_some_order_pass, 0, 60);
    suite_add_tcase(suite, idioms);
    suite_add_tcase(suite, orders);
    return suite;
}
