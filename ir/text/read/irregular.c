// Ops with a syntax of their own: those with regions, and make_tensor_view.
#include <inttypes.h>

#include "ir/text/read/reader.h"

static bool read_body(TtReader *reader, const TtDraft *draft, int index, size_t first_name) {
    TtOp *op = draft->op;
    TtOpKind terminator = op->kind == TT_OP_IF ? TT_OP_YIELD : TT_OP_CONTINUE;
    return tt_mlir_region(reader, &op->regions[index], first_name) &&
           tt_mlir_imply_terminator(reader, &op->regions[index], terminator, op->position);
}

static bool read_types_in_parentheses(TtReader *reader) {
    return tt_mlir_list(reader, '(', ')', tt_mlir_push_type, NULL);
}

// `%c -> (types) {...} else {...}`
static bool read_if(TtReader *reader, TtDraft *draft) {
    size_t no_names = reader->names.count;
    draft->group_sizes[0] = 1;
    return tt_mlir_operand(reader, NULL) &&
           (!tt_mlir_accept(reader, TT_LEX_ARROW) || read_types_in_parentheses(reader)) &&
           read_body(reader, draft, 0, no_names) &&
           (!tt_mlir_accept_word(reader, "else") || read_body(reader, draft, 1, no_names));
}

static bool read_assignment(TtReader *reader, void *count) {
    ++*(uint32_t *)count;
    return tt_mlir_new_name(reader) && tt_mlir_expect(reader, '=') && tt_mlir_operand(reader, NULL);
}

// Gives the last `count` names and operands, a loop's carried values, the types just read.
static bool type_carried(TtReader *reader, const TtDraft *draft, size_t count) {
    size_t type_count = reader->types.count - draft->first_type;
    if (type_count != count)
        return tt_mlir_fail(reader, draft->op->position,
                            "expected a type for each of the `iter_values`: %zu, not %zu", count,
                            type_count);
    for (size_t i = 0; i < count; i++) {
        const TtType *type = reader->types.items[draft->first_type + i].type;
        reader->names.items[reader->names.count - count + i].type = type;
        if (!tt_mlir_check_type(reader, &reader->operands.items[reader->operands.count - count + i],
                                type))
            return false;
    }
    return true;
}

// `%i in (%low to %high, step %step) : type`
static bool read_range(TtReader *reader, TtDraft *draft) {
    const TtType *type = NULL;
    if (!tt_mlir_new_name(reader) || !tt_mlir_expect_word(reader, "in") ||
        !tt_mlir_expect(reader, '(') || !tt_mlir_operand(reader, NULL) ||
        !tt_mlir_expect_word(reader, "to") || !tt_mlir_operand(reader, NULL) ||
        !tt_mlir_expect(reader, ',') || !tt_mlir_expect_word(reader, "step") ||
        !tt_mlir_operand(reader, NULL) || !tt_mlir_expect(reader, ')') ||
        !tt_mlir_expect(reader, ':') || !tt_mlir_type(reader, &type))
        return false;
    reader->names.items[reader->names.count - 1].type = type;
    for (size_t i = 0; i < 3; i++) {
        draft->group_sizes[i] = 1;
        if (!tt_mlir_check_type(reader, &reader->operands.items[draft->first_operand + i], type))
            return false;
    }
    return true;
}

// The range, then `iter_values(%a = %b) -> (types) {...}`.
static bool read_for(TtReader *reader, TtDraft *draft) {
    size_t first_name = reader->names.count;
    uint32_t *carried = &draft->group_sizes[3];
    if (!tt_mlir_clauses(reader, draft, TT_LEADING) || !read_range(reader, draft))
        return false;
    if (tt_mlir_accept_word(reader, "iter_values") &&
        !(tt_mlir_list(reader, '(', ')', read_assignment, carried) &&
          tt_mlir_expect(reader, TT_LEX_ARROW) && read_types_in_parentheses(reader) &&
          type_carried(reader, draft, *carried)))
        return false;
    return read_body(reader, draft, 0, first_name);
}

// `iter_values(%a = %b) : types -> results {...}`, or `: results {...}`
static bool read_loop(TtReader *reader, TtDraft *draft) {
    size_t first_name = reader->names.count;
    int before_results = ':';
    if (tt_mlir_accept_word(reader, "iter_values")) {
        if (!tt_mlir_list(reader, '(', ')', read_assignment, &draft->group_sizes[0]) ||
            !tt_mlir_expect(reader, ':') || !tt_mlir_types(reader) ||
            !type_carried(reader, draft, draft->group_sizes[0]))
            return false;
        reader->types.count = draft->first_type;
        before_results = TT_LEX_ARROW;
    }
    return (!tt_mlir_accept(reader, before_results) || tt_mlir_types(reader)) &&
           read_body(reader, draft, 0, first_name);
}

bool tt_mlir_control_op(TtReader *reader, TtDraft *draft) {
    bool ok = false;
    switch (draft->op->kind) {
    case TT_OP_IF: ok = read_if(reader, draft); break;
    case TT_OP_FOR: ok = read_for(reader, draft); break;
    default: ok = read_loop(reader, draft); break;
    }
    return ok && tt_mlir_op_dictionary(reader, draft);
}

// cutile-rs names the arguments in a label instead.
bool tt_mlir_combine_op(TtReader *reader, TtDraft *draft) {
    size_t first_name = reader->names.count;
    return tt_mlir_regular_op(reader, draft) &&
           (tt_mlir_at(reader, '{') || tt_mlir_arguments(reader)) &&
           tt_mlir_region(reader, draft->op->regions, first_name);
}

// The shape or the strides of make_tensor_view, which must agree with its type.
typedef struct {
    const char *key;
    TtPosition start, positions[TT_MAX_RANK];
    int64_t sizes[TT_MAX_RANK];
    int count;
    uint32_t dynamic_count;
} Sizes;

static bool read_size(TtReader *reader, void *context) {
    Sizes *sizes = context;
    if (sizes->count == TT_MAX_RANK)
        return tt_mlir_fail(reader, tt_mlir_here(reader), "a view has at most %d axes",
                            TT_MAX_RANK);
    sizes->positions[sizes->count] = tt_mlir_here(reader);
    int64_t *size = &sizes->sizes[sizes->count++];
    if (tt_mlir_at(reader, TT_LEX_INTEGER) || tt_mlir_at(reader, '-'))
        return tt_mlir_integer(reader, -INT64_MAX, INT64_MAX, size);
    if (!tt_mlir_at(reader, TT_LEX_VALUE))
        return tt_mlir_expected(reader, "an integer or a value");
    *size = TT_DYNAMIC;
    sizes->dynamic_count++;
    return tt_mlir_operand(reader, NULL);
}

static bool read_sizes(TtReader *reader, Sizes *sizes) {
    if (!tt_mlir_expect(reader, ',') || !tt_mlir_expect_key(reader, sizes->key))
        return false;
    sizes->start = tt_mlir_here(reader);
    return tt_mlir_list(reader, '[', ']', read_size, sizes);
}

static bool check_sizes(TtReader *reader, const Sizes *sizes, const int64_t *typed, int rank) {
    if (sizes->count != rank)
        return tt_mlir_fail(reader, sizes->start,
                            "`%s` needs one item for each axis of the type: %d, not %d", sizes->key,
                            rank, sizes->count);
    for (int axis = 0; axis < rank; axis++) {
        if (sizes->sizes[axis] == typed[axis])
            continue;
        if (typed[axis] == TT_DYNAMIC)
            return tt_mlir_fail(reader, sizes->positions[axis],
                                "the type has `?` here, so this must be a value");
        tt_mlir_fail(reader, sizes->positions[axis], "the type has %" PRId64 " here", typed[axis]);
        return tt_error_hint(reader->error, "write the same number in both, or `?` in the type "
                                            "and a value here");
    }
    return true;
}

// `type ->`, the type of all the sizes that are values.
static bool read_size_type(TtReader *reader, const TtDraft *draft) {
    const TtType *type = NULL;
    TtPosition position = tt_mlir_here(reader);
    if (!tt_mlir_type(reader, &type))
        return false;
    if (type->kind == TT_TENSOR_VIEW) {
        tt_mlir_fail(reader, position, "expected the type of the sizes that are values");
        return tt_error_hint(reader->error, "write `: tile<i32> -> tensor_view<...>`, for example");
    }
    for (size_t i = draft->first_operand + 1; i < reader->operands.count; i++)
        if (!tt_mlir_check_type(reader, &reader->operands.items[i], type))
            return false;
    return tt_mlir_expect(reader, TT_LEX_ARROW);
}

bool tt_mlir_tensor_view_op(TtReader *reader, TtDraft *draft) {
    Sizes shape = {.key = "shape"};
    Sizes strides = {.key = "strides"};
    if (!tt_mlir_operand(reader, NULL) || !read_sizes(reader, &shape) ||
        !read_sizes(reader, &strides) || !tt_mlir_op_dictionary(reader, draft) ||
        !tt_mlir_expect(reader, ':'))
        return false;
    draft->group_sizes[0] = 1;
    draft->group_sizes[1] = shape.dynamic_count;
    draft->group_sizes[2] = strides.dynamic_count;
    if ((shape.dynamic_count + strides.dynamic_count > 0 && !read_size_type(reader, draft)) ||
        !tt_mlir_push_type(reader, NULL))
        return false;
    const TtMention *view = &reader->types.items[draft->first_type];
    if (view->type->kind != TT_TENSOR_VIEW)
        return tt_mlir_fail(reader, view->token.position, "expected a tensor_view");
    return check_sizes(reader, &shape, view->type->shape, view->type->rank) &&
           check_sizes(reader, &strides, view->type->strides, view->type->rank);
}
