// NumPy's .npy files, in and out. docs/case-files.md says which dtype holds which element type.
#ifndef TT_HARNESS_NPY_H
#define TT_HARNESS_NPY_H

#include "ir/core/launch.h"

// Fills `buffer`, whose name, element type, shape and data are already there, from the file. This
// is for --against. A file of another dtype or size is refused, naming both sides; the error has
// no position.
bool tt_npy_read(const char *path, TtBuffer *buffer, TtError *error);

// Replaces the file atomically.
bool tt_npy_write(const char *path, const TtBuffer *buffer, TtError *error);

#endif
