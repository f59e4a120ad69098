// Runs a few lines of Tile IR over arrays, through the parser, the verifier and tt_interpret.
// Whatever goes wrong here fails the test.
#ifndef TT_TESTS_KERNEL_H
#define TT_TESTS_KERNEL_H

#include <stdio.h>

#include "interp/interp.h"
#include "tests/arithmetic/oracle.h"
#include "tests/unit/suite.h"

enum { MOST_OPERANDS = 5, BODY_SIZE = 1024 };

TtBuffer array_new(TtElement element, size_t count); // of zeros; free its data
uint64_t array_get(const TtBuffer *array, size_t index);
void array_set(TtBuffer *array, size_t index, uint64_t bits);

// Each block loads its share of each operand as a flat tile, %a to %e, and stores %r.
typedef struct {
    char body[BODY_SIZE]; // `$` stands for the number of lanes in %r
    size_t blocks, operand_count;
    TtBuffer arrays[MOST_OPERANDS + 1]; // the result follows the operands
} Kernel;

#define SET_BODY(holder, ...)                                                                      \
    ck_assert_int_lt(snprintf((holder)->body, BODY_SIZE, __VA_ARGS__), BODY_SIZE)

bool kernel_is_valid(const Kernel *kernel); // needs no data
// The caller frees the result, whose findings no longer have their ops.
TtRunResult kernel_run(Kernel *kernel, const TtRunOptions *options);
void kernel_free(Kernel *kernel);

// Moves to the next path that this processor has. From TT_PATH_FASTEST, that is the scalar one.
bool next_path(TtVectorPath *path);
const char *path_name(TtVectorPath path);

#endif
