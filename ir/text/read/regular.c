// Ops whose syntax follows from their row in the op table, as ir/text/syntax.h describes.
#include "ir/text/read/reader.h"

static const char *name_of(const TtDraft *draft) {
    return tt_op_info(draft->op->kind)->name;
}

static size_t operand_count(const TtReader *reader, const TtDraft *draft) {
    return reader->operands.count - draft->first_operand;
}

// Takes the comma before an operand, unless the operand is the first thing in the list.
static bool accept_operand_start(TtReader *reader, bool first) {
    if (first)
        return tt_mlir_at(reader, TT_LEX_VALUE);
    // NVIDIA's parser lets a comma come before `token =`.
    return tt_mlir_accept(reader, ',') && !tt_mlir_at_word(reader, "token");
}

static bool read_plain_group(TtReader *reader, TtDraft *draft, const TtOperandInfo *group) {
    bool first = operand_count(reader, draft) == 0 && !tt_syntax_comma_first(draft->op->kind);
    if (group->arity == TT_ONE) {
        if (!first && !tt_mlir_accept(reader, ',')) {
            tt_mlir_expected(reader, "`,`");
            return tt_error_hint(reader->error, "`%s` still needs its operand `%s`", name_of(draft),
                                 group->name);
        }
        return tt_mlir_operand(reader, NULL);
    }
    for (; accept_operand_start(reader, first); first = false) {
        if (!tt_mlir_operand(reader, NULL))
            return false;
        if (group->arity == TT_OPTIONAL)
            break;
    }
    return true;
}

// cutile-rs gives the mode as a number in the dictionary instead.
static bool read_atomic_mode(TtReader *reader, TtDraft *draft) {
    return tt_mlir_peek(reader).kind == TT_LEX_VALUE ||
           tt_mlir_clauses(reader, draft, TT_AMONG_OPERANDS);
}

static bool read_token_group(TtReader *reader) {
    return !tt_mlir_accept_word(reader, "token") ||
           (tt_mlir_expect(reader, '=') && tt_mlir_operand(reader, NULL));
}

static bool read_group(TtReader *reader, TtDraft *draft, int group) {
    const TtOperandInfo *info = &tt_op_info(draft->op->kind)->operands[group];
    switch (tt_syntax_group(draft->op->kind, group)) {
    case TT_GROUP_INDICES: return tt_mlir_list(reader, '[', ']', tt_mlir_operand, NULL);
    case TT_GROUP_TOKEN: return read_token_group(reader);
    case TT_GROUP_AFTER_MODE:
        return read_atomic_mode(reader, draft) && read_plain_group(reader, draft, info);
    default: return read_plain_group(reader, draft, info);
    }
}

static bool last_operand_is_token(const TtReader *reader, const TtDraft *draft) {
    return operand_count(reader, draft) > 0 &&
           reader->operands.items[reader->operands.count - 1].value->type->kind == TT_TOKEN;
}

static void move_last_operand(TtDraft *draft, int from) {
    draft->group_sizes[from]--;
    draft->group_sizes[from + 1]++;
}

// cutile-rs lists the token of atomic_rmw_tko after a comma, where the mask may have taken it.
static bool read_stray_token(TtReader *reader, TtDraft *draft) {
    enum { MASK = 2, TOKEN };
    if (draft->group_sizes[TOKEN] || draft->given >> TT_ATTR_ATOMIC_MODE & 1)
        return true;
    if (draft->group_sizes[MASK] && last_operand_is_token(reader, draft)) {
        move_last_operand(draft, MASK);
        return true;
    }
    draft->group_sizes[TOKEN] = tt_mlir_accept(reader, ',');
    return !draft->group_sizes[TOKEN] || tt_mlir_operand(reader, NULL);
}

static bool read_operands(TtReader *reader, TtDraft *draft) {
    for (int group = 0; tt_op_info(draft->op->kind)->operands[group].name; group++) {
        size_t before = reader->operands.count;
        if (!read_group(reader, draft, group))
            return false;
        draft->group_sizes[group] = (uint32_t)(reader->operands.count - before);
    }
    return draft->op->kind != TT_OP_ATOMIC_RMW_TKO || read_stray_token(reader, draft);
}

// Says what is wrong when the clauses end in something other than the signature's colon.
static bool fail_before_signature(TtReader *reader, const TtDraft *draft) {
    TtLexeme token = reader->lexer.token;
    TtSpelling spelling = {.word = token.text, .length = token.length};
    tt_mlir_expected(reader, "`:` and the op's types");
    if (token.kind == ',')
        return tt_error_hint(reader->error, "`%s` takes no more operands", name_of(draft));
    if (token.kind != TT_LEX_WORD || token.position.line != reader->lexer.previous_end.line)
        return false;
    for (size_t i = 0; i < draft->clause_count; i++)
        if (draft->clauses[i].keyword)
            tt_spelling_offer(&spelling, draft->clauses[i].keyword);
    if (!tt_mlir_at_type(reader))
        tt_error_hint(reader->error, "`%s` does not take `%.*s` here", name_of(draft),
                      TT_SHOW(token));
    return tt_mlir_suggest(reader, &spelling, "");
}

static bool check_operand(TtReader *reader, const TtDraft *draft, size_t operand, size_t type) {
    return tt_mlir_check_type(reader, &reader->operands.items[draft->first_operand + operand],
                              reader->types.items[draft->first_type + type].type);
}

// Checks the `count` types before the arrow against the operands that they describe.
static bool check_listed(TtReader *reader, const TtDraft *draft, const char *groups, size_t count) {
    size_t type = 0;
    for (const char *digit = groups; *digit; digit++) {
        int group = *digit - '0';
        size_t start = 0;
        for (int before = 0; before < group; before++)
            start += draft->group_sizes[before];
        size_t size = draft->group_sizes[group];
        bool shared = count - type < size;
        for (size_t i = 0; i < size; i++)
            if (!check_operand(reader, draft, start + i, shared ? type : type + i))
                return false;
        type += size;
    }
    return true;
}

typedef struct {
    size_t all, least; // they differ where one type may stand for all the indices
} TypeCount;

static TypeCount count_listed(const TtDraft *draft, const char *groups) {
    TypeCount count = {0};
    for (const char *digit = groups; *digit; digit++) {
        size_t size = draft->group_sizes[*digit - '0'];
        count.all += size;
        bool shareable =
            size > 1 && tt_syntax_group(draft->op->kind, *digit - '0') == TT_GROUP_INDICES;
        count.least += shareable ? 1 : size;
    }
    return count;
}

// Reads what comes between the colon and the arrow. A result's type stays on the stack.
static bool read_listed(TtReader *reader, TtDraft *draft, TtSignature signature) {
    TypeCount wanted = count_listed(draft, signature.groups);
    size_t results = signature.results == TT_RESULTS_LAST;
    if (wanted.all + results == 0)
        return true;
    if (!tt_mlir_accept(reader, ':'))
        return fail_before_signature(reader, draft);
    TtPosition position = tt_mlir_here(reader);
    if (!tt_mlir_types(reader))
        return false;
    size_t count = reader->types.count - draft->first_type - results;
    if (draft->op->kind == TT_OP_ATOMIC_CAS_TKO || draft->op->kind == TT_OP_ATOMIC_RMW_TKO) {
        if (count == operand_count(reader, draft)) { // cutile-rs lists every operand's
            signature.groups = "01234";
            wanted.all = count;
        }
    }
    if (count != wanted.all && count != wanted.least)
        return tt_mlir_fail(reader, position, "`%s` lists %zu type%s here, not %zu", name_of(draft),
                            wanted.all + results, wanted.all + results == 1 ? "" : "s",
                            count + results);
    if (!check_listed(reader, draft, signature.groups, count))
        return false;
    reader->types.items[draft->first_type] = reader->types.items[reader->types.count - 1];
    reader->types.count = draft->first_type + results;
    return true;
}

// Leaves `count` copies of a type on the stack, in place of what the op had there.
static bool repeat_type(TtReader *reader, const TtDraft *draft, const TtType *type, int count) {
    if (!type)
        return tt_fail_memory(reader->error);
    reader->types.count = draft->first_type;
    for (int i = 0; i < count; i++)
        if (!tt_mlir_push(reader, &reader->types, (TtMention){.type = type}))
            return false;
    return true;
}

static const TtType *operand_type(const TtReader *reader, const TtDraft *draft, size_t operand) {
    return reader->operands.items[draft->first_operand + operand].value->type;
}

static const TtType *first_type(const TtReader *reader, const TtDraft *draft) {
    return reader->types.items[draft->first_type].type;
}

// 13.1's `print` has no result, and cutile-rs leaves it out and lists the token among the values.
static bool imply_print_result(TtReader *reader, TtDraft *draft) {
    if (!draft->group_sizes[1] && last_operand_is_token(reader, draft))
        move_last_operand(draft, 0);
    return repeat_type(reader, draft, tt_type_token(&reader->module->types), 1);
}

static bool read_axis_results(TtReader *reader, const TtDraft *draft) {
    const TtMention *operand = &reader->operands.items[draft->first_operand];
    const TtType *view = operand->value->type;
    bool of_tensor = draft->op->kind == TT_OP_GET_TENSOR_SHAPE;
    if (of_tensor ? view->kind != TT_TENSOR_VIEW : !tt_is_tile_view(view))
        return tt_mlir_fail(reader, operand->token.position, "`%s` needs %s", name_of(draft),
                            of_tensor ? "a tensor_view" : "a view that is cut into tiles");
    if (view->rank == 0 && !tt_mlir_at(reader, TT_LEX_ARROW))
        return true;
    return tt_mlir_expect(reader, TT_LEX_ARROW) && tt_mlir_push_type(reader, NULL) &&
           repeat_type(reader, draft, first_type(reader, draft), view->rank);
}

// The one type of an arithmetic op is also that of its operands.
static bool check_arithmetic(TtReader *reader, const TtDraft *draft) {
    if (tt_op_info(draft->op->kind)->op_class > TT_CLASS_INTEGER)
        return true;
    for (size_t i = 0; i < operand_count(reader, draft); i++)
        if (!check_operand(reader, draft, i, 0))
            return false;
    return true;
}

// The one type of an op that makes a tile view holds that of its operand.
static bool check_view(TtReader *reader, const TtDraft *draft) {
    if (tt_op_info(draft->op->kind)->op_class != TT_CLASS_VIEW)
        return true;
    const TtMention *view = &reader->types.items[draft->first_type];
    if (!tt_is_tile_view(view->type))
        return tt_mlir_fail(reader, view->token.position, "expected the type of the result, a %s",
                            name_of(draft) + strlen("make_"));
    return tt_mlir_check_type(reader, &reader->operands.items[draft->first_operand],
                              view->type->tensor);
}

static bool read_results(TtReader *reader, TtDraft *draft, TtSignature signature) {
    switch (signature.results) {
    case TT_RESULTS_NONE: return true;
    case TT_RESULTS_LAST:
        return check_arithmetic(reader, draft) && check_view(reader, draft) &&
               repeat_type(reader, draft, first_type(reader, draft),
                           tt_op_info(draft->op->kind)->results);
    case TT_RESULTS_LIKE:
        return repeat_type(reader, draft, operand_type(reader, draft, signature.like), 1);
    case TT_RESULTS_PER_AXIS: return read_axis_results(reader, draft);
    default:
        if (draft->op->kind == TT_OP_PRINT_TKO && !tt_mlir_at(reader, TT_LEX_ARROW))
            return imply_print_result(reader, draft);
        return (tt_mlir_accept(reader, TT_LEX_ARROW) ||
                tt_mlir_expected(reader, "`->` and the result's type")) &&
               tt_mlir_types(reader);
    }
}

// NVIDIA prints a padding value without a mask in the mask's place. Its type gives it away.
static void tell_padding_from_mask(const TtReader *reader, TtDraft *draft) {
    enum { MASK = 1, PADDING };
    if (draft->op->kind != TT_OP_LOAD_PTR_TKO || draft->group_sizes[MASK] == 0 ||
        draft->group_sizes[PADDING] != 0)
        return;
    const TtType *type = operand_type(reader, draft, MASK);
    if (type == first_type(reader, draft) && type->element != TT_I1)
        move_last_operand(draft, MASK);
}

// Says what is wrong when the signature is followed by more of the same op.
static bool check_end(TtReader *reader, const TtDraft *draft) {
    TtLexeme token = reader->lexer.token;
    if (token.kind == TT_LEX_ARROW) {
        tt_mlir_fail(reader, token.position, "`%s` has no `->` here", name_of(draft));
        return tt_error_hint(reader->error, "the types before it already say what its result is");
    }
    for (size_t i = 0; i < draft->clause_count; i++)
        if (draft->clauses[i].keyword && tt_lexeme_is(&token, draft->clauses[i].keyword))
            return tt_mlir_fail(reader, token.position, "`%.*s` belongs before the `:`",
                                TT_SHOW(token));
    return true;
}

static bool read_dictionary(TtReader *reader, TtDraft *draft) {
    if (tt_mlir_accept_word(reader, "attributes") && !tt_mlir_at(reader, '{'))
        return tt_mlir_expected(reader, "`{`");
    return tt_mlir_op_dictionary(reader, draft);
}

bool tt_mlir_regular_op(TtReader *reader, TtDraft *draft) {
    TtOpClass op_class = tt_op_info(draft->op->kind)->op_class;
    if (!tt_mlir_clauses(reader, draft, TT_LEADING))
        return false;
    if (draft->constant_type)
        return read_dictionary(reader, draft) &&
               repeat_type(reader, draft, draft->constant_type, 1);
    // Some ops have their dictionary before the clauses, or before the operands.
    if ((op_class == TT_CLASS_TERMINATOR && !read_dictionary(reader, draft)) ||
        !read_operands(reader, draft) ||
        (op_class == TT_CLASS_COMBINE && !read_dictionary(reader, draft)) ||
        !tt_mlir_clauses(reader, draft, TT_TRAILING) || !read_dictionary(reader, draft))
        return false;
    TtSignature signature = tt_syntax_signature(draft->op->kind);
    if (!read_listed(reader, draft, signature) || !read_results(reader, draft, signature))
        return false;
    tell_padding_from_mask(reader, draft);
    return check_end(reader, draft);
}
