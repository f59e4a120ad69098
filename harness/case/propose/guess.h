// Sizes, scalars and a grid that suit a surveyed entry.
#ifndef TT_HARNESS_CASE_GUESS_H
#define TT_HARNESS_CASE_GUESS_H

#include "harness/case/propose/survey.h"

// What the IR leaves open.
typedef struct {
    int64_t tiles;   // along an axis whose index varies
    bool same_sizes; // every free size is as large as the largest
    bool single_block;
    int64_t slack;  // by which memory of unknown shape is enlarged
    int64_t scalar; // for integers of unknown purpose; 0 is the size of such memory
} TtPolicy;

typedef struct {
    enum { TT_ROLE_SCALAR, TT_ROLE_POINTER, TT_ROLE_SIZE, TT_ROLE_STRIDE, TT_ROLE_LENGTH } role;
    int pointer, axis; // that a size, a stride or the length of a list describes
    int64_t value;     // for a pointer, how many elements it needs
    bool is_fixed;     // by the IR
    // Of a pointer's array, or of each in its list. The rank is -1 if it is not known.
    int rank;
    int64_t *sizes, *strides;
} TtGuess;

enum { TT_GUESSED_LIST_LENGTH = 2 };

// Returns a guess for each parameter, or NULL if memory runs out.
TtGuess *tt_guess_launch(const TtSurvey *survey, const TtPolicy *policy, TtArena *arena,
                         uint32_t grid[3]);

#endif
