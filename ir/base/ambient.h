// The C library reads and writes numbers according to the caller's locale and floating-point
// environment. This sets both aside, for the calling thread alone.
#ifndef TT_IR_AMBIENT_H
#define TT_IR_AMBIENT_H

#include <fenv.h>
#include <locale.h>
#include <stdbool.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

typedef struct {
    locale_t plain, callers;
    fenv_t environment;
} TtAmbient;

// Returns false if memory runs out, and then there is nothing to restore.
static inline bool tt_ambient_suspend(TtAmbient *saved) {
    saved->plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!saved->plain)
        return false;
    saved->callers = uselocale(saved->plain);
    fegetenv(&saved->environment);
    fesetenv(FE_DFL_ENV);
    return true;
}

static inline void tt_ambient_restore(const TtAmbient *saved) {
    fesetenv(&saved->environment);
    uselocale(saved->callers);
    freelocale(saved->plain);
}

#endif
