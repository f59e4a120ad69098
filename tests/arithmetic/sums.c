// reduce, scan and the matrix products, against MPFR in the orders that docs/semantics.md gives.
#include <inttypes.h>
#include <stdlib.h>

#include "tests/arithmetic/kernel.h"
#include "tests/arithmetic/samples.h"

// Numbers near 1, whose sums show their order. The rare wild one brings overflow and NaN.
static TtBuffer sampled(uint64_t *seed, TtElement element, size_t count) {
    TtBuffer array = array_new(element, count);
    for (size_t i = 0; i < count; i++) {
        bool is_wild = tt_is_integer(element) || sample_below(seed, count / 2 + 8) == 0;
        int highest = element == TT_F4E2M1FN ? 2 : 1;
        array_set(&array, i,
                  is_wild ? sample(seed, element) : sample_scaled(seed, element, -3, highest));
    }
    return array;
}

// Frees both.
static void check_kernel(Kernel *kernel, TtBuffer *want) {
    TtBuffer *got = &kernel->arrays[kernel->operand_count];
    *got = array_new(want->element, want->count);
    for (TtRunOptions options = {0}; next_path(&options.path);) {
        TtRunResult result = kernel_run(kernel, &options);
        ck_assert_uint_eq(result.finding_count, 0);
        tt_run_result_free(&result);
        for (size_t i = 0; i < want->count; i++)
            if (array_get(got, i) != array_get(want, i))
                ck_abort_msg("%s\non the %s path, element %zu is %#" PRIx64 ", not %#" PRIx64,
                             kernel->body, path_name(options.path), i, array_get(got, i),
                             array_get(want, i));
    }
    kernel_free(kernel);
    free(want->data);
}

// ---- reduce and scan, along the middle of three axes ----

typedef struct {
    size_t outer, length, inner;
} Axes;

enum { LONGEST = 1024 };

static const Axes axes[] = {{1, 1, 1},   {1, 2, 1},   {1, LONGEST, 1}, {8, 4, 1},  {4, 128, 1},
                            {64, 16, 1}, {1, 32, 64}, {2, 8, 2},       {4, 16, 8}, {2, 1, 4}};
static const TtElement basic_floats[] = {TT_F16, TT_BF16, TT_F32, TT_F64};
// subf is no legal body, but it shows which operand is which.
static const char *const bodies[] = {"addf", "mulf", "maxf", "minf", "subf"};

typedef enum { REDUCE, SCAN, REVERSE_SCAN } Combining;

static void combine_line(Combining how, Function body, TtElement element, uint64_t *line,
                         size_t length) {
    for (size_t left = length; how == REDUCE && left > 1; left /= 2)
        for (size_t i = 0; i < left / 2; i++)
            line[i] = correctly_rounded(element, body, element,
                                        (uint64_t[3]){line[2 * i], line[2 * i + 1]}, 0);
    for (size_t i = 1; how != REDUCE && i < length; i++)
        line[i] = correctly_rounded(element, body, element, (uint64_t[3]){line[i - 1], line[i]}, 0);
}

static void check_combining(Combining how, const char *body, TtElement element, Axes shape,
                            uint64_t *seed) {
    size_t lines = shape.outer * shape.inner, kept = how == REDUCE ? 1 : shape.length;
    Kernel kernel = {.blocks = 1, .operand_count = 1};
    kernel.arrays[0] = sampled(seed, element, lines * shape.length);
    const char *name = format_of(element)->name;
    char whole[64], reduced[64];
    snprintf(whole, sizeof whole, "tile<%zux%zux%zux%s>", shape.outer, shape.length, shape.inner,
             name);
    snprintf(reduced, sizeof reduced, "tile<%zux%zux%s>", shape.outer, shape.inner, name);
    const char *combined = how == REDUCE ? reduced : whole;
    SET_BODY(&kernel,
             "%%x = reshape %%a : tile<%zux%s> -> %s\n"
             "%%y = %s identities=[0.0 : %s] : %s -> %s (%%u: tile<%s>, %%v: tile<%s>) {\n"
             "%%w = %s %%u, %%v : tile<%s>\nyield %%w : tile<%s>\n}\n"
             "%%r = reshape %%y : %s -> tile<$x%s>",
             lines * shape.length, name, whole,
             (const char *[]){"reduce %x dim=1", "scan %x dim=1 reverse=false",
                              "scan %x dim=1 reverse=true"}[how],
             name, whole, combined, name, name, body, name, name, combined, name);

    TtBuffer want = array_new(element, lines * kept);
    for (size_t n = 0; n < lines; n++) {
        size_t outer = n / shape.inner, inner = n % shape.inner;
        size_t flip = how == REVERSE_SCAN ? shape.length - 1 : 0;
        uint64_t line[LONGEST];
        for (size_t i = 0; i < shape.length; i++)
            line[i ^ flip] =
                array_get(&kernel.arrays[0], (outer * shape.length + i) * shape.inner + inner);
        combine_line(how, function_of(body), element, line, shape.length);
        for (size_t i = 0; i < kept; i++)
            array_set(&want, (outer * kept + i) * shape.inner + inner, line[i ^ flip]);
    }
    check_kernel(&kernel, &want);
}

START_TEST(reduce_and_scan) {
    uint64_t seed = 1;
    for (size_t e = 0; e < TT_COUNT(basic_floats); e++)
        for (size_t s = 0; s < TT_COUNT(axes); s++)
            for (Combining how = REDUCE; how <= REVERSE_SCAN; how++)
                check_combining(how, bodies[_i], basic_floats[e], axes[s], &seed);
}
END_TEST

// ---- Matrix products ----

typedef struct {
    const char *op, *clause;
    TtElement factor, sum, scale;
    size_t block; // of k that one scale covers, or 0
    bool lhs_signed, rhs_signed;
} Product;

static const Product products[] = {
    {"mmaf", "", TT_F64, .sum = TT_F64},
    {"mmaf", "", TT_F32, .sum = TT_F32},
    {"mmaf", "", TT_TF32, .sum = TT_F32},
    {"mmaf", "", TT_BF16, .sum = TT_F32},
    {"mmaf", "", TT_F16, .sum = TT_F32},
    {"mmaf", "", TT_F16, .sum = TT_F16},
    {"mmaf", "fast_acc", TT_F8E4M3FN, .sum = TT_F32},
    {"mmaf", "", TT_F8E4M3FN, .sum = TT_F16},
    {"mmaf", "", TT_F8E5M2, .sum = TT_F32},
    {"mmaf", "", TT_F8E5M2, .sum = TT_F16},
    {"mmaf_scaled", ", %sa, %sb", TT_F8E4M3FN, TT_F32, TT_F8E8M0FNU, .block = 32},
    {"mmaf_scaled", ", %sa, %sb", TT_F8E5M2, TT_F32, TT_F8E8M0FNU, .block = 32},
    {"mmaf_scaled", ", %sa, %sb", TT_F4E2M1FN, TT_F32, TT_F8E8M0FNU, .block = 32},
    {"mmaf_scaled", ", %sa, %sb", TT_F4E2M1FN, TT_F32, TT_F8E4M3FN, .block = 16},
    {"mmaf_scaled", ", %sa, %sb", TT_F4E2M1FN, TT_F32, TT_F8E5M3FNU, .block = 16},
    {"mmai", "signed signed", TT_I8, TT_I32, .lhs_signed = true, .rhs_signed = true},
    {"mmai", "signed unsigned", TT_I8, TT_I32, .lhs_signed = true},
    {"mmai", "unsigned signed", TT_I8, TT_I32, .rhs_signed = true},
    {"mmai", "unsigned unsigned", TT_I8, .sum = TT_I32},
};

typedef struct {
    size_t batch, m, n, k;
} Sizes;

static const Sizes sizes[] = {{1, 1, 1, 2},    {1, 2, 4, 1},   {2, 4, 2, 32},   {1, 8, 8, 8},
                              {1, 1, 128, 4},  {2, 16, 16, 4}, {1, 32, 32, 32}, {1, 8, 64, 64},
                              {1, 16, 256, 2}, {1, 64, 1, 64}, {1, 2, 16, 512}};

// An element of lhs (side 0) or rhs (side 1), times its scale, in the format `working`.
static uint64_t factor(const Kernel *kernel, const Product *product, TtElement working, int side,
                       size_t index, size_t scale_index) {
    uint64_t bits = convert(working, product->factor, array_get(&kernel->arrays[side], index), 0);
    if (!product->block)
        return bits;
    uint64_t scale =
        convert(working, product->scale, array_get(&kernel->arrays[3 + side], scale_index), 0);
    return correctly_rounded(working, function_of("mulf"), working, (uint64_t[3]){bits, scale}, 0);
}

static uint64_t dot(const Kernel *kernel, const Product *product, Sizes size, size_t index) {
    size_t row = index / size.n, column = index % size.n, first = row / size.m * size.k;
    size_t block = product->block ? product->block : 1;
    uint64_t start = array_get(&kernel->arrays[2], index);
    if (product->sum == TT_I32) {
        int64_t sum = as_signed(TT_I32, start);
        for (size_t k = 0; k < size.k; k++) {
            uint64_t a = array_get(&kernel->arrays[0], row * size.k + k);
            uint64_t b = array_get(&kernel->arrays[1], (first + k) * size.n + column);
            sum += (product->lhs_signed ? as_signed(TT_I8, a) : (int64_t)a) *
                   (product->rhs_signed ? as_signed(TT_I8, b) : (int64_t)b);
        }
        return (uint32_t)(sum > INT32_MAX ? INT32_MAX : sum < INT32_MIN ? INT32_MIN : sum);
    }
    TtElement working = product->sum == TT_F64 ? TT_F64 : TT_F32;
    Function fused = function_of("fma");
    uint64_t terms[3] = {0, 0, convert(working, product->sum, start, 0)};
    for (size_t k = 0; k < size.k; k++) {
        terms[0] =
            factor(kernel, product, working, 0, row * size.k + k, (row * size.k + k) / block);
        terms[1] = factor(kernel, product, working, 1, (first + k) * size.n + column,
                          (first + k) / block * size.n + column);
        terms[2] = correctly_rounded(working, fused, working, terms, 0);
    }
    return convert(product->sum, working, terms[2], 0);
}

static void check_product(const Product *product, Sizes size, uint64_t *seed) {
    static const char *const names[] = {"ma", "mb", "mc", "sa", "sb"};
    size_t scales = product->block ? size.k / product->block : 0;
    const struct {
        TtElement element;
        size_t rows, columns;
    } matrices[] = {{product->factor, size.m, size.k},
                    {product->factor, size.k, size.n},
                    {product->sum, size.m, size.n},
                    {product->scale, size.m, scales},
                    {product->scale, scales, size.n}};
    Kernel kernel = {.blocks = 1, .operand_count = product->block ? 5 : 3};
    TtText reshapes = {0}, signature = {0};
    char types[MOST_OPERANDS][64];
    for (size_t i = 0; i < kernel.operand_count; i++) {
        TtElement element = matrices[i].element;
        size_t count = size.batch * matrices[i].rows * matrices[i].columns;
        kernel.arrays[i] = sampled(seed, element, count);
        // A negative scale has no defined result.
        for (size_t j = 0; i >= 3 && j < count; j++)
            array_set(&kernel.arrays[i], j, array_get(&kernel.arrays[i], j) & ~sign_bit(element));
        snprintf(types[i], sizeof types[i], "tile<%zux%zux%zux%s>", size.batch, matrices[i].rows,
                 matrices[i].columns, format_of(element)->name);
        tt_text_printf(&reshapes, "%%%s = reshape %%%c : tile<%zux%s> -> %s\n", names[i],
                       "abcde"[i], count, format_of(element) -> name, types[i]);
        tt_text_printf(&signature, "%s%s", i ? ", " : "", types[i]);
    }
    SET_BODY(&kernel, "%s%%y = %s %%ma, %%mb, %%mc %s : %s\n%%r = reshape %%y : %s -> tile<$x%s>",
             tt_text_string(&reshapes), product->op, product->clause, tt_text_string(&signature),
             types[2], format_of(product->sum)->name);
    tt_text_free(&reshapes);
    tt_text_free(&signature);

    TtBuffer want = array_new(product->sum, kernel.arrays[2].count);
    for (size_t i = 0; i < want.count; i++)
        array_set(&want, i, dot(&kernel, product, size, i));
    check_kernel(&kernel, &want);
}

START_TEST(matrix_products) {
    uint64_t seed = 1;
    for (size_t s = 0; s < TT_COUNT(sizes); s++)
        if (sizes[s].k >= products[_i].block)
            check_product(&products[_i], sizes[s], &seed);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("sums");
    TCase *tests = tcase_create("sums");
    tcase_add_loop_test(tests, reduce_and_scan, 0, TT_COUNT(bodies));
    tcase_add_loop_test(tests, matrix_products, 0, TT_COUNT(products));
    suite_add_tcase(suite, tests);
    return suite;
}
