// The form that Enceladus prints: its types, and what every op and region must look like.
#include "ir/import/enceladus/lower.h"

// ---- Types ----

static bool has_form(const TtMlirType *type, const char *name, bool has_shape) {
    return tt_lexeme_is(&type->name, name) && type->inner && (type->shape.count > 0) == has_shape;
}

bool tt_enceladus_is_descriptor(const TtMlirType *type) {
    return has_form(type, "desc", true);
}

static TtElement element_of(TtLowering *l, const TtMlirType *type) {
    static const char NAMES[] = "i1 i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32";
    static const TtElement ELEMENTS[] = {TT_I1,  TT_I8,  TT_I16, TT_I32, TT_I64,  TT_I8,
                                         TT_I16, TT_I32, TT_I64, TT_F16, TT_BF16, TT_F32};
    int index = tt_lower_find_word(NAMES, type->name.text, type->name.length);
    if (index >= 0 && !type->inner)
        return ELEMENTS[index];
    tt_lower_fail(l, "expected one of the types `%s`, found `%.*s%s`", NAMES, TT_SHOW(type->name),
                  type->inner ? "<...>" : "");
    return TT_I32;
}

// A descriptor gives the type of its block.
void tt_enceladus_read_type(TtLowering *l, const TtMlirType *written, TtType *tile) {
    bool is_descriptor = tt_enceladus_is_descriptor(written);
    if (is_descriptor || has_form(written, "tile", true)) {
        for (; tile->rank < (int)written->shape.count; tile->rank++)
            tile->shape[tile->rank] = written->shape.items[tile->rank];
        written = written->inner;
    }
    if (is_descriptor && tile->rank > TT_MAX_DESCRIPTOR_RANK)
        tt_lower_unsupported(l, "a descriptor with more than %d axes", TT_MAX_DESCRIPTOR_RANK);
    if (!is_descriptor && has_form(written, "ptr", false)) {
        tile->element = TT_PTR;
        tile->pointee = element_of(l, written->inner);
    } else {
        tile->element = element_of(l, written);
    }
}

static bool is_same_type(const TtMlirType *a, const TtMlirType *b) {
    for (; a && b; a = a->inner, b = b->inner) {
        if (a->name.length != b->name.length || a->shape.count != b->shape.count ||
            memcmp(a->name.text, b->name.text, a->name.length) != 0)
            return false;
        for (uint32_t axis = 0; axis < a->shape.count; axis++)
            if (a->shape.items[axis] != b->shape.items[axis])
                return false;
    }
    return a == b;
}

void tt_enceladus_need_alike(TtLowering *l, uint32_t first, uint32_t end) {
    for (uint32_t i = first + 1; i < end; i++)
        if (!is_same_type(tt_mlir_op_type(l->op, first), tt_mlir_op_type(l->op, i)))
            tt_lower_fail(l, "its operands must have one type");
}

int tt_enceladus_choice(TtLowering *l, const char *attribute, const char *words) {
    TtString word = tt_lower_string(l, attribute);
    int index = tt_lower_find_word(words, word.data, word.length);
    if (index < 0)
        tt_lower_unsupported(l, "`%.*s` with `%s = \"%.80s\"`", TT_SHOW(l->op->name), attribute,
                             word.data);
    return index < 0 ? 0 : index;
}

// ---- Ops ----

static bool is(const TtMlirOp *op, const char *name) {
    return tt_lexeme_is(&op->name, name);
}

static const TtMlirType *result_type(const TtMlirOp *op, uint32_t index) {
    return tt_mlir_op_type(op, op->operands.count + index);
}

static const TtMlirType *declared_type(const TtMlirUse *use) {
    return use->op ? result_type(use->op, use->id - use->op->results.items[0].id) : use->type;
}

static void check_signature(TtLowering *l, const TtMlirOp *op) {
    if (op->words.count || op->successors.count || op->literal.kind != TT_TERM_UNIT ||
        op->result_count != op->results.count)
        tt_lower_fail(l, "expected `\"name\"(operands) {attributes} : (types) -> types`");
    if (op->arrow != op->operands.count || op->types.count != op->arrow + op->result_count)
        tt_lower_fail(l, "expected the types of %u operands, `->`, and the types of %u results",
                      op->operands.count, op->result_count);
    for (uint32_t i = 0; !l->b.failed && i < op->types.count; i++)
        tt_lower_type(l, op->types.items[i]);
    for (uint32_t i = 0; !l->b.failed && i < op->operands.count; i++) {
        const TtMlirUse *use = &op->operands.items[i];
        if (!is_same_type(op->types.items[i], declared_type(use)))
            tt_lower_fail(l, "`%.*s` was defined with another type", TT_SHOW(use->token));
        bool takes_one = i == 0 && (is(op, "desc_load") || is(op, "desc_store"));
        if (tt_enceladus_is_descriptor(op->types.items[i]) && !takes_one && !is(op, "for") &&
            !is(op, "yield"))
            tt_lower_fail(l, "`%.*s` is a descriptor", TT_SHOW(use->token));
    }
}

static bool combines(const TtMlirOp *op) {
    return is(op, "reduce") || is(op, "scan");
}

static uint32_t region_count(const TtMlirOp *op) {
    if (combines(op))
        return !tt_mlir_lookup(&op->attributes, "kind");
    return is(op, "if") || is(op, "while") ? 2 : is(op, "for");
}

static const TtMlirType *element_type(const TtMlirOp *op, uint32_t operand) {
    const TtMlirType *type = tt_mlir_op_type(op, operand);
    return type ? type->inner : NULL;
}

// These two give NULL past the last.
static const TtMlirType *argument_type(const TtMlirOp *op, uint32_t index) {
    uint32_t count = op->operands.count;
    if (combines(op))
        return index < 2 * count ? element_type(op, index % count) : NULL;
    return is(op, "for") && index + 2 < count ? op->types.items[index ? index + 2 : 0] : NULL;
}

static const TtMlirType *yielded_type(const TtMlirOp *op, uint32_t index) {
    if (combines(op))
        return index < op->operands.count ? element_type(op, index) : NULL;
    return result_type(op, index);
}

static const TtMlirOp *check_body(TtLowering *l, const TtMlirOp *owner, const TtMlirBlock *body,
                                  const char *terminator);

static void check_region(TtLowering *l, const TtMlirOp *op, const TtMlirBlock *body) {
    TtMlirDefinitions arguments = body->arguments;
    for (uint32_t i = 0; i <= arguments.count; i++)
        if (!is_same_type(i < arguments.count ? arguments.items[i].type : NULL,
                          argument_type(op, i)))
            tt_lower_fail(l, "the arguments of its region do not fit its operands");
    const TtMlirOp *yield = check_body(l, op, body, "yield");
    for (uint32_t i = 0; !l->b.failed && i <= yield->operands.count; i++)
        if (!is_same_type(tt_mlir_op_type(yield, i), yielded_type(op, i)))
            tt_lower_fail(l, "what its region yields does not fit its results");
}

static void check_op(TtLowering *l, const TtMlirOp *op) {
    check_signature(l, op);
    if (op->regions.count != region_count(op))
        tt_lower_fail(l, "expected %u regions, found %u", region_count(op), op->regions.count);
    for (uint32_t i = 0; !l->b.failed && !is(op, "while") && i < op->regions.count; i++)
        check_region(l, op, op->regions.items[i]);
}

// Returns the terminator, unless it has failed.
static const TtMlirOp *check_body(TtLowering *l, const TtMlirOp *owner, const TtMlirBlock *body,
                                  const char *terminator) {
    const TtMlirOp *last = NULL;
    for (const TtMlirOp *op = body->first; op && !l->b.failed; last = op, op = op->next) {
        tt_lower_move_to(l, op);
        if ((is(op, "yield") || is(op, "return")) &&
            (op->next || op->result_count || !is(op, terminator)))
            tt_lower_fail(l, "it cannot stand here, or have results");
        check_op(l, op);
    }
    tt_lower_move_to(l, owner);
    if (body->next || !last || !is(last, terminator))
        tt_lower_fail(l, "its region must be one block that ends in `%s`", terminator);
    return last ? last : owner;
}

void tt_enceladus_check_form(TtLowering *l, const TtMlirOp *function) {
    check_body(l, function, function->regions.items[0], "return");
}
