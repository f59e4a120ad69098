#include "gpu/device/cache.h"

#include <glob.h>
#include <stdlib.h>

#include "ir/base/file.h"
#include "ir/base/process.h"
#include "tests/unit/suite.h"

static TtText folder;

static void set_up(void) {
    TtError error;
    ck_assert(tt_scratch_create(&folder, &error));
    setenv("XDG_CACHE_HOME", folder.data, 1);
}

static void tear_down(void) {
    tt_scratch_remove(&folder);
}

// Entry n has the key "key n" and the value "value n". Returns whether it was found, intact.
static bool use_entry(int n, bool put) {
    TtText key = {0}, value = {0}, got = {0};
    tt_text_printf(&key, "key %d", n);
    tt_text_printf(&value, "value %d", n);
    if (put)
        tt_cache_put(&key, &value);
    bool hit = tt_cache_get(&key, &got);
    if (hit)
        ck_assert_str_eq(got.data, value.data);
    tt_text_free(&key);
    tt_text_free(&value);
    tt_text_free(&got);
    return hit;
}

static glob_t list_entries(void) {
    TtText pattern = {0};
    tt_text_printf(&pattern, "%s/tiletest/*/*", folder.data);
    glob_t entries = {0};
    ck_assert_int_eq(glob(pattern.data, 0, NULL, &entries), 0);
    tt_text_free(&pattern);
    return entries;
}

START_TEST(any_damage_is_a_miss) {
    ck_assert(!use_entry(1, false) && use_entry(1, true) && !use_entry(2, false));
    glob_t entries = list_entries();
    const char *path = entries.gl_pathv[0];
    TtText bytes = {0};
    TtError error;
    ck_assert(tt_file_read(path, 1000, &bytes, &error));
    for (size_t i = 0; i < bytes.length; i++) {
        ck_assert(tt_file_write(path, bytes.data, i, &error) && !use_entry(1, false));
        bytes.data[i] ^= 1;
        ck_assert(tt_file_write(path, bytes.data, bytes.length, &error) && !use_entry(1, false));
        bytes.data[i] ^= 1;
    }
    ck_assert(use_entry(1, true));
    tt_text_free(&bytes);
    globfree(&entries);
}

START_TEST(stays_bounded) {
    for (int n = 0; n < 4500; n++)
        ck_assert(use_entry(n, true));
    glob_t entries = list_entries();
    ck_assert_uint_le(entries.gl_pathc, 4096);
    globfree(&entries);
}

START_TEST(serves_threads_at_once) {
    int hits = 0;
#pragma omp parallel for num_threads(4) reduction(+ : hits)
    for (int i = 0; i < 400; i++)
        hits += use_entry(i % 3, true);
    ck_assert_int_eq(hits, 400);
}

START_TEST(does_without_a_folder) {
    setenv("XDG_CACHE_HOME", "/dev/null", 1);
    ck_assert(!use_entry(1, true));
}

Suite *test_suite(void) {
    Suite *suite = suite_create("cache");
    TCase *tests = tcase_create("cache");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, any_damage_is_a_miss);
    tcase_add_test(tests, stays_bounded);
    tcase_add_test(tests, serves_threads_at_once);
    tcase_add_test(tests, does_without_a_folder);
    suite_add_tcase(suite, tests);
    return suite;
}
