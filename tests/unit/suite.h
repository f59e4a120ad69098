// Each unit test program defines its suite, and shares one main().
#ifndef TT_TESTS_SUITE_H
#define TT_TESTS_SUITE_H

#include <check.h>

Suite *test_suite(void);

#endif
