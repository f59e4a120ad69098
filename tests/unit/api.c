// The public API, through the shared library alone.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/tiletest.h"
#include "tests/unit/suite.h"

static const char kernels[] =
    "cuda_tile.module @kernels {\n"
    "  entry @scale(%x: tile<ptr<f32>>, %out: tile<ptr<f32>>, %by: tile<f32>) {\n"
    "    %i, %j, %k = get_tile_block_id : tile<i32>\n"
    "    %from = offset %x, %i : tile<ptr<f32>>, tile<i32> -> tile<ptr<f32>>\n"
    "    %a, %t = load_ptr_tko weak %from : tile<ptr<f32>> -> tile<f32>, token\n"
    "    %b = mulf %a, %by : tile<f32>\n"
    "    %to = offset %out, %i : tile<ptr<f32>>, tile<i32> -> tile<ptr<f32>>\n"
    "    %u = store_ptr_tko weak %to, %b token=%t : tile<ptr<f32>>, tile<f32> -> token\n"
    "    return\n"
    "  }\n"
    // Prints what table[0] points at, and moves that pointer on.
    "  entry @advance(%table: tile<ptr<i64>>) {\n"
    "    %word, %t = load_ptr_tko weak %table : tile<ptr<i64>> -> tile<i64>, token\n"
    "    %p = int_to_ptr %word : tile<i64> -> tile<ptr<i32>>\n"
    "    %item, %u = load_ptr_tko weak %p : tile<ptr<i32>> -> tile<i32>, token\n"
    "    %v = print_tko \"item %d\\n\", %item : tile<i32> -> token\n"
    "    %four = constant <i64: 4> : tile<i64>\n"
    "    %next = addi %word, %four : tile<i64>\n"
    "    %w = store_ptr_tko weak %table, %next token=%t : tile<ptr<i64>>, tile<i64> -> token\n"
    "    return\n"
    "  }\n"
    "}\n";

#define BITS_OF_3 0x40400000 // as an f32

static TiletestModule *module;
static TiletestSession *session;
static float x[4], out[4];
static const float tripled[4] = {3, 6, 9, 12};

static void set_up(void) {
    unsetenv("TILETEST_OPTIONS");
    module = tiletest_module_load("kernels.mlir", kernels, strlen(kernels), NULL);
    session = tiletest_session_new(NULL, 0, NULL);
    ck_assert(module && session);
    for (int i = 0; i < 4; i++) {
        x[i] = (float)(i + 1);
        out[i] = 0;
    }
}

static void tear_down(void) {
    tiletest_session_free(session);
    tiletest_module_free(module);
}

static size_t add_four(TiletestLaunch *launch, const char *name, const char *type, void *data) {
    return tiletest_launch_add_buffer(launch, name, type, 1, (int64_t[]){4}, data);
}

static TiletestLaunch *scale(uint32_t blocks, float *into) {
    TiletestLaunch *launch = tiletest_launch_new(module, "scale", blocks, 1, 1, NULL);
    tiletest_launch_set_pointer(launch, 0, add_four(launch, "x", "f32", x), 0);
    tiletest_launch_set_pointer(launch, 1, add_four(launch, "out", "f32", into), 0);
    tiletest_launch_set_scalar(launch, 2, BITS_OF_3);
    return launch;
}

// Frees the report.
static void expect(TiletestReport *report, TiletestStatus status, const char *error) {
    const char *text = tiletest_report_text(report, TILETEST_ERROR, NULL);
    ck_assert_msg(tiletest_report_status(report) == status && strstr(text, error), "%d: %s%s",
                  tiletest_report_status(report),
                  tiletest_report_text(report, TILETEST_OUTPUT, NULL), text);
    tiletest_report_free(report);
}

static void expect_field(const TiletestReport *report, TiletestList list, const char *name,
                         const char *value) {
    ck_assert_pstr_eq(tiletest_report_field(report, list, 0, name), value);
}

static void expect_mistake(TiletestLaunch *launch, const char *error) {
    expect(tiletest_launch_run(launch, session), TILETEST_BAD_INPUT, error);
    ck_assert_mem_eq(out, (float[4]){0}, sizeof out);
    tiletest_launch_free(launch);
}

START_TEST(describes_a_module) {
    ck_assert_str_eq(tiletest_module_entry(module, 1), "advance");
    ck_assert_ptr_null(tiletest_module_entry(module, 2));
    TiletestLaunch *launch = scale(4, out);
    ck_assert_str_eq(tiletest_launch_parameter(launch, 0), "ptr<f32>");
    ck_assert_str_eq(tiletest_launch_parameter(launch, 2), "f32");
    ck_assert_ptr_null(tiletest_launch_parameter(launch, 3));
    tiletest_launch_free(launch);
}
END_TEST

START_TEST(runs_in_place_and_again) {
    TiletestLaunch *launch = scale(4, out);
    expect(tiletest_launch_run(launch, session), TILETEST_PASSED, "");
    ck_assert_mem_eq(out, tripled, sizeof out);
    tiletest_launch_set_pointer(launch, 0, 1, 0);
    expect(tiletest_launch_run(launch, session), TILETEST_PASSED, "");
    ck_assert_mem_eq(out, ((float[]){9, 18, 27, 36}), sizeof out);
    tiletest_launch_free(launch);
}
END_TEST

START_TEST(moves_a_buffer) {
    _Alignas(16) float first[4] = {0}, second[5] = {0};
    TiletestLaunch *launch = scale(4, first);
    tiletest_launch_move_buffer(launch, 1, second);
    expect(tiletest_launch_run(launch, session), TILETEST_PASSED, "");
    ck_assert_mem_eq(second, tripled, sizeof tripled);
    ck_assert_mem_eq(first, (float[4]){0}, sizeof first);
    tiletest_launch_move_buffer(launch, 1, second + 1);
    expect_mistake(launch, "the same address modulo 16");
}
END_TEST

START_TEST(undoes_a_try_that_takes_too_long) {
    TiletestLaunch *launch = scale(4, out);
    TiletestReport *report;
    ck_assert(tiletest_launch_try(launch, session, 1e-12, 0, &report) == TILETEST_NOT_RUN &&
              !report);
    ck_assert_mem_eq(out, (float[4]){0}, sizeof out);
    ck_assert(tiletest_launch_try(launch, session, 1e3, 1, &report) == TILETEST_UNEVENTFUL &&
              !report);
    ck_assert_mem_eq(out, tripled, sizeof out);
    ck_assert(tiletest_launch_try(launch, session, 1e3, 0, &report) == TILETEST_REPORTED);
    expect(report, TILETEST_PASSED, "");
    tiletest_launch_set_pointer(launch, 0, 0, sizeof *x);
    ck_assert(tiletest_launch_try(launch, session, 1e3, 1, &report) == TILETEST_REPORTED);
    expect(report, TILETEST_FAILED, "");
    tiletest_launch_free(launch);
}
END_TEST

START_TEST(tells_an_input_from_an_output) {
    TiletestLaunch *launch = scale(4, out);
    for (size_t buffer = 0; buffer < 3; buffer++)
        ck_assert_int_eq(tiletest_launch_only_reads(launch, buffer), buffer == 0);
    tiletest_launch_set_pointer(launch, 1, 0, 0);
    ck_assert(!tiletest_launch_only_reads(launch, 0));
    tiletest_launch_free(launch);
}
END_TEST

START_TEST(points_twice_into_one_buffer) {
    TiletestLaunch *launch = scale(2, out);
    tiletest_launch_set_pointer(launch, 1, 0, 2 * sizeof *x);
    expect(tiletest_launch_run(launch, session), TILETEST_PASSED, "");
    ck_assert_mem_eq(x, ((float[]){1, 2, 3, 6}), sizeof x);
    tiletest_launch_free(launch);
}
END_TEST

START_TEST(follows_pointers_in_memory) {
    int32_t items[4] = {10, 20, 30, 40};
    uint64_t table[4] = {0, 77};
    TiletestLaunch *launch = tiletest_launch_new(module, "advance", 1, 1, 1, NULL);
    size_t holder = add_four(launch, "table", "i64", table);
    size_t target = add_four(launch, "items", "i32", items);
    tiletest_launch_set_pointer(launch, 0, holder, 0);
    tiletest_launch_link(launch, holder, 8, target, 0);
    tiletest_launch_link(launch, holder, 0, target, 4);
    TiletestReport *report = tiletest_launch_run(launch, session);
    ck_assert_str_eq(tiletest_report_text(report, TILETEST_PRINTS, NULL), "item 20\n");
    expect(report, TILETEST_PASSED, "");
    ck_assert_uint_eq(table[0], (uintptr_t)&items[2]);
    ck_assert_uint_eq(table[1], 77);
    tiletest_launch_free(launch);
}
END_TEST

START_TEST(reports_a_finding) {
    TiletestLaunch *launch = scale(5, out);
    TiletestReport *report = tiletest_launch_run(launch, session);
    tiletest_launch_free(launch);
    tiletest_module_free(module);
    module = NULL;
    ck_assert_uint_eq(tiletest_report_count(report, TILETEST_FINDINGS), 1);
    const char *const fields[][2] = {
        {"kind", "out-of-bounds"}, {"severity", "error"}, {"op", "load_ptr_tko"},
        {"file", "kernels.mlir"},  {"line", "5"},         {"block", "4,0,0"},
        {"buffer", "x"},           {"colour", NULL},
    };
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        expect_field(report, TILETEST_FINDINGS, fields[i][0], fields[i][1]);
    ck_assert_ptr_null(tiletest_report_field(report, TILETEST_FINDINGS, 1, "kind"));
    expect(report, TILETEST_FAILED, "");
}
END_TEST

START_TEST(judges_given_results) {
    TiletestLaunch *launch = scale(4, out);
    TiletestReport *report = tiletest_launch_judge(launch, session, (const void *[]){x, tripled});
    expect_field(report, TILETEST_VERDICTS, "verdict", "identical");
    expect(report, TILETEST_PASSED, "");
    report = tiletest_launch_judge(launch, session, (const void *[]){NULL, (float[]){3, 6, 8, 12}});
    expect_field(report, TILETEST_VERDICTS, "verdict", "diverged");
    expect_field(report, TILETEST_DIVERGENCES, "buffer", "out");
    expect_field(report, TILETEST_DIVERGENCES, "argument", "1");
    const char *const fields[][2] = {
        {"first", "2"}, {"want", "9"},   {"got", "8"},       {"want-bits", "0x41100000"},
        {"line", "8"},  {"type", "f32"}, {"block", "2,0,0"}, {"op", "store_ptr_tko"},
    };
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        expect_field(report, TILETEST_DIVERGENCES, fields[i][0], fields[i][1]);
    ck_assert(strstr(tiletest_report_text(report, TILETEST_JSON, NULL),
                     "\"got\":{\"value\":8.0,\"bits\":\"0x41000000\"}"));
    expect(report, TILETEST_FAILED, "");
    report = tiletest_launch_judge(launch, session, (const void *[]){NULL, NULL});
    expect(report, TILETEST_NOT_COMPARED, "");
    ck_assert_mem_eq(out, (float[4]){0}, sizeof out);
    tiletest_launch_free(launch);
}
END_TEST

START_TEST(diffs_on_an_emulation) {
    TiletestSession *diffing =
        tiletest_session_new((const char *[]){"--backend", "cuda-emu", "--no-cache"}, 3, NULL);
    TiletestLaunch *launch = scale(4, out);
    tiletest_launch_set_pointer(launch, 1, 0, 0); // so a back end given the outputs would diverge
    TiletestReport *report = tiletest_launch_run(launch, diffing);
    expect_field(report, TILETEST_VERDICTS, "verdict", "identical");
    expect_field(report, TILETEST_VERDICTS, "executor", "emulation");
    expect(report, TILETEST_PASSED, "");
    ck_assert_mem_eq(x, tripled, sizeof x);
    tiletest_launch_free(launch);
    tiletest_session_free(diffing);
}
END_TEST

static const char scale_by_hand[] =
    "__global__ void right(float *x, float *out, float by) { out[blockIdx.x] = x[blockIdx.x] * by; "
    "}\n"
    "__global__ void wrong(float *x, float *out, float by) { out[blockIdx.x] = x[0] * by; }\n"
    "__global__ void misfit(float *x, float *out, int by) {}\n";

START_TEST(judges_a_hand_written_kernel) {
    TiletestSession *diffing =
        tiletest_session_new((const char *[]){"--backend", "cuda-emu", "--no-cache"}, 3, NULL);
    TiletestLaunch *launch = scale(4, out);
    tiletest_launch_set_source(launch, "scale.cu", scale_by_hand, "right", 1, 1, 1);
    TiletestReport *report = tiletest_launch_run(launch, diffing);
    expect_field(report, TILETEST_VERDICTS, "verdict", "identical");
    expect(report, TILETEST_PASSED, "");
    tiletest_launch_set_source(launch, "scale.cu", scale_by_hand, "wrong", 1, 1, 1);
    expect(tiletest_launch_run(launch, diffing), TILETEST_FAILED, "");
    tiletest_launch_set_source(launch, "scale.cu", scale_by_hand, "misfit", 1, 1, 1);
    expect(tiletest_launch_run(launch, diffing), TILETEST_BAD_INPUT, "scale.cu:3: error: `int by`");
    tiletest_launch_set_source(launch, "scale.cu", scale_by_hand, "right", 0, 1, 1);
    expect(tiletest_launch_run(launch, diffing), TILETEST_BAD_INPUT, "from 1 to 1024 threads");
    tiletest_launch_free(launch);
    tiletest_session_free(diffing);
}
END_TEST

START_TEST(refuses_wrong_arguments) {
    expect_mistake(tiletest_launch_new(module, "scale", 1, 1, 1, NULL), "parameter 0 of @scale");
    expect_mistake(scale(1, x + 3), "overlap");
    TiletestLaunch *launches[10];
    for (int i = 0; i < 10; i++)
        launches[i] = scale(4, out);
    int64_t spare[4];
    tiletest_launch_set_scalar(launches[0], 0, 1);
    expect_mistake(launches[0], "is ptr<f32>, not a number");
    tiletest_launch_set_scalar(launches[1], 3, 1);
    expect_mistake(launches[1], "has no parameter 3");
    tiletest_launch_set_pointer(launches[2], 0, 2, 0);
    expect_mistake(launches[2], "no buffer 2");
    tiletest_launch_set_pointer(launches[3], 0, 0, INT64_MIN);
    expect_mistake(launches[3], "too far");
    add_four(launches[4], "x", "i64", spare);
    expect_mistake(launches[4], "two buffers are called `x`");
    add_four(launches[5], "../y", "i64", spare);
    expect_mistake(launches[5], "cannot name a buffer");
    add_four(launches[6], "y", "float", spare);
    expect_mistake(launches[6], "unknown type `float`");
    tiletest_launch_add_buffer(launches[7], "y", "i8", 2, (int64_t[]){INT64_MAX, 4}, spare);
    expect_mistake(launches[7], "too large");
    tiletest_launch_link(launches[8], 0, 16, 1, 0);
    expect_mistake(launches[8], "outside its 16 bytes");
    tiletest_launch_link(launches[9], 0, 8, 1, 0);
    tiletest_launch_link(launches[9], 0, 8, 1, 4);
    expect_mistake(launches[9], "linked twice");
}
END_TEST

START_TEST(says_why_there_is_no_handle) {
    TiletestReport *failure;
    ck_assert_ptr_null(tiletest_module_load("bad.mlir", "\nentry", 6, &failure));
    expect(failure, TILETEST_BAD_INPUT, "bad.mlir:2:");
    ck_assert_ptr_null(tiletest_module_load_file("missing.mlir", &failure));
    expect(failure, TILETEST_BAD_INPUT, "missing.mlir");
    ck_assert_ptr_null(tiletest_launch_new(module, NULL, 1, 1, 1, &failure));
    expect(failure, TILETEST_BAD_INPUT, "@scale, @advance");
    ck_assert_ptr_null(tiletest_launch_new(module, "scale", 1, 0, 1, &failure));
    expect(failure, TILETEST_BAD_INPUT, "grid");
    ck_assert_ptr_null(tiletest_session_new((const char *[]){"--strcit"}, 1, &failure));
    expect(failure, TILETEST_BAD_INPUT, "did you mean --strict?");
    ck_assert_ptr_null(tiletest_session_new((const char *[]){"--junit=x"}, 1, &failure));
    expect(failure, TILETEST_BAD_INPUT, "for the command");
    ck_assert_ptr_null(tiletest_case_open(session, "missing.tile", NULL, &failure));
    expect(failure, TILETEST_BAD_INPUT, "missing.tile");
    expect(NULL, TILETEST_BAD_INPUT, "out of memory");
}
END_TEST

START_TEST(tells_a_sessions_options) {
    setenv("TILETEST_OPTIONS", "--strict --arch=a100 --exact", 1);
    const char *words[] = {"--arch", "h100", "--backend=cuda-emu", "--no-exact"};
    TiletestSession *other = tiletest_session_new(words, 4, NULL);
    ck_assert_str_eq(tiletest_session_option(other, "arch"), "h100");
    ck_assert_str_eq(tiletest_session_option(other, "strict"), "");
    ck_assert_str_eq(tiletest_session_option(other, "diff"), "");
    ck_assert_ptr_null(tiletest_session_option(other, "exact"));
    ck_assert_ptr_null(tiletest_session_option(other, "no-such-option"));
    ck_assert_ptr_null(tiletest_session_option(session, "diff"));
    tiletest_session_free(other);
}
END_TEST

START_TEST(writes_over_no_input) {
    char folder[] = "api-XXXXXX";
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    TiletestSession *saving = tiletest_session_new((const char *[]){"--save=."}, 1, NULL);
    TiletestLaunch *launch = scale(4, out);
    expect(tiletest_launch_save(launch, session, ".", NULL), TILETEST_PASSED, "");
    tiletest_launch_free(launch);
    ck_assert_int_eq(symlink("kernel.tilebc", "out.npy"), 0);
    TiletestReport *failure;
    ck_assert_ptr_null(tiletest_case_open(saving, "kernel.tile", NULL, &failure));
    expect(failure, TILETEST_BAD_INPUT, "kernel.tilebc, which this run reads");

    tiletest_module_free(module);
    module = tiletest_module_load_file("kernel.tilebc", NULL);
    launch = scale(4, out);
    expect(tiletest_launch_save(launch, session, ".", NULL), TILETEST_BAD_INPUT, "kernel.tilebc");
    expect(tiletest_launch_run(launch, saving), TILETEST_BAD_INPUT, "kernel.tilebc");
    ck_assert_mem_eq(out, (float[4]){0}, sizeof out);

    tiletest_launch_free(launch);
    tiletest_session_free(saving);
    const char *const files[] = {"kernel.tile", "kernel.tilebc", "out.npy"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        ck_assert_int_eq(unlink(files[i]), 0);
    ck_assert(chdir("..") == 0 && rmdir(folder) == 0);
}
END_TEST

START_TEST(stops_when_interrupted) {
    TiletestLaunch *launch = scale(4, out);
    tiletest_session_interrupt(session);
    expect(tiletest_launch_run(launch, session), TILETEST_INTERRUPTED, "");
    tiletest_launch_free(launch);
}
END_TEST

static void *run_often(void *into) {
    TiletestLaunch *launch = scale(4, into);
    for (int i = 0; i < 100; i++)
        tiletest_report_free(tiletest_launch_run(launch, session));
    tiletest_launch_free(launch);
    return NULL;
}

START_TEST(shares_a_session_between_threads) {
    float results[4][4] = {{0}};
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_often, results[i]), 0);
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_mem_eq(results[i], tripled, sizeof tripled);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("api");
    TCase *tests = tcase_create("api");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, describes_a_module);
    tcase_add_test(tests, runs_in_place_and_again);
    tcase_add_test(tests, moves_a_buffer);
    tcase_add_test(tests, undoes_a_try_that_takes_too_long);
    tcase_add_test(tests, tells_an_input_from_an_output);
    tcase_add_test(tests, points_twice_into_one_buffer);
    tcase_add_test(tests, follows_pointers_in_memory);
    tcase_add_test(tests, reports_a_finding);
    tcase_add_test(tests, judges_given_results);
    tcase_add_test(tests, diffs_on_an_emulation);
    tcase_add_test(tests, judges_a_hand_written_kernel);
    tcase_add_test(tests, refuses_wrong_arguments);
    tcase_add_test(tests, says_why_there_is_no_handle);
    tcase_add_test(tests, tells_a_sessions_options);
    tcase_add_test(tests, writes_over_no_input);
    tcase_add_test(tests, stops_when_interrupted);
    tcase_add_test(tests, shares_a_session_between_threads);
    suite_add_tcase(suite, tests);
    return suite;
}
