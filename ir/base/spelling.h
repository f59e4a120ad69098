// Finds the name that a mistyped word was meant to be.
#ifndef TT_IR_SPELLING_H
#define TT_IR_SPELLING_H

#include <stddef.h>

// Set `word` and `length`, leave the rest zero, and offer each name in turn.
typedef struct {
    const char *word;
    size_t length;
    const char *best; // the nearest name so far, or NULL if none is near enough to suggest
    size_t distance;
} TtSpelling;

// Of names that are equally near, the first wins. Case is ignored.
void tt_spelling_offer(TtSpelling *spelling, const char *name);

#endif
