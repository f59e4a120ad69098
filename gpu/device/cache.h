// Compiled kernels, kept under XDG_CACHE_HOME.
//
// An entry holds its whole key and a checksum, and is replaced atomically, so a clash of names, a
// damaged file and a concurrent run can each cause a miss but never a wrong hit. A cache that
// cannot be read or written is no error.
#ifndef TT_GPU_CACHE_H
#define TT_GPU_CACHE_H

#include "ir/base/text.h"

bool tt_cache_get(const TtText *key, TtText *value);
void tt_cache_put(const TtText *key, const TtText *value);

#endif
