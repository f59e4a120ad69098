// How the host's compiler builds an emulation. Optimising takes several times as long as the rest
// of a compile, so only a launch that looks long gets it.
#include "gpu/emulate/emulate.h"

#define LONG_LAUNCH 2e7  // lanes, summed over ops and blocks
#define LONG_BUFFERS 4e6 // bytes
#define USUAL_ITERATIONS 8

static double lanes_of(const TtOp *op) {
    size_t lanes = op->result_count ? op->results[0].type->count : 0;
    if (tt_op_info(op->kind)->op_class == TT_CLASS_MATRIX) {
        const TtType *lhs = op->operands[0]->type;
        return (double)lanes * (double)lhs->shape[lhs->rank - 1];
    }
    for (uint32_t i = 0; i < op->operand_count; i++)
        if (op->operands[i]->type->count > lanes)
            lanes = op->operands[i]->type->count;
    return (double)lanes;
}

static double work_in(const TtRegion *region) {
    double work = 0;
    for (const TtOp *op = region->first; op; op = op->next) {
        const TtOpInfo *info = tt_op_info(op->kind);
        double repeats = info->op_class == TT_CLASS_COMBINE ? lanes_of(op)
                         : op->kind == TT_OP_IF             ? 1
                                                            : USUAL_ITERATIONS;
        work += lanes_of(op);
        for (int i = 0; i < info->regions; i++)
            work += repeats * work_in(&op->regions[i]);
    }
    return work;
}

static bool looks_long(const TtLaunch *launch) {
    double blocks = (double)launch->grid[0] * launch->grid[1] * launch->grid[2], bytes = 0;
    for (size_t i = 0; i < launch->buffer_count; i++)
        bytes += (double)launch->buffers[i].bytes;
    return bytes > LONG_BUFFERS || blocks * work_in(&launch->entry->body) > LONG_LAUNCH;
}

const char *const *tt_emulation_flags(const TtLaunch *launch) {
    // Each choice is a tail of this list.
    static const char *const flags[] = {
        "-mfma",
        "-O2",
        "-std=c++14",
        "-w",
        "-pipe",
        "-shared",
        "-fPIC",
        "-fvisibility=hidden",
        "-ffp-contract=off",
        "-fno-strict-aliasing",
        "-fno-exceptions",
        "-fno-rtti",
        "-fno-asynchronous-unwind-tables",
        NULL,
    };
    if (!looks_long(launch))
        return flags + 2;
#ifdef __x86_64__
    if (__builtin_cpu_supports("fma"))
        return flags;
#endif
    return flags + 1;
}
