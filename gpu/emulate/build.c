// How the host's C++ compiler builds an emulation.
#include "gpu/emulate/emulate.h"

#include "gpu/generate/embedded.h"
#include "ir/base/process.h"

bool tt_emulation_find_compiler(TtText *path, TtError *error) {
    const char *chosen = tt_setting("TILETEST_CXX");
    if (chosen)
        return tt_program_find(chosen, path) ||
               tt_fail(error, TT_UNSUPPORTED, "TILETEST_CXX names no program: %s", chosen);
    const char *names[] = {tt_setting("CXX"), "c++", "g++", "clang++"};
    for (size_t i = 0; i < TT_COUNT(names); i++)
        if (names[i] && tt_program_find(names[i], path))
            return true;
    tt_fail(error, TT_UNSUPPORTED, "no C++ compiler was found");
    return tt_error_hint(error, "install g++ or clang++, or name one in TILETEST_CXX");
}

void tt_emulation_unit(TtText *out, TtDialect dialect, const char *source, size_t length) {
    bool metal = dialect == TT_DIALECT_METAL;
    // The compiler's messages then count lines as the dumped source does.
    tt_text_printf(out, "%s\n%s\n%s\n#line 1 \"%s\"\n", tt_embedded_thread_h,
                   tt_embedded_common_hpp, metal ? tt_embedded_metal_hpp : tt_embedded_cuda_hpp,
                   metal ? "kernel.metal" : "kernel.cu");
    tt_text_append(out, source, length);
    tt_text_puts(out, "\n\nstatic void tt_emu_call_kernel() {\n    TT_EMU_CALL;\n}\n");
}

// Optimising takes several times as long as the rest of a compile, so only a launch that looks long
// gets it.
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

bool tt_emulation_looks_long(const TtLaunch *launch) {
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
    if (!tt_emulation_looks_long(launch))
        return flags + 2;
#ifdef __x86_64__
    if (__builtin_cpu_supports("fma"))
        return flags;
#endif
    return flags + 1;
}
