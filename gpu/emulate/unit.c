// The C++ file that an emulation compiles.
#include "gpu/emulate/emulate.h"

#include "gpu/generate/embedded.h"

void tt_emulation_unit(TtText *out, TtDialect dialect, const char *source, size_t length) {
    bool metal = dialect == TT_DIALECT_METAL;
    // The compiler's messages then count lines as the dumped source does.
    tt_text_printf(out, "%s\n%s\n%s\n#line 1 \"%s\"\n", tt_embedded_thread_h,
                   tt_embedded_common_hpp, metal ? tt_embedded_metal_hpp : tt_embedded_cuda_hpp,
                   metal ? "kernel.metal" : "kernel.cu");
    tt_text_append(out, source, length);
    tt_text_puts(out, "\n\nstatic void tt_emu_call_kernel() {\n    TT_EMU_CALL;\n}\n");
}
