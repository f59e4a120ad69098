#include "harness/selftest/sheet.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "harness/case/bind/pattern.h"
#include "ir/base/random.h"
#include "ir/load.h"

enum { TILE = 256, EDGES = 32 };

static const char prologue[] =
    "(%pa: tile<ptr<$E>>, %pb: tile<ptr<$E>>, %pc: tile<ptr<$E>>, %pout: tile<ptr<$E>>) {\n"
    "%block, %block_y, %block_z = get_tile_block_id : tile<i32>\n"
    "%always = constant <i1: 1> : tile<i1>\n"
    "%lane = iota : $I\n"
    "%tile_size = constant <i32: 256> : tile<i32>\n"
    "%block_start = muli %block, %tile_size : tile<i32>\n";

// For each parameter %p$V, the block's own pointers.
static const char pointers[] =
    "%$V_start = offset %p$V, %block_start : tile<ptr<$E>>, tile<i32> -> tile<ptr<$E>>\n"
    "%$V_one = reshape %$V_start : tile<ptr<$E>> -> tile<1xptr<$E>>\n"
    "%$V_all = broadcast %$V_one : tile<1xptr<$E>> -> $P\n"
    "%$V_lanes = offset %$V_all, %lane : $P, $I -> $P\n";

static const char *const buffer_names[] = {"a", "b", "c", "out"};

// A region of its own keeps a check's names to itself.
static void write_check(TtText *out, TtElement element, const TtCheck *check, size_t row) {
    tt_text_printf(out, "if %%always { // %s\n%%row_start = constant <i32: %zu> : tile<256xi32>\n",
                   check->name, row * TT_SHEET_VALUES);
    const char *words[] = {check->text, strstr(check->text, "%after") ? " token=%after" : ""};
    tt_check_expand(out,
                    "%to = offset %out_lanes, %row_start : $P, $I -> $P\n$V\n"
                    "%stored = store_ptr_tko weak %to, %r$W : $P, $T -> token\n}\n",
                    element, words);
}

static void write_module(TtText *out, const TtGroup *group, const TtCheck *checks, size_t count) {
    tt_text_puts(out, "cuda_tile.module @self_test {\n"
                      "global @table <i32: [2, 3, 5, 7]> : tile<4xi32>\n");
    tt_text_printf(out, "entry @check_%s", group->name);
    for (const char *c = count == 1 ? checks->name : ""; *c; c++)
        tt_text_printf(out, "%s%c", c == checks->name ? "_" : "",
                       isalnum((unsigned char)*c) ? *c : '_');
    tt_check_expand(out, prologue, group->element, NULL);
    for (size_t i = 0; i <= TT_SHEET_INPUTS; i++) {
        const char *words[] = {buffer_names[i], ""};
        tt_check_expand(out, pointers, group->element, words);
        if (i < TT_SHEET_INPUTS)
            tt_check_expand(out, "%$V, %$V_read = load_ptr_tko weak %$V_lanes : $P -> $T, token\n",
                            group->element, words);
    }
    for (size_t i = 0; i < count; i++)
        write_check(out, group->element, &checks[i], i);
    tt_text_puts(out, "return\n}\n}\n");
}

static uint64_t float_edge(TtElement element, size_t index) {
    static const double ordinary[] = {0, 0.5, 1, 1.5, 2, 2.5, 3, 0.1, 100, INFINITY, NAN};
    const TtFormat *format = tt_format(element);
    uint64_t least_normal = UINT64_C(1) << format->fraction_bits;
    uint64_t extremes[] = {1, least_normal - 1, least_normal, format->largest,
                           tt_float_bits(element, 1, TT_ROUND_NEAREST_EVEN) + 1};
    _Static_assert(2 * (TT_COUNT(ordinary) + TT_COUNT(extremes)) == EDGES, "half have a sign");
    size_t which = index / 2;
    uint64_t magnitude =
        which < TT_COUNT(extremes)
            ? extremes[which]
            : tt_float_bits(element, ordinary[which - TT_COUNT(extremes)], TT_ROUND_NEAREST_EVEN);
    return magnitude | (uint64_t)(index % 2) << (format->bits - 1);
}

static uint64_t integer_edge(TtElement element, size_t index) {
    uint64_t bits = tt_format(element)->bits, largest = (UINT64_C(1) << (bits - 1)) - 1;
    uint64_t edges[EDGES / 2] = {0,   1,   2,   3,        7,    8,           100,     127,
                                 128, 255, 256, bits - 1, bits, largest - 1, largest, largest / 2};
    return tt_integer_wrap(element, index % 2 ? ~edges[index / 2] : edges[index / 2]);
}

// First every pair of edge values, then random bits, and for floats some of everyday size.
static uint64_t input_value(const TtGroup *group, size_t input, size_t index) {
    TtElement element = group->element;
    uint64_t random = tt_random_at(input, index);
    if (group->small_integers)
        return tt_float_bits(element, (double)(random % 7) - 3, TT_ROUND_NEAREST_EVEN);
    if (index < EDGES * EDGES) {
        size_t edges[TT_SHEET_INPUTS] = {index / EDGES, index % EDGES, random % EDGES};
        return (tt_is_float(element) ? float_edge : integer_edge)(element, edges[input]);
    }
    uint64_t bits = random >> (64 - tt_format(element)->bits);
    if (!tt_is_float(element) || (index % 4 == 0 && !tt_float_is_nan(element, bits)))
        return bits;
    return tt_float_bits(element, ldexp((double)(random >> 11), -49) - 8, TT_ROUND_NEAREST_EVEN);
}

static bool fill_buffer(TtSheet *sheet, const TtGroup *group, size_t index, size_t rows) {
    TtBuffer *buffer = &sheet->buffers[index];
    size_t count = rows * TT_SHEET_VALUES, bytes = count * tt_format(group->element)->bytes;
    *buffer = (TtBuffer){.name = buffer_names[index],
                         .argument = (int)index,
                         .element = group->element,
                         .rank = 1,
                         .shape = {(int64_t)count},
                         .count = count,
                         .data = malloc(bytes),
                         .bytes = bytes};
    if (!buffer->data)
        return false;
    memset(buffer->data, TT_EMPTY_BYTE, bytes);
    for (size_t i = 0; index < TT_SHEET_INPUTS && i < count; i++)
        tt_buffer_set(buffer, i, input_value(group, index, i));
    sheet->arguments[index] = tt_buffer_address(&sheet->launch, index);
    return true;
}

bool tt_sheet_create(TtSheet *sheet, const TtGroup *group, const TtCheck *checks, size_t count,
                     TtError *error) {
    *sheet = (TtSheet){0};
    TtText text = {0};
    write_module(&text, group, checks, count);
    if (text.failed)
        tt_fail_memory(error);
    else
        sheet->module = tt_module_load("self-test", text.data, text.length, error);
    tt_text_free(&text);
    if (!sheet->module) {
        if (error->status == TT_BAD_INPUT)
            error->status = TT_INTERNAL;
        return false;
    }
    sheet->launch = (TtLaunch){.module = sheet->module,
                               .entry = sheet->module->entries,
                               .grid = {TT_SHEET_VALUES / TILE, 1, 1},
                               .arguments = sheet->arguments,
                               .buffers = sheet->buffers,
                               .buffer_count = TT_COUNT(sheet->buffers)};
    for (size_t i = 0; i <= TT_SHEET_INPUTS; i++)
        if (!fill_buffer(sheet, group, i, i < TT_SHEET_INPUTS ? 1 : count))
            return tt_fail_memory(error);
    for (size_t i = 0; i < TT_ANSWER_COUNT; i++)
        if (!tt_launch_copy(&sheet->answers[i], &sheet->launch, error))
            return false;
    return true;
}

bool tt_sheet_answer(TtSheet *sheet, const atomic_bool *interrupted, TtError *error) {
    const unsigned like_f32 = 1U << TT_F32 | 1U << TT_TF32 | 1U << TT_BF16;
    const TtVariation variations[TT_ANSWER_COUNT] = {
        [TT_ANSWER_FLUSHED_F32] = {.flushed_formats = like_f32},
        [TT_ANSWER_FLUSHED_ALL] = {.flushed_formats = like_f32 | 1U << TT_F16 | 1U << TT_F64},
        [TT_ANSWER_CONTRACTED] = {.contract = true},
        [TT_ANSWER_TRUNCATED] = {.truncate = true},
    };
    bool ok = true;
    for (size_t i = 0; ok && i < TT_ANSWER_COUNT; i++) {
        TtRunOptions options = {.interrupted = interrupted, .variation = variations[i]};
        TtRunResult result = {0};
        ok = tt_interpret(&sheet->answers[i], &options, &result, error);
        if (ok && result.finding_count)
            ok = TT_BUG(error, result.findings[0].message) ||
                 tt_error_at_op(error, sheet->module, result.findings[0].op);
        if (ok && i == TT_ANSWER_EXACT)
            tt_text_puts(&sheet->printed, tt_text_string(&result.prints.text));
        tt_run_result_free(&result);
    }
    return ok;
}

void tt_sheet_free(TtSheet *sheet) {
    for (size_t i = 0; i < TT_ANSWER_COUNT; i++)
        tt_launch_free_copy(&sheet->answers[i]);
    for (size_t i = 0; i <= TT_SHEET_INPUTS; i++)
        free(sheet->buffers[i].data);
    tt_text_free(&sheet->printed);
    tt_module_free(sheet->module);
}
