#include "tests/arithmetic/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "ir/load.h"

static size_t element_bytes(TtElement element) {
    return (size_t)(format_of(element)->width + 7) / 8;
}

TtBuffer array_new(TtElement element, size_t count) {
    size_t bytes = format_of(element)->width == 4 ? count / 2 : count * element_bytes(element);
    TtBuffer array = {.name = "array", .element = element, .count = count, .bytes = bytes};
    array.data = calloc(bytes, 1);
    ck_assert_ptr_nonnull(array.data);
    return array;
}

uint64_t array_get(const TtBuffer *array, size_t index) {
    if (format_of(array->element)->width == 4)
        return array->data[index / 2] >> index % 2 * 4 & 15;
    uint64_t bits = 0;
    size_t bytes = element_bytes(array->element);
    for (size_t i = 0; i < bytes; i++)
        bits |= (uint64_t)array->data[index * bytes + i] << 8 * i;
    return bits;
}

void array_set(TtBuffer *array, size_t index, uint64_t bits) {
    if (format_of(array->element)->width == 4) {
        array->data[index / 2] ^= (uint8_t)((array_get(array, index) ^ bits) << index % 2 * 4);
        return;
    }
    size_t bytes = element_bytes(array->element);
    for (size_t i = 0; i < bytes; i++)
        array->data[index * bytes + i] = (uint8_t)(bits >> 8 * i);
}

static void write_access(TtText *text, const Kernel *kernel, size_t i) {
    const TtBuffer *array = &kernel->arrays[i];
    const char *element = format_of(array->element)->name;
    size_t lanes = array->count / kernel->blocks;
    char tensor[64], view[128];
    snprintf(tensor, sizeof tensor, "tensor_view<%zux%s, strides=[1]>", array->count, element);
    snprintf(view, sizeof view, "partition_view<tile=(%zu), %s>", lanes, tensor);
    tt_text_printf(text, "%%t%zu = make_tensor_view %%p%zu, shape=[%zu], strides=[1] : %s\n", i, i,
                   array->count, tensor);
    tt_text_printf(text, "%%v%zu = make_partition_view %%t%zu : %s\n", i, i, view);
    if (i < kernel->operand_count)
        tt_text_printf(text,
                       "%%%c, %%done%zu = load_view_tko weak %%v%zu[%%bx] : %s, tile<i32> -> "
                       "tile<%zux%s>, token\n",
                       "abcde"[i], i, i, view, lanes, element);
    else
        tt_text_printf(text,
                       "%%done = store_view_tko weak %%r, %%v%zu[%%bx] : tile<%zux%s>, %s, "
                       "tile<i32> -> token\n",
                       i, lanes, element, view);
}

static TtModule *load(const Kernel *kernel, TtError *error) {
    size_t last = kernel->operand_count;
    TtText text = {0};
    tt_text_puts(&text, "cuda_tile.module @m { entry @k(");
    for (size_t i = 0; i <= last; i++)
        tt_text_printf(&text, "%%p%zu: tile<ptr<%s>>%s", i,
                       format_of(kernel->arrays[i].element)->name, i < last ? ", " : ") {\n");
    tt_text_puts(&text, "%bx, %by, %bz = get_tile_block_id : tile<i32>\n");
    for (size_t i = 0; i < last; i++)
        write_access(&text, kernel, i);
    for (const char *at = kernel->body; *at; at++) {
        if (*at == '$')
            tt_text_printf(&text, "%zu", kernel->arrays[last].count / kernel->blocks);
        else
            tt_text_putc(&text, *at);
    }
    tt_text_putc(&text, '\n');
    write_access(&text, kernel, last);
    tt_text_puts(&text, "}}\n");
    ck_assert(!text.failed);
    TtModule *module = tt_module_load("kernel", text.data, text.length, error);
    tt_text_free(&text);
    return module;
}

bool kernel_is_valid(const Kernel *kernel) {
    TtError error;
    TtModule *module = load(kernel, &error);
    bool is_valid = module != NULL;
    tt_module_free(module);
    return is_valid;
}

TtRunResult kernel_run(Kernel *kernel, const TtRunOptions *options) {
    TtError error = {0};
    TtModule *module = load(kernel, &error);
    ck_assert_msg(module, "%s: %s", error.excerpt, error.message);
    uint64_t arguments[MOST_OPERANDS + 1];
    TtLaunch launch = {.module = module,
                       .entry = module->entries,
                       .grid = {(uint32_t)kernel->blocks, 1, 1},
                       .arguments = arguments,
                       .buffers = kernel->arrays,
                       .buffer_count = kernel->operand_count + 1};
    for (size_t i = 0; i < launch.buffer_count; i++)
        arguments[i] = tt_buffer_address(&launch, i);
    // What an earlier run left must not pass for this one's result.
    TtBuffer *out = &kernel->arrays[kernel->operand_count];
    memset(out->data, 0xA5, out->bytes);
    TtRunResult result;
    ck_assert_msg(tt_interpret(&launch, options, &result, &error), "%s", error.message);
    tt_module_free(module);
    return result;
}

void kernel_free(Kernel *kernel) {
    for (size_t i = 0; i <= kernel->operand_count; i++)
        free(kernel->arrays[i].data);
}

bool next_path(TtVectorPath *path) {
    while (*path < TT_PATH_NEON)
        if (tt_vector_path_available(++*path))
            return true;
    return false;
}

const char *path_name(TtVectorPath path) {
    return (const char *[]){"fastest", "scalar", "avx2", "avx512", "neon"}[path];
}
