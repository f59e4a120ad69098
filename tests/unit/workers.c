// The workers that a session keeps, on the mock CUDA driver: threads, forks, and who outlives whom.
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/tiletest.h"
#include "ir/base/file.h"
#include "ir/base/process.h"
#include "tests/unit/suite.h"

enum { MOST_WORKERS = 16, THREADS = 4 };

static TtText folder, path;
static TiletestSession *session;
static TiletestCase *idle;

static void set_path(const char *variable, const char *name) {
    char real[PATH_MAX];
    ck_assert_msg(realpath(name, real), "%s is not built", name);
    setenv(variable, real, 1);
}

static void open_session(void) {
    static const char text[] = "//! launch grid=1\ncuda_tile.module @m { entry @k() { return } }\n";
    TtError error;
    ck_assert(tt_scratch_create(&folder, &error));
    setenv("TMPDIR", folder.data, 1);
    setenv("XDG_CACHE_HOME", folder.data, 1);
    setenv("MOCK_CONTEXTS", tt_path_join(&path, folder.data, "contexts"), 1);
    setenv("MOCK_LOG", tt_path_join(&path, folder.data, "calls"), 1);
    unsetenv("TILETEST_OPTIONS");
    set_path("TILETEST_CUDA_LIBRARY", "tests/devices/.libs/cuda.so");
    set_path("TILETEST_NVRTC_LIBRARY", "tests/devices/.libs/nvrtc.so");
    session = tiletest_session_new((const char *[]){"--backend=cuda-c"}, 1, NULL);
    ck_assert_ptr_nonnull(session);
    tiletest_session_set_worker(session, "./tiletest");
    ck_assert(
        tt_file_write(tt_path_join(&path, folder.data, "k.tile"), text, strlen(text), &error));
    idle = tiletest_case_open(session, path.data, NULL, NULL);
    ck_assert_ptr_nonnull(idle);
}

static void free_session(void) {
    tiletest_case_free(idle);
    tiletest_session_free(session);
    idle = NULL;
    session = NULL;
}

static void clean_up(void) {
    free_session();
    tt_scratch_remove(&folder);
    tt_text_free(&path);
}

static bool passes(void) {
    TiletestReport *report = tiletest_case_run(idle, 0);
    const char *verdict = tiletest_report_field(report, TILETEST_VERDICTS, 0, "verdict");
    bool passed = verdict && strcmp(verdict, "identical") == 0;
    tiletest_report_free(report);
    return passed;
}

// A thread's body. Returns its argument if all went well.
static void *pass_many(void *count) {
    for (int i = 0; i < *(int *)count; i++)
        if (!passes())
            return NULL;
    return count;
}

static void join(pthread_t thread) {
    void *result = NULL;
    ck_assert_int_eq(pthread_join(thread, &result), 0);
    ck_assert_ptr_nonnull(result);
}

static TtText contents_of(const char *name) {
    TtText text = {0};
    TtError ignored;
    tt_file_read(tt_path_join(&path, folder.data, "%s", name), SIZE_MAX / 2, &text, &ignored);
    return text;
}

// The processes that have made a context. Returns how many.
static int read_workers(pid_t ids[MOST_WORKERS]) {
    TtText text = contents_of("contexts");
    int count = 0;
    for (char *at = text.data; at && at[0] && at[1]; count++) {
        ck_assert_int_lt(count, MOST_WORKERS);
        ids[count] = (pid_t)strtol(at, &at, 10);
    }
    tt_text_free(&text);
    return count;
}

static int count_workers(void) {
    return read_workers((pid_t[MOST_WORKERS]){0});
}

static pid_t only_worker(void) {
    pid_t ids[MOST_WORKERS] = {0};
    ck_assert_int_eq(read_workers(ids), 1);
    return ids[0];
}

static void await_call(const char *call) {
    for (bool seen = false; !seen; usleep(1000)) {
        TtText calls = contents_of("calls");
        seen = strstr(tt_text_string(&calls), call) != NULL;
        tt_text_free(&calls);
    }
}

// Nothing need reap an orphan, so a zombie has ended too.
static bool is_running(pid_t id) {
    char number[24];
    snprintf(number, sizeof number, "%ld", (long)id);
    TtCommand command = {.arguments = (const char *[]){"ps", "-o", "stat=", "-p", number, NULL}};
    TtProcessResult result;
    TtError error;
    ck_assert_msg(tt_process_run(&command, &result, &error), "%s", error.message);
    const char *state = tt_text_string(&result.out);
    state += strspn(state, " ");
    bool running = *state && *state != 'Z';
    tt_process_result_free(&result);
    return running;
}

static void expect_success(pid_t child) {
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

START_TEST(a_worker_outlasts_its_thread_but_not_its_session) {
    int count = 10;
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        ck_assert_int_eq(pthread_create(&thread, NULL, pass_many, &count), 0);
        join(thread);
    }
    pid_t worker = only_worker();
    ck_assert(is_running(worker));
    free_session();
    ck_assert_int_ne(kill(worker, 0), 0);
}

START_TEST(threads_need_no_more_than_a_worker_each) {
    int count = 25;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, pass_many, &count), 0);
    for (int i = 0; i < THREADS; i++)
        join(threads[i]);
    ck_assert_int_le(count_workers(), THREADS);
}

START_TEST(a_worker_that_died_while_idle_fails_no_launch) {
    bool host_reaps = _i == 1;
    ck_assert(passes());
    pid_t worker = only_worker();
    ck_assert_int_eq(kill(worker, SIGKILL), 0);
    if (host_reaps)
        ck_assert_int_eq(waitpid(worker, NULL, 0), worker);
    ck_assert(passes());
    ck_assert_int_eq(count_workers(), 2);
}

START_TEST(a_fork_neither_uses_nor_stops_its_parents_worker) {
    ck_assert(passes());
    pid_t child = fork();
    if (child == 0) {
        bool passed = pass_many(&(int){20});
        free_session();
        _exit(!passed);
    }
    ck_assert(pass_many(&(int){20}));
    expect_success(child);
    ck_assert(passes());
    ck_assert_int_eq(count_workers(), 2);
}

START_TEST(a_fork_during_a_probe_does_not_wait_for_it) {
    setenv("MOCK_FAIL", "cuInit=hang", 1);
    int count = 1;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, pass_many, &count), 0);
    await_call("hanging");
    pid_t child = fork();
    if (child == 0) {
        unsetenv("MOCK_FAIL");
        _exit(!passes());
    }
    expect_success(child);
    tiletest_session_interrupt(session);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
}

// A fork of the parent keeps the worker's socket open, until `hold` is closed.
static void be_a_parent(bool hangs, bool forks, int hold) {
    setenv("MOCK_FAIL", "cuCtxSynchronize#2=hang", 1);
    passes();
    if (forks && fork() == 0)
        _exit((int)read(hold, &(char){0}, 1));
    if (hangs)
        passes();
    raise(SIGKILL);
}

START_TEST(no_worker_outlives_a_parent_that_is_killed) {
    bool hangs = _i & 1, forks = _i & 2;
    int hold[2];
    ck_assert_int_eq(pipe(hold), 0);
    pid_t parent = fork();
    if (parent == 0) {
        close(hold[1]);
        be_a_parent(hangs, forks, hold[0]);
    }
    if (hangs) {
        await_call("hanging");
        kill(parent, SIGKILL);
    }
    ck_assert_int_eq(waitpid(parent, NULL, 0), parent);
    // Far sooner than it would give up by itself.
    pid_t worker = only_worker();
    for (int tries = 0; is_running(worker); tries++, usleep(20000))
        ck_assert_int_lt(tries, 200);
    close(hold[0]);
    close(hold[1]);
}

START_TEST(a_worker_holds_none_of_our_files_open) {
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    ck_assert(passes());
    close(ends[1]);
    ck_assert_int_eq(read(ends[0], &(char){0}, 1), 0);
    ck_assert(is_running(only_worker()));
    close(ends[0]);
}

Suite *test_suite(void) {
    Suite *suite = suite_create("workers");
    TCase *tests = tcase_create("workers");
    tcase_add_checked_fixture(tests, open_session, clean_up);
    tcase_add_test(tests, a_worker_outlasts_its_thread_but_not_its_session);
    tcase_add_test(tests, threads_need_no_more_than_a_worker_each);
    tcase_add_loop_test(tests, a_worker_that_died_while_idle_fails_no_launch, 0, 2);
    tcase_add_test(tests, a_fork_neither_uses_nor_stops_its_parents_worker);
    tcase_add_test(tests, a_fork_during_a_probe_does_not_wait_for_it);
    tcase_add_loop_test(tests, no_worker_outlives_a_parent_that_is_killed, 0, 4);
    tcase_add_test(tests, a_worker_holds_none_of_our_files_open);
    suite_add_tcase(suite, tests);
    return suite;
}
