#include "ir/base/spelling.h"

#include <stdbool.h>
#include <string.h>

enum { LONGEST = 64 };

static int folded(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool same(char a, char b) {
    return folded(a) == folded(b);
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

// How many insertions, deletions, replacements and swaps of neighbours turn `a` into `b`.
static size_t distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][LONGEST + 1] = {{0}};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] =
                least(least(row[j - 1], above[j]) + 1, above[j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void tt_spelling_offer(TtSpelling *spelling, const char *name) {
    size_t length = strlen(name);
    if (length > LONGEST || spelling->length > LONGEST)
        return;
    size_t edits = distance(spelling->word, spelling->length, name, length);
    size_t longer = length > spelling->length ? length : spelling->length;
    if (3 * edits <= longer && (!spelling->best || edits < spelling->distance)) {
        spelling->best = name;
        spelling->distance = edits;
    }
}
