#include "ir/bytecode/format.h"

TtTypeCode tt_bc_element_code(TtElement element) {
    static const TtTypeCode codes[TT_ELEMENT_COUNT] = {
        [TT_I1] = {0, TT_V13_1},
        [TT_I8] = {1, TT_V13_1},
        [TT_I16] = {2, TT_V13_1},
        [TT_I32] = {3, TT_V13_1},
        [TT_I64] = {4, TT_V13_1},
        [TT_F16] = {5, TT_V13_1},
        [TT_BF16] = {6, TT_V13_1},
        [TT_F32] = {7, TT_V13_1},
        [TT_TF32] = {8, TT_V13_1},
        [TT_F64] = {9, TT_V13_1},
        [TT_F8E4M3FN] = {10, TT_V13_1},
        [TT_F8E5M2] = {11, TT_V13_1},
        [TT_F8E8M0FNU] = {18, TT_V13_2},
        [TT_F4E2M1FN] = {19, TT_V13_3},
        [TT_I4] = {22, TT_V13_3},
        [TT_F8E5M3FNU] = {130, TT_V13_4},
        [TT_PTR] = {TT_TAG_POINTER, TT_V13_1},
    };
    return codes[element];
}

TtTypeCode tt_bc_kind_code(TtTypeKind kind) {
    static const TtTypeCode codes[] = {
        [TT_TILE] = {TT_TAG_TILE, TT_V13_1},
        [TT_TOKEN] = {TT_TAG_TOKEN, TT_V13_1},
        [TT_TENSOR_VIEW] = {TT_TAG_TENSOR_VIEW, TT_V13_1},
        [TT_PARTITION_VIEW] = {TT_TAG_PARTITION_VIEW, TT_V13_1},
        [TT_STRIDED_VIEW] = {TT_TAG_STRIDED_VIEW, TT_V13_3},
        [TT_GATHER_SCATTER_VIEW] = {TT_TAG_GATHER_SCATTER_VIEW, TT_V13_3},
    };
    return codes[kind];
}

size_t tt_bc_element_bytes(TtElement element) {
    return ((size_t)tt_format(element)->bits + 7) / 8;
}

TtOpLayout tt_bc_layout(TtOpKind kind, TtVersion version) {
    const TtOpInfo *info = tt_op_info(kind);
    TtOpLayout layout = {.has_tokens = kind != TT_OP_PRINT_TKO || version >= TT_V13_2};
    int many = 0;
    int optional = 0;
    for (; info->operands[layout.groups].name; layout.groups++) {
        many += info->operands[layout.groups].arity == TT_MANY;
        optional += info->operands[layout.groups].arity == TT_OPTIONAL;
    }
    layout.counts_results = many > 0 || info->results == TT_ANY_RESULTS;
    layout.counts_operands = many == 1 && optional == 0;
    layout.has_flags = optional > 0 && layout.has_tokens;
    for (const TtAttributeUse *use = info->attributes; use->kind != TT_ATTR_NONE; use++)
        layout.has_flags |= use->since <= version && tt_attribute_info(use->kind)->optional;
    return layout;
}
