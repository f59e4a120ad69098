// What a driver asks of the interpreter. Both sides compile this.
#ifndef TT_DEBUG_HOOKS_H
#define TT_DEBUG_HOOKS_H

// X(result, name, parameters, arguments). Ranges of op ids include `first` and exclude `end`. Each
// hook is a field of the host, which is then its first argument, and a function tt_debug_NAME.
// clang-format off
#define TT_DEBUG_HOOKS(X) \
    /* Returns once a block starts, or comes back from waiting, and gives its x, y and z. */ \
    X(void, await_block, (unsigned *id), (id)) \
    X(void *, value, (unsigned id), (id)) \
    /* Announces the region that starts with that op. */ \
    X(void, enter, (unsigned first), (first)) \
    /* Whether the op that runs next is among these. */ \
    X(int, inside, (unsigned first, unsigned end), (first, end)) \
    /* Runs these ops once. If it returns 1, stop in the debugger, and then call it again. */ \
    X(int, run, (unsigned first, unsigned end), (first, end)) \
    X(double, decode, (int element, unsigned bits), (element, bits)) \
    X(unsigned, encode, (int element, double number), (element, number))
// clang-format on

#define TT_UNWRAPPED(...) __VA_ARGS__

// What the scripts know of one value. They read it as 64-bit words.
typedef struct {
    unsigned long long address, bytes, lane_bytes;
    unsigned long long marks;       // the address of a 32-bit word for each lane, or 0; 0 is good
    unsigned long long computed_at; // the value exists once `next_op` has reached this
} TtDebugValue;

typedef struct TtDebugHost {
    // For the scripts.
    unsigned long long next_op, value_count;
    TtDebugValue *values;
// NOLINTBEGIN(bugprone-macro-parentheses): a name and a list of parameters
#define TT_HOOK_FIELD(result, name, parameters, arguments)                                         \
    result (*name)(struct TtDebugHost * host, TT_UNWRAPPED parameters);
    TT_DEBUG_HOOKS(TT_HOOK_FIELD)
    // NOLINTEND(bugprone-macro-parentheses)
} TtDebugHost;

#endif
