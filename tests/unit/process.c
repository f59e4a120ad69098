#include "ir/base/process.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ir/base/file.h"
#include "tests/unit/suite.h"

static TtProcessResult run_script(const char *script, TtCommand command) {
    command.arguments = (const char *[]){"sh", "-c", script, NULL};
    TtProcessResult result;
    TtError error = {0};
    ck_assert_msg(tt_process_run(&command, &result, &error), "%s", error.message);
    return result;
}

START_TEST(keeps_both_streams_and_the_status) {
    TtProcessResult result = run_script("echo one; echo two >&2; cat; exit 5", (TtCommand){0});
    ck_assert_str_eq(result.out.data, "one\n");
    ck_assert_str_eq(result.err.data, "two\n");
    ck_assert_int_eq(result.end, TT_PROCESS_EXITED);
    ck_assert_int_eq(result.code, 5);
    tt_process_result_free(&result);
}

START_TEST(drains_more_than_a_pipe_holds) {
    TtProcessResult result =
        run_script("head -c 300000 /dev/zero >&2; head -c 70000000 /dev/zero", (TtCommand){0});
    ck_assert(tt_process_succeeded(&result) && result.truncated);
    ck_assert_uint_eq(result.err.length, 300000);
    ck_assert_uint_eq(result.out.length, TT_MAX_PROCESS_OUTPUT);
    tt_process_result_free(&result);
}

START_TEST(changes_the_environment) {
    setenv("TT_GONE", "1", 1);
    setenv("TT_GONE_NOT", "2", 1);
    setenv("TT_SET", "3", 1);
    const char *const changes[] = {"TT_GONE", "TT_SET=4", NULL};
    TtProcessResult result = run_script("echo ${TT_GONE-none} $TT_GONE_NOT; echo $TT_SET >&2",
                                        (TtCommand){.environment = changes, .merge_output = true});
    ck_assert_str_eq(result.out.data, "none 2\n4\n");
    tt_process_result_free(&result);
}

START_TEST(names_a_signal_that_we_ignore) {
    signal(SIGSEGV, SIG_IGN);
    TtProcessResult result = run_script("kill -SEGV $$", (TtCommand){0});
    TtText end = {0};
    tt_process_describe_end(&end, &result);
    ck_assert_str_eq(end.data, "was ended by signal 11 (SIGSEGV)");
    tt_text_free(&end);
    tt_process_result_free(&result);
}

// Every descendant inherits the pipe, so reading it ends only when they all have.
START_TEST(leaves_no_descendant) {
    bool hangs = _i == 1;
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    TtProcessResult result = run_script(hangs ? "sleep 1000 & sleep 1000" : "sleep 1000 &",
                                        (TtCommand){.timeout = hangs ? 0.05 : 0});
    ck_assert_int_eq(result.end, hangs ? TT_PROCESS_TIMED_OUT : TT_PROCESS_EXITED);
    close(ends[1]);
    ck_assert_int_eq(read(ends[0], &(char){0}, 1), 0);
    tt_process_result_free(&result);
}

START_TEST(fails_for_an_interrupt_or_a_missing_program) {
    atomic_bool interrupted = true;
    TtCommand command = {(const char *[]){"sleep", "1000", NULL}, .interrupted = &interrupted};
    TtProcessResult result;
    TtError error;
    ck_assert(!tt_process_run(&command, &result, &error));
    ck_assert_int_eq(error.status, TT_INTERRUPTED);
    tt_process_result_free(&result);
    command = (TtCommand){.arguments = (const char *[]){"/no/such/program", NULL}};
    ck_assert(!tt_process_run(&command, &result, &error));
    ck_assert_int_eq(error.status, TT_FAILED);
    ck_assert_ptr_nonnull(strstr(error.message, "/no/such/program"));
}

START_TEST(finds_only_executable_files) {
    TtText path = {0};
    setenv("PATH", "/nowhere::/bin", 1);
    ck_assert(tt_program_find("sh", &path));
    ck_assert_str_eq(path.data, "/bin/sh");
    ck_assert(!tt_program_find("/bin", &path) && !tt_program_find("/etc/passwd", &path));
    ck_assert(tt_program_self(&path) && strstr(path.data, "process"));
    tt_text_free(&path);
}

START_TEST(removes_scratch_without_following_links) {
    TtText kept = {0}, scratch = {0}, file = {0}, link = {0};
    TtError error;
    ck_assert(tt_scratch_create(&kept, &error) && tt_scratch_create(&scratch, &error));
    tt_text_printf(&file, "%s/file", kept.data);
    tt_text_printf(&link, "%s/link", scratch.data);
    ck_assert(tt_file_write(file.data, "x", 1, &error) && symlink(kept.data, link.data) == 0);
    tt_scratch_remove(&scratch);
    ck_assert(access(file.data, F_OK) == 0);
    *strrchr(link.data, '/') = '\0';
    ck_assert(access(link.data, F_OK) != 0);
    tt_scratch_remove(&kept);
    tt_text_free(&file);
    tt_text_free(&link);
}

Suite *test_suite(void) {
    Suite *suite = suite_create("process");
    TCase *tests = tcase_create("process");
    tcase_add_test(tests, keeps_both_streams_and_the_status);
    tcase_add_test(tests, drains_more_than_a_pipe_holds);
    tcase_add_test(tests, changes_the_environment);
    tcase_add_test(tests, names_a_signal_that_we_ignore);
    tcase_add_loop_test(tests, leaves_no_descendant, 0, 2);
    tcase_add_test(tests, fails_for_an_interrupt_or_a_missing_program);
    tcase_add_test(tests, finds_only_executable_files);
    tcase_add_test(tests, removes_scratch_without_following_links);
    suite_add_tcase(suite, tests);
    return suite;
}
