// What the parts of lowering TTIR offer one another.
#ifndef TT_IR_IMPORT_TRITON_LOWER_H
#define TT_IR_IMPORT_TRITON_LOWER_H

#include "ir/import/lower/lower.h"

typedef struct {
    TtMap functions;
    TtString launch; // the words of the `// launch:` line
    bool atomics_have_barriers;
} TtTriton;

static inline TtTriton *tt_triton(const TtLowering *l) {
    return l->state;
}

extern const TtLowerRule tt_lanewise_rules[], tt_shape_rules[], tt_matrix_rules[],
    tt_memory_rules[], tt_control_rules[], tt_claim_rules[], tt_libdevice_rules[], tt_ptx_rules[];

// The type of the block that a descriptor moves, or NULL if this is no descriptor's type.
const TtType *tt_lower_block_type(TtLowering *l, const TtMlirType *type);

#endif
