// Severities, baselines and coverage, through the shared library alone.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/tiletest.h"
#include "tests/unit/suite.h"

static const char kernel[] = "cuda_tile.module @kernels {\n"
                             "  entry @check() {\n"
                             "    %no = constant <i1: false> : tile<i1>\n"
                             "    assert %no, \"never\" : tile<i1>\n"
                             "    return\n"
                             "  }\n"
                             "}\n";
static const char program[] = "def main():\n"
                              "    launch(a)\n"
                              "    launch(b)  # tiletest: ignore host-memory\n";

static char folder[32];

static void put(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void expect_in_file(const char *path, const char *wanted) {
    char text[1024] = "";
    FILE *file = fopen(path, "r");
    ck_assert(file && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0);
    ck_assert_msg(strstr(text, wanted), "%s", text);
}

static void set_up(void) {
    unsetenv("TILETEST_OPTIONS");
    snprintf(folder, sizeof folder, "/tmp/tiletest-gate-XXXXXX");
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    put("k.mlir", kernel);
    put("main.py", program);
}

static void tear_down(void) {
    unlink("k.mlir");
    unlink("main.py");
    unlink("totals");
    ck_assert(chdir("..") == 0 && rmdir(folder) == 0);
}

static TiletestSession *session_with(const char *first, const char *second) {
    TiletestSession *session =
        tiletest_session_new((const char *[]){first, second}, second ? 2 : 1, NULL);
    ck_assert_ptr_nonnull(session);
    return session;
}

// Frees the report. `severity` is that of its only finding, or NULL if it has none.
static void expect(TiletestReport *report, TiletestStatus status, const char *severity) {
    ck_assert_int_eq(tiletest_report_status(report), status);
    ck_assert_uint_eq(tiletest_report_count(report, TILETEST_FINDINGS), severity != NULL);
    ck_assert_pstr_eq(tiletest_report_field(report, TILETEST_FINDINGS, 0, "severity"), severity);
    tiletest_report_free(report);
}

static TiletestReport *run(TiletestSession *session) {
    TiletestModule *module = tiletest_module_load_file("k.mlir", NULL);
    TiletestLaunch *launch = tiletest_launch_new(module, NULL, 3, 1, 1, NULL);
    TiletestReport *report = tiletest_launch_run(launch, session);
    tiletest_launch_free(launch);
    tiletest_module_free(module);
    return report;
}

static TiletestReport *raise_at(TiletestSession *session, const char *argument, uint32_t line) {
    return tiletest_session_raise(session, "host-memory", "k", argument, "main.py", line,
                                  "it is on the CPU", NULL);
}

START_TEST(weighs_the_callers_findings) {
    TiletestSession *strict = session_with("--strict", NULL);
    TiletestSession *lenient = session_with("--warn=race", NULL);
    expect(raise_at(strict, "a", 2), TILETEST_FAILED, "error");
    expect(raise_at(strict, "b", 3), TILETEST_PASSED, NULL);
    expect(raise_at(lenient, NULL, 99), TILETEST_PASSED, "warning");
    expect(tiletest_session_raise(strict, "rase", "k", NULL, "main.py", 2, "", NULL),
           TILETEST_BAD_INPUT, NULL);
    ck_assert(tiletest_session_looks_for(strict, "uninitialised"));
    ck_assert(tiletest_session_looks_for(lenient, "race"));
    ck_assert(!tiletest_session_looks_for(lenient, "uninitialised"));
    tiletest_session_free(strict);
    tiletest_session_free(lenient);
}
END_TEST

START_TEST(writes_and_heeds_a_baseline) {
    TiletestSession *session = session_with("--write-baseline=totals", NULL);
    expect(run(session), TILETEST_PASSED, "known");
    expect(raise_at(session, "a", 2), TILETEST_PASSED, "known");
    expect(tiletest_session_write_totals(session, NULL, NULL), TILETEST_PASSED, NULL);
    tiletest_session_free(session);

    session = session_with("--baseline=totals", "--strict");
    expect(run(session), TILETEST_PASSED, "known");
    expect(raise_at(session, "a", 2), TILETEST_PASSED, "known");
    expect(raise_at(session, "other", 2), TILETEST_FAILED, "error");
    tiletest_session_free(session);
}
END_TEST

START_TEST(adds_up_the_coverage_of_sessions) {
    TiletestSession *first = session_with("--coverage=totals", "--ignore=assert");
    TiletestSession *second = session_with("--coverage=totals", NULL);
    expect(run(first), TILETEST_PASSED, NULL);
    expect(run(second), TILETEST_FAILED, "error");
    TiletestReport *taken = tiletest_session_take_totals(second);
    const char *more = tiletest_report_text(taken, TILETEST_OUTPUT, NULL);
    expect(tiletest_session_write_totals(first, "coverage", more), TILETEST_PASSED, NULL);
    expect_in_file("totals", "DA:4,4\nDA:5,3\n");
    expect(tiletest_session_write_totals(first, NULL, "nonsense"), TILETEST_BAD_INPUT, NULL);
    expect(tiletest_session_write_totals(first, NULL, "1 C\t\n2 B\n"), TILETEST_PASSED, NULL);
    tiletest_report_free(taken);
    tiletest_session_free(first);
    tiletest_session_free(second);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("gate");
    TCase *tests = tcase_create("gate");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, weighs_the_callers_findings);
    tcase_add_test(tests, writes_and_heeds_a_baseline);
    tcase_add_test(tests, adds_up_the_coverage_of_sessions);
    suite_add_tcase(suite, tests);
    return suite;
}
