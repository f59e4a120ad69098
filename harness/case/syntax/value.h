// The VALUE of a line, as it is written. What it means depends on an element type, which comes
// later.
#ifndef TT_HARNESS_CASE_VALUE_H
#define TT_HARNESS_CASE_VALUE_H

#include "harness/case/syntax/scanner.h"
#include "ir/core/type.h"

// A scalar, or one element of a list.
typedef struct {
    enum { TT_ITEM_NUMBER, TT_ITEM_BITS, TT_ITEM_ADDRESS, TT_ITEM_NULL } kind;
    TtCaseToken token; // the number, the inside of `bits(...)`, or the name after `&`
    int64_t offset;    // of an address
} TtCaseItem;

typedef enum {
    TT_VALUE_SCALAR,
    TT_VALUE_LIST,
    TT_VALUE_FILE,
    TT_VALUE_ZEROS,
    TT_VALUE_FILL,
    TT_VALUE_IOTA,
    TT_VALUE_RANDOM,
    TT_VALUE_EDGES,
    TT_VALUE_EMPTY,
} TtCaseValueKind;

typedef struct {
    TtCaseValueKind kind;
    TtScanner start; // a list is read again from here, so its elements take no memory
    TtPosition position;
    TtCaseItem items[2]; // a scalar, or what stands in the parentheses of `fill` and `random`
    int item_count;
    int rank; // not of a file
    int64_t shape[TT_MAX_RANK];
    size_t address_count; // in a list
    TtCaseToken path;
} TtCaseValue;

bool tt_case_value_parse(TtScanner *scanner, TtCaseValue *value, TtError *error);

// Reads the next element of a list that has been parsed, starting from a copy of its `start`.
bool tt_case_list_next(TtScanner *scanner, TtCaseItem *item, TtError *error);

// Reads a decimal or hex integer whose magnitude is at most 2^64.
bool tt_token_integer(TtCaseToken token, __int128 *value);

#endif
