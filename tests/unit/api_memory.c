// What the public API can say about a launch's memory: marks, arrays, and buffers without data.
#include <stdlib.h>
#include <string.h>

#include "harness/tiletest.h"
#include "tests/unit/suite.h"

// Block i copies x[i] to out[i].
static const char kernel[] =
    "cuda_tile.module @kernels {\n"
    "  entry @copy(%x: tile<ptr<i32>>, %out: tile<ptr<i32>>) {\n"
    "    %i, %j, %k = get_tile_block_id : tile<i32>\n"
    "    %from = offset %x, %i : tile<ptr<i32>>, tile<i32> -> tile<ptr<i32>>\n"
    "    %a, %t = load_ptr_tko weak %from : tile<ptr<i32>> -> tile<i32>, token\n"
    "    %to = offset %out, %i : tile<ptr<i32>>, tile<i32> -> tile<ptr<i32>>\n"
    "    %u = store_ptr_tko weak %to, %a : tile<ptr<i32>>, tile<i32> -> token\n"
    "    return\n"
    "  }\n"
    "}\n";

enum { COUNT = 16, OUT = 8 }; // `out` is the second half of `memory`

static TiletestModule *module;
static int32_t memory[COUNT];
static uint8_t marks[sizeof memory];

static void set_up(void) {
    unsetenv("TILETEST_OPTIONS");
    module = tiletest_module_load("kernel.mlir", kernel, strlen(kernel), NULL);
    ck_assert(module);
    memset(marks, 0, sizeof marks);
}

static void tear_down(void) {
    tiletest_module_free(module);
}

static TiletestLaunch *copy(uint32_t blocks) {
    TiletestLaunch *launch = tiletest_launch_new(module, NULL, blocks, 1, 1, NULL);
    tiletest_launch_add_buffer(launch, "memory", "i32", 1, (int64_t[]){COUNT}, memory);
    tiletest_launch_set_pointer(launch, 0, 0, 0);
    tiletest_launch_set_pointer(launch, 1, 0, OUT * sizeof *memory);
    return launch;
}

// Frees the launch. The option may be NULL.
static void expect(TiletestLaunch *launch, const char *option, TiletestStatus status,
                   const char *words) {
    TiletestSession *session = tiletest_session_new(&option, option != NULL, NULL);
    TiletestReport *report = tiletest_launch_run(launch, session);
    const char *text = tiletest_report_text(
        report, status == TILETEST_BAD_INPUT ? TILETEST_ERROR : TILETEST_OUTPUT, NULL);
    ck_assert_msg(tiletest_report_status(report) == status && strstr(text, words), "%s", text);
    tiletest_report_free(report);
    tiletest_session_free(session);
    tiletest_launch_free(launch);
}

START_TEST(marks_what_it_writes) {
    TiletestLaunch *launch = copy(3);
    memset(marks, 1, OUT * sizeof *memory);
    tiletest_launch_set_written(launch, 0, marks);
    expect(launch, (const char *[]){NULL, "--strict", "--jobs=2"}[_i], TILETEST_PASSED, "");
    for (size_t byte = 0; byte < sizeof marks; byte++)
        ck_assert_int_eq(marks[byte] != 0, byte < (OUT + 3) * sizeof *memory);
}
END_TEST

START_TEST(finds_one_unwritten_byte) {
    TiletestLaunch *launch = copy(4);
    memset(marks, 1, sizeof marks);
    marks[2 * sizeof *memory + 3] = 0;
    tiletest_launch_set_written(launch, 0, marks);
    expect(launch, "--strict", TILETEST_FAILED, "uninitialised: element 2 of `memory` is read");
}
END_TEST

START_TEST(takes_marks_back) {
    TiletestLaunch *launch = copy(4);
    tiletest_launch_set_written(launch, 0, marks);
    tiletest_launch_set_written(launch, 0, NULL);
    expect(launch, "--strict", TILETEST_PASSED, "");
    ck_assert_int_eq(marks[OUT * sizeof *memory], 0);
}
END_TEST

// `k` has rows of 2 that lie 4 apart.
static TiletestLaunch *copy_into_view(uint32_t blocks, int confined) {
    TiletestLaunch *launch = copy(blocks);
    tiletest_launch_set_array(launch, 0, "q", 0, 2, (int64_t[]){2, 4}, (int64_t[]){4, 1}, confined);
    tiletest_launch_set_array(launch, 1, "k", 1, 2, (int64_t[]){2, 2}, (int64_t[]){4, 1}, confined);
    return launch;
}

START_TEST(keeps_a_store_to_its_array) {
    expect(copy_into_view(2, 1), NULL, TILETEST_PASSED, "");
    expect(copy_into_view(3, 1), NULL, TILETEST_FAILED, "`k[0, 2]` is out of bounds for `k`");
    expect(copy_into_view(3, 0), NULL, TILETEST_PASSED, "");
}
END_TEST

START_TEST(names_the_array_that_was_accessed) {
    expect(copy_into_view(9, 0), NULL, TILETEST_FAILED, "offset 8 is out of bounds for `k`");
    TiletestLaunch *launch = copy_into_view(8, 0);
    memset(marks, 1, 6 * sizeof *memory);
    tiletest_launch_set_written(launch, 0, marks);
    expect(launch, "--strict", TILETEST_FAILED, "`q[1, 2]` is read before");
}
END_TEST

START_TEST(refuses_a_wrong_array) {
    static const int64_t strides[] = {-1, INT64_MAX};
    TiletestLaunch *launch = copy(1);
    tiletest_launch_set_array(launch, 0, "q", 0, 1, (int64_t[]){4}, &strides[_i], 1);
    expect(launch, NULL, TILETEST_BAD_INPUT, "array `q` needs");
}
END_TEST

static TiletestLaunch *copy_without_data(uint32_t blocks) {
    TiletestLaunch *launch = tiletest_launch_new(module, NULL, blocks, 1, 1, NULL);
    tiletest_launch_add_dataless_buffer(launch, "x", "i32", 1, (int64_t[]){INT64_C(1) << 36});
    tiletest_launch_add_buffer(launch, "out", "i32", 1, (int64_t[]){COUNT}, memory);
    tiletest_launch_set_written(launch, 1, marks);
    tiletest_launch_set_pointer(launch, 0, 0, 0);
    tiletest_launch_set_pointer(launch, 1, 1, 0);
    return launch;
}

START_TEST(checks_addresses_without_data) {
    memset(marks, 1, sizeof marks);
    expect(copy_without_data(2), "--addresses-only", TILETEST_PASSED, "");
    for (size_t byte = 0; byte < sizeof marks; byte++)
        ck_assert_int_eq(marks[byte] == 0, byte < 2 * sizeof *memory);
    expect(copy_without_data(COUNT + 1), "--addresses-only", TILETEST_FAILED, "out-of-bounds");
    expect(copy_without_data(2), NULL, TILETEST_BAD_INPUT, "`x` has no memory");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("api_memory");
    TCase *tests = tcase_create("api_memory");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, marks_what_it_writes, 0, 3);
    tcase_add_test(tests, finds_one_unwritten_byte);
    tcase_add_test(tests, takes_marks_back);
    tcase_add_test(tests, keeps_a_store_to_its_array);
    tcase_add_test(tests, names_the_array_that_was_accessed);
    tcase_add_loop_test(tests, refuses_a_wrong_array, 0, 2);
    tcase_add_test(tests, checks_addresses_without_data);
    suite_add_tcase(suite, tests);
    return suite;
}
