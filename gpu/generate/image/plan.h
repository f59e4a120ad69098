// Where each part of an image lies. It follows from the kernel and the launch, so the host never
// has to trust what comes back from the device.
#ifndef TT_GPU_PLAN_H
#define TT_GPU_PLAN_H

#include "gpu/generate/image.h"

#define TT_GUARD_BYTES 256 // at least, on either side of each buffer and global

typedef struct {
    uint64_t address;
    size_t offset, bytes;
    unsigned kind; // as in the table of windows
    const char *name;
} TtImageWindow;

typedef struct {
    TtImageWindow *windows; // from malloc
    size_t window_count;
    size_t first_global, first_alloca; // windows
    size_t table, guarded, prints;     // offsets; the guarded windows end where the prints start
    size_t print_bytes, bytes;
    TtDispatch dispatch;
} TtImagePlan;

// Free `windows` either way.
bool tt_image_plan(const TtKernel *kernel, const TtLaunch *launch, TtImagePlan *plan,
                   TtError *error);

// It varies, so that no stray run of equal bytes can hide.
static inline uint8_t tt_guard_byte(size_t offset) {
    return (uint8_t)(0xC5 + 29 * offset);
}

#endif
