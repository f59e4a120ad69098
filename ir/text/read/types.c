// Types.
#include "ir/text/read/reader.h"
#include "ir/verify/verify.h"

static const char *const KINDS[] = {
    [TT_TILE] = "tile",
    [TT_TOKEN] = "token",
    [TT_TENSOR_VIEW] = "tensor_view",
    [TT_PARTITION_VIEW] = "partition_view",
    [TT_STRIDED_VIEW] = "strided_view",
    [TT_GATHER_SCATTER_VIEW] = "gather_scatter_view",
};

bool tt_mlir_element_named(const TtLexeme *token, TtElement *element) {
    static const struct {
        const char *name;
        TtElement element;
    } OTHER_SPELLINGS[] = {
        {"f8e4m3fn", TT_F8E4M3FN},   {"f8e5m2", TT_F8E5M2},       {"f8e8m0fnu", TT_F8E8M0FNU},
        {"f4e2m1fn", TT_F4E2M1FN},   {"f8e5m3fnu", TT_F8E5M3FNU}, {"fnv8e5m3fnu", TT_F8E5M3FNU},
        {"f8E5M3FNU", TT_F8E5M3FNU},
    };
    if (tt_element_named(token->text, token->length, element))
        return true;
    for (size_t i = 0; i < TT_COUNT(OTHER_SPELLINGS); i++) {
        if (tt_lexeme_is(token, OTHER_SPELLINGS[i].name)) {
            *element = OTHER_SPELLINGS[i].element;
            return true;
        }
    }
    return false;
}

bool tt_mlir_element(TtReader *reader, TtElement *element) {
    if (tt_mlir_element_named(&reader->lexer.token, element))
        return tt_mlir_accept(reader, TT_LEX_WORD);
    const char *names[TT_PTR];
    for (int i = 0; i < TT_PTR; i++)
        names[i] = tt_format((TtElement)i)->name;
    size_t none = 0;
    return tt_mlir_choice(reader, "an integer or float type", names, TT_PTR, &none);
}

static bool at_pointer(const TtReader *reader) {
    return tt_mlir_at_word(reader, "ptr") || tt_mlir_at_word(reader, "!" TT_DIALECT "ptr");
}

// Reads `, <none>` if it is there: 13.4 can say that a pointer has no special property.
static bool skip_pointer_attribute(TtReader *reader) {
    if (!tt_mlir_accept(reader, ','))
        return true;
    if (tt_mlir_at_word(reader, "#" TT_DIALECT "ptr_attr"))
        tt_mlir_take(reader);
    return tt_mlir_expect(reader, '<') && tt_mlir_expect_word(reader, "none") &&
           tt_mlir_expect(reader, '>');
}

static bool read_element_or_pointer(TtReader *reader, TtType *type) {
    if (!at_pointer(reader))
        return tt_mlir_element(reader, &type->element);
    tt_mlir_take(reader);
    type->element = TT_PTR;
    return tt_mlir_expect(reader, '<') && tt_mlir_element(reader, &type->pointee) &&
           skip_pointer_attribute(reader) && tt_mlir_expect(reader, '>');
}

static bool check_room(TtReader *reader, int count) {
    return count < TT_MAX_RANK ||
           tt_mlir_fail(reader, tt_mlir_here(reader), "a type has at most %d axes", TT_MAX_RANK);
}

static bool read_extent(TtReader *reader, TtType *type) {
    TtLexeme *token = &reader->lexer.token;
    if (!check_room(reader, type->rank))
        return false;
    int64_t *extent = &type->shape[type->rank++];
    if (token->kind == '?') {
        if (type->kind != TT_TENSOR_VIEW)
            return tt_mlir_fail(reader, token->position,
                                "a tile's shape is fixed; only a tensor_view may have `?`");
        *extent = TT_DYNAMIC;
        return tt_mlir_accept(reader, '?');
    }
    if (token->kind == TT_LEX_INTEGER && token->length > 1 && token->text[1] == 'x')
        token->length = 1; // `0x4xf32` is not hex
    return tt_mlir_integer(reader, 0, INT64_MAX, extent);
}

static bool accept_times(TtReader *reader) {
    if (!tt_mlir_at(reader, TT_LEX_WORD) || reader->lexer.token.text[0] != 'x')
        return false;
    tt_lex_split(&reader->lexer, 1);
    return true;
}

// `4x?xf32`
static bool read_shape_and_element(TtReader *reader, TtType *type) {
    while (tt_mlir_at(reader, TT_LEX_INTEGER) || tt_mlir_at(reader, '?')) {
        if (!read_extent(reader, type))
            return false;
        if (!accept_times(reader))
            return tt_mlir_expected(reader, "`x` and the element type");
    }
    return read_element_or_pointer(reader, type);
}

typedef struct {
    int64_t items[TT_MAX_RANK];
    int count;
    bool are_strides; // of a tensor view: 64 bits wide, positive or `?`
} PerAxis;

static bool read_axis_item(TtReader *reader, void *context) {
    PerAxis *list = context;
    if (!check_room(reader, list->count))
        return false;
    int64_t *item = &list->items[list->count++];
    if (!list->are_strides)
        return tt_mlir_integer(reader, INT32_MIN, INT32_MAX, item);
    *item = TT_DYNAMIC;
    return tt_mlir_accept(reader, '?') || tt_mlir_integer(reader, 1, INT64_MAX, item);
}

// `key = [...]`, with an item for each axis.
static bool read_per_axis(TtReader *reader, const char *key, int rank, PerAxis *list) {
    TtPosition position = tt_mlir_here(reader);
    if (!tt_mlir_expect_key(reader, key) || !tt_mlir_list(reader, '[', ']', read_axis_item, list))
        return false;
    return list->count == rank ||
           tt_mlir_fail(reader, position, "`%s` needs one item for each axis: %d, not %d", key,
                        rank, list->count);
}

static bool read_strides(TtReader *reader, const char *key, TtType *type) {
    PerAxis strides = {.are_strides = type->kind == TT_TENSOR_VIEW};
    if (!read_per_axis(reader, key, type->rank, &strides))
        return false;
    memcpy(type->strides, strides.items, sizeof type->strides);
    return true;
}

static bool read_tensor_view(TtReader *reader, TtType *type) {
    // cutile-rs writes one of rank 0 as `tensor_view<xf32, strides=[]>`.
    bool stray_times = accept_times(reader);
    if (!(stray_times ? read_element_or_pointer : read_shape_and_element)(reader, type))
        return false;
    if (type->rank == 0 && !stray_times) {
        TtLexeme next = tt_mlir_peek(reader);
        if (tt_lexeme_is(&next, "strides"))
            return tt_mlir_fail(reader, next.position, "a tensor_view of rank 0 has no strides");
    } else if (!tt_mlir_accept(reader, ',')) {
        return tt_mlir_expected(reader, "`, strides=[...]`");
    } else if (!read_strides(reader, "strides", type)) {
        return false;
    }
    return skip_pointer_attribute(reader);
}

// `tile=(4x8),`
static bool read_view_tile(TtReader *reader, TtType *type) {
    if (!tt_mlir_expect_key(reader, "tile") || !tt_mlir_expect(reader, '('))
        return false;
    if (!tt_mlir_at(reader, ')')) {
        do {
            if (!read_extent(reader, type))
                return false;
        } while (accept_times(reader));
    }
    return tt_mlir_expect(reader, ')') && tt_mlir_expect(reader, ',');
}

static bool read_padding(TtReader *reader, TtType *type) {
    static const char *const WORDS[] = {"zero", "neg_zero", "nan", "pos_inf", "neg_inf"};
    size_t choice = 0;
    if (type->padding || !tt_mlir_accept_word(reader, "padding_value"))
        return true;
    if (!tt_mlir_expect(reader, '=') ||
        !tt_mlir_choice(reader, "a padding value", WORDS, TT_COUNT(WORDS), &choice))
        return false;
    type->padding = (TtPadding)(TT_PAD_ZERO + choice);
    return tt_mlir_expect(reader, ',');
}

static bool read_viewed_tensor(TtReader *reader, TtType *type) {
    TtPosition position = tt_mlir_here(reader);
    if (!tt_mlir_deepen(reader, &reader->terms_open) || !tt_mlir_type(reader, &type->tensor))
        return false;
    reader->terms_open--;
    type->element = type->tensor->element;
    return type->tensor->kind == TT_TENSOR_VIEW ||
           tt_mlir_fail(reader, position, "expected a tensor_view, found a %s",
                        type->tensor->bare ? "scalar" : KINDS[type->tensor->kind]);
}

static bool read_axis_choice(TtReader *reader, TtType *type) {
    for (int axis = 0; axis < type->rank; axis++)
        type->dim_map[axis] = axis;
    if (type->kind == TT_GATHER_SCATTER_VIEW) {
        int64_t axis = 0;
        if (!tt_mlir_expect(reader, ',') || !tt_mlir_expect_key(reader, "sparse_dim") ||
            !tt_mlir_integer(reader, 0, UINT32_MAX, &axis))
            return false;
        type->sparse_dim = (uint32_t)axis;
    } else if (tt_mlir_accept(reader, ',')) {
        PerAxis map = {0};
        if (!read_per_axis(reader, "dim_map", type->rank, &map))
            return false;
        for (int axis = 0; axis < type->rank; axis++)
            type->dim_map[axis] = (int32_t)map.items[axis];
    }
    return true;
}

static bool read_tile_view(TtReader *reader, TtType *type) {
    // NVIDIA puts the padding after the traversal strides, and cutile-rs before.
    if (!read_view_tile(reader, type) || !read_padding(reader, type))
        return false;
    if (type->kind == TT_STRIDED_VIEW &&
        !(read_strides(reader, "traversal_strides", type) && tt_mlir_expect(reader, ',')))
        return false;
    return read_padding(reader, type) && read_viewed_tensor(reader, type) &&
           read_axis_choice(reader, type);
}

static bool read_parameters(TtReader *reader, TtType *type) {
    switch (type->kind) {
    case TT_TILE: return read_shape_and_element(reader, type);
    case TT_TENSOR_VIEW: return read_tensor_view(reader, type);
    default: return read_tile_view(reader, type);
    }
}

static bool kind_named(TtLexeme token, TtTypeKind *kind) {
    tt_mlir_drop_dialect(&token);
    for (*kind = TT_TILE; *kind < TT_COUNT(KINDS); ++*kind)
        if (tt_lexeme_is(&token, KINDS[*kind]))
            return true;
    return false;
}

static bool at_bare_type(const TtReader *reader) {
    TtElement element;
    return at_pointer(reader) || tt_mlir_element_named(&reader->lexer.token, &element);
}

bool tt_mlir_at_type(const TtReader *reader) {
    TtTypeKind kind;
    return tt_mlir_at(reader, TT_LEX_TYPE) || kind_named(reader->lexer.token, &kind) ||
           at_bare_type(reader);
}

static bool intern(TtReader *reader, const TtType *draft, TtPosition position,
                   const TtType **type) {
    *type = tt_type_intern(&reader->module->types, draft);
    if (!*type)
        return tt_fail_memory(reader->error);
    return tt_verify_type(*type, reader->error) ||
           tt_error_locate(reader->error, &reader->module->source, position);
}

static bool read_type_alias(TtReader *reader, const TtType **type) {
    TtLexeme name = tt_mlir_take(reader);
    const TtTerm *term = tt_mlir_alias(reader, &name);
    if (term)
        *type = term->type;
    return term != NULL;
}

static bool fail_no_type(TtReader *reader) {
    tt_mlir_drop_dialect(&reader->lexer.token);
    size_t none = 0;
    return tt_mlir_choice(reader, "a type", KINDS, TT_COUNT(KINDS), &none);
}

bool tt_mlir_type(TtReader *reader, const TtType **type) {
    TtLexeme token = reader->lexer.token;
    TtType draft = {0};
    if (at_bare_type(reader)) {
        draft.bare = true;
        return read_element_or_pointer(reader, &draft) &&
               intern(reader, &draft, token.position, type);
    }
    if (!kind_named(token, &draft.kind)) {
        bool is_alias = token.kind == TT_LEX_TYPE && !memchr(token.text, '.', token.length);
        return is_alias ? read_type_alias(reader, type) : fail_no_type(reader);
    }
    tt_mlir_take(reader);
    if (draft.kind != TT_TOKEN && !(tt_mlir_expect(reader, '<') &&
                                    read_parameters(reader, &draft) && tt_mlir_expect(reader, '>')))
        return false;
    return intern(reader, &draft, token.position, type);
}

bool tt_mlir_push_type(TtReader *reader, void *unused) {
    (void)unused;
    TtMention mention = {.token = reader->lexer.token};
    return tt_mlir_type(reader, &mention.type) && tt_mlir_push(reader, &reader->types, mention);
}

bool tt_mlir_types(TtReader *reader) {
    while (tt_mlir_push_type(reader, NULL)) {
        if (!tt_mlir_accept(reader, ','))
            return true;
        // A comma promises more, so what follows it is at fault even on a later line.
        reader->lexer.previous_end = tt_mlir_here(reader);
    }
    return false;
}

bool tt_mlir_result_types(TtReader *reader) {
    return tt_mlir_at(reader, '(') ? tt_mlir_list(reader, '(', ')', tt_mlir_push_type, NULL)
                                   : tt_mlir_push_type(reader, NULL);
}
