// Lets the compiler use the widest vectors that the processor has.
#ifndef TT_IR_VECTORS_H
#define TT_IR_VECTORS_H

#include <stdint.h> // which defines __GLIBC__

// Builds a static function for each width of vector, and lets the loader choose.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12 &&          \
    !defined(__SANITIZE_THREAD__)
#define TT_WIDE_VECTORS                                                                            \
    __attribute__((target_clones("default", "arch=x86-64-v3", "arch=x86-64-v4")))
#else
#define TT_WIDE_VECTORS
#endif

#endif
