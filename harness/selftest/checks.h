// What the self-test asks of a device.
#ifndef TT_HARNESS_CHECKS_H
#define TT_HARNESS_CHECKS_H

#include "ir/core/module.h"

// Checks on the same inputs share a kernel, because compiling is what takes the time.
typedef struct {
    const char *name;
    TtElement element;   // of the inputs and of the results
    bool small_integers; // so that a sum is exact in any order
} TtGroup;

enum { TT_GROUP_COUNT = 12 };
const TtGroup *tt_group(size_t index);

typedef enum {
    TT_CHECK_EXACT,
    TT_CHECK_MATHS,       // within the vendor's bound for `op`
    TT_CHECK_CONTRACTION, // a multiply and an add that a compiler may fuse
} TtCheckKind;

// A piece of Tile IR that makes the tile %r. It can use:
//   %a, %b, %c   tiles of 256 inputs        %lane    0 to 255, as i32
//   %pa          a pointer to all of %a's   %block   the block's x
//   %to          pointers to where %r goes, for its own use until the token %after
typedef struct {
    char name[64];
    TtCheckKind kind;
    TtOpKind op;
    const char *text;
} TtCheck;

// Returns the group's checks, which live in the arena, or NULL if memory runs out.
TtCheck *tt_checks_list(size_t group, TtArena *arena, size_t *count);

// Appends the text with $E replaced by the element's name, $N by its bits, $T by its tile, $P by a
// tile of pointers to it, $I by the tile of i32, $B by the tile of i1, and $V and $W by the two
// words.
void tt_check_expand(TtText *out, const char *text, TtElement element, const char *const words[2]);

#endif
