// MLIR's generic form: `"name"(operands) <{properties}> (regions) {attributes} : types -> types`.
#include "ir/text/read/reader.h"

bool tt_mlir_generic_body(TtReader *reader, TtTerm *dictionary, TtItemReader *region,
                          void *context) {
    if (tt_mlir_accept(reader, '<') &&
        !(tt_mlir_dictionary(reader, dictionary) && tt_mlir_expect(reader, '>')))
        return false;
    return (!tt_mlir_at(reader, '(') || tt_mlir_list(reader, '(', ')', region, context)) &&
           tt_mlir_dictionary(reader, dictionary);
}

typedef struct {
    TtOp *op;
    int count;
} Regions;

static bool fail_region_count(TtReader *reader, const TtOp *op) {
    const TtOpInfo *info = tt_op_info(op->kind);
    return tt_mlir_fail(reader, op->position, "`%s` has %d region%s", info->name, info->regions,
                        info->regions == 1 ? "" : "s");
}

static bool read_region(TtReader *reader, void *context) {
    Regions *regions = context;
    if (regions->count == tt_op_info(regions->op->kind)->regions)
        return fail_region_count(reader, regions->op);
    return tt_mlir_region(reader, &regions->op->regions[regions->count++], reader->names.count);
}

// Without `operandSegmentSizes`, spare operands go to the first groups that can take them.
static void deal_operands(TtDraft *draft, size_t count) {
    const TtOperandInfo *groups = tt_op_info(draft->op->kind)->operands;
    for (int group = 0; groups[group].name; group++) {
        draft->group_sizes[group] = groups[group].arity == TT_ONE;
        count -= count > 0 && groups[group].arity == TT_ONE;
    }
    for (int group = 0; groups[group].name; group++) {
        size_t taken = groups[group].arity == TT_MANY ? count : 0;
        taken += groups[group].arity == TT_OPTIONAL && count > 0;
        draft->group_sizes[group] += (uint32_t)taken;
        count -= taken;
    }
}

static bool read_segments(TtReader *reader, TtDraft *draft, const TtTerm *term) {
    const TtOperandInfo *groups = tt_op_info(draft->op->kind)->operands;
    TtIntegers sizes;
    if (!tt_mlir_term_integers(reader, term, term->key.data, &sizes))
        return false;
    size_t group = 0;
    for (; groups[group].name && group < sizes.count; group++) {
        int64_t size = sizes.items[group];
        if (size < (groups[group].arity == TT_ONE) ||
            size > (groups[group].arity == TT_MANY ? INT32_MAX : 1))
            return tt_mlir_fail(reader, term->position, "the size of the group `%s` is not valid",
                                groups[group].name);
        draft->group_sizes[group] = (uint32_t)size;
    }
    return (!groups[group].name && group == sizes.count) ||
           tt_mlir_fail(reader, term->position, "expected a size for each group of operands");
}

static bool group_operands(TtReader *reader, TtDraft *draft, const TtTerm *dictionary) {
    size_t count = reader->operands.count - draft->first_operand;
    const TtTerm *segments = tt_mlir_lookup(dictionary, "operandSegmentSizes");
    if (!segments)
        deal_operands(draft, count);
    else if (!read_segments(reader, draft, segments))
        return false;
    uint64_t wanted = 0;
    for (int group = 0; group < TT_MAX_OPERAND_GROUPS; group++)
        wanted += draft->group_sizes[group];
    return wanted == count ||
           tt_mlir_fail(reader, draft->op->position, "expected %llu operands, found %zu",
                        (unsigned long long)wanted, count);
}

static bool read_operand_types(TtReader *reader, const TtDraft *draft) {
    TtPosition position = tt_mlir_here(reader);
    if (!tt_mlir_list(reader, '(', ')', tt_mlir_push_type, NULL))
        return false;
    size_t count = reader->operands.count - draft->first_operand;
    if (reader->types.count - draft->first_type != count)
        return tt_mlir_fail(reader, position, "expected a type for each operand: %zu, not %zu",
                            count, reader->types.count - draft->first_type);
    for (size_t i = 0; i < count; i++)
        if (!tt_mlir_check_type(reader, &reader->operands.items[draft->first_operand + i],
                                reader->types.items[draft->first_type + i].type))
            return false;
    reader->types.count = draft->first_type;
    return true;
}

static bool read_result_types(TtReader *reader, const TtDraft *draft) {
    if (!tt_mlir_expect(reader, TT_LEX_ARROW) || !tt_mlir_result_types(reader))
        return false;
    bool has_results = reader->types.count > draft->first_type;
    if (draft->op->kind == TT_OP_PRINT_TKO && !has_results) { // 13.1's `print`
        TtMention token = {.type = tt_type_token(&reader->module->types)};
        return token.type ? tt_mlir_push(reader, &reader->types, token)
                          : tt_fail_memory(reader->error);
    }
    if (draft->constant_type && has_results &&
        reader->types.items[draft->first_type].type != draft->constant_type)
        return tt_mlir_fail(reader, draft->op->position,
                            "a constant's value and its result must have the same type");
    return true;
}

bool tt_mlir_generic_op(TtReader *reader, TtDraft *draft) {
    TtTerm dictionary = {0};
    Regions regions = {.op = draft->op};
    if (!tt_mlir_list(reader, '(', ')', tt_mlir_operand, NULL) ||
        !tt_mlir_generic_body(reader, &dictionary, read_region, &regions))
        return false;
    if (regions.count != tt_op_info(draft->op->kind)->regions)
        return fail_region_count(reader, draft->op);
    return tt_mlir_expect(reader, ':') && read_operand_types(reader, draft) &&
           group_operands(reader, draft, &dictionary) &&
           tt_mlir_apply_dictionary(reader, draft, &dictionary) && read_result_types(reader, draft);
}
