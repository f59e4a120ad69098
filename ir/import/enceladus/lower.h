// What the parts of lowering Enceladus's IR offer one another.
//
// The form of every op has been checked before any rule runs. So a rule may rely on a written type
// for each operand and each result, and on its operands having those types.
#ifndef TT_IR_IMPORT_ENCELADUS_LOWER_H
#define TT_IR_IMPORT_ENCELADUS_LOWER_H

#include "ir/import/lower/lower.h"

extern const TtLowerRule tt_enceladus_lanewise_rules[], tt_enceladus_shape_rules[],
    tt_enceladus_combine_rules[], tt_enceladus_memory_rules[], tt_enceladus_control_rules[],
    tt_enceladus_check_rules[];

// ---- form.c ----

void tt_enceladus_read_type(TtLowering *l, const TtMlirType *written, TtType *tile);
bool tt_enceladus_is_descriptor(const TtMlirType *type);
// Checks the structure and the written types of a function's body.
void tt_enceladus_check_form(TtLowering *l, const TtMlirOp *function);
// Fails unless the operands from `first` to before `end` are written with one type.
void tt_enceladus_need_alike(TtLowering *l, uint32_t first, uint32_t end);
// Which of `words` the string attribute is.
int tt_enceladus_choice(TtLowering *l, const char *attribute, const char *words);

// Signedness is in the written type alone. An i1 is 0 or 1.
static inline bool tt_enceladus_is_signed(const TtLowering *l, uint32_t operand) {
    return !tt_lower_is_unsigned(tt_mlir_op_type(l->op, operand));
}

// An operand of an integer type, by its value.
static inline TtValue *tt_enceladus_i64(TtLowering *l, TtValue *const *x, uint32_t operand) {
    return tt_make_resize(&l->b, x[operand], TT_I64, tt_enceladus_is_signed(l, operand));
}

// ---- lanewise.c ----

// f16 and bf16 compute in f32, and are rounded again. These leave every other type as it is.
TtValue *tt_enceladus_widen(TtBuilder *b, TtValue *x);
TtValue *tt_enceladus_narrow(TtBuilder *b, TtValue *x, TtElement element);

// ---- threads.c ----

// Makes a scalar load one lane for each SIMD group where they all need its value, so that it is
// seen to race with a scalar store, which one thread makes.
void tt_enceladus_repeat_loads(TtLowering *l, TtEntry *entry, int64_t simd_groups);

#endif
