// From a file of TTIR to a module: its functions, their parameters, and the launch's options.
#include "ir/import/triton/lower.h"
#include "ir/import/triton/triton.h"

bool tt_is_ttir(const char *text, size_t length) {
    TtLexer lexer;
    if (length > INT32_MAX)
        return false;
    for (tt_lex_start(&lexer, text, length); lexer.token.kind != TT_LEX_END; tt_lex_next(&lexer)) {
        TtLexeme token = lexer.token;
        if (tt_lexeme_is(&token, "tt.func"))
            return true;
        if (tt_lexeme_is(&token, "entry") || tt_mlir_drop_dialect(&token))
            return false;
    }
    return false;
}

// ---- One line may be `// launch: key=value key=value ...` ----

static TtString launch_words(const char *line, const char *end) {
    static const char START[] = "// launch:";
    if ((size_t)(end - line) < strlen(START) || memcmp(line, START, strlen(START)) != 0)
        return (TtString){"", 0};
    TtString words = {line + strlen(START), 0};
    while (words.data + words.length < end && !strchr("\r\n", words.data[words.length]))
        words.length++;
    return words;
}

TtString tt_triton_launch_words(const TtSource *source) {
    static const char BOM[] = "\xEF\xBB\xBF";
    const char *line = source->text, *end = line + source->length;
    line += source->length >= strlen(BOM) && memcmp(line, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0;
    for (;;) {
        TtString words = launch_words(line, end);
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        if (words.length || !newline)
            return words;
        line = newline + 1;
    }
}

// Moves `line` past the next ` key=`, and reads the number there. Its fraction counts thousandths,
// so that 3.10 is more than 3.9.
static bool next_option(TtString *line, const char *key, uint64_t *thousandths) {
    size_t length = strlen(key);
    for (; line->length >= length + 2; line->data++, line->length--) {
        const char *at = line->data, *end = at + line->length;
        if (*at != ' ' || memcmp(at + 1, key, length) != 0 || at[length + 1] != '=')
            continue;
        uint64_t parts[2] = {0};
        at += length + 2;
        for (size_t part = 0; part < 2; part++, at += at < end && *at == '.')
            for (; at < end && tt_syntax_is_digit(*at); at++)
                parts[part] = parts[part] * 10 + (uint64_t)(*at - '0');
        *thousandths = parts[0] * 1000 + parts[1];
        *line = (TtString){at, (size_t)(end - at)};
        return true;
    }
    return false;
}

static bool has_option(TtString line, const char *key, uint32_t value) {
    for (uint64_t given = 0; next_option(&line, key, &given);)
        if (given == UINT64_C(1000) * value)
            return true;
    return false;
}

static void read_options(TtLowering *l) {
    TtString line = tt_triton(l)->launch = tt_triton_launch_words(&l->b.module->source);
    uint64_t version = 0;
    l->b.module->unfused = has_option(line, "enable_fp_fusion", 0);
    tt_triton(l)->atomics_have_barriers =
        !next_option(&line, "version", &version) || version >= 3009;
}

// ---- Types ----

static TtElement element_of(TtLowering *l, const TtMlirType *type) {
    TtLexeme name = type->name;
    TtElement element = TT_I32;
    if (name.length > 2 && strchr("su", name.text[0]) && name.text[1] == 'i') {
        name.text++;
        name.length--;
    }
    if (!tt_lexeme_is(&name, "index") &&
        (type->inner || !tt_element_named(name.text, name.length, &element) ||
         tt_is_nibble(element) || element == TT_TF32))
        tt_lower_unsupported(l, "the type `%.*s`", TT_SHOW(type->name));
    return element;
}

static void read_type(TtLowering *l, const TtMlirType *type, TtType *tile) {
    if (type->inner && !tt_lexeme_is(&type->name, "!tt.ptr") &&
        (type->shape.count || tt_lexeme_is(&type->name, "tensor"))) {
        for (; tile->rank < (int)type->shape.count; tile->rank++)
            tile->shape[tile->rank] = type->shape.items[tile->rank];
        type = type->inner;
    }
    if (type->inner && tt_lexeme_is(&type->name, "!tt.ptr")) {
        tile->element = TT_PTR;
        tile->pointee = element_of(l, type->inner);
    } else {
        tile->element = element_of(l, type);
    }
}

// ---- Entries ----

static const TtType *parameter_type(TtLowering *l, const TtMlirType *type) {
    if (!type)
        return tt_lower_fail(l, "a parameter has no type")->type;
    const TtType *block = tt_lower_block_type(l, type);
    return block ? tt_build_pointer_type(&l->b, block->element, 0, NULL) : tt_lower_type(l, type);
}

// A descriptor from the host arrives as its base. Its sizes and then its strides follow it.
static TtValue *host_descriptor(TtLowering *l, TtOperands parameters, uint32_t index, int rank) {
    TtBuilder *b = &l->b;
    TtValue *const *x = parameters.values + index;
    if (parameters.count - index <= 2 * (uint32_t)rank)
        return tt_lower_unsupported(l, "a descriptor that its sizes and strides do not follow");
    const TtType *flag = tt_build_tile_type(b, TT_I1, 0, NULL);
    TtDescriptor parts = {.base = x[0]};
    parts.pads_with_nan =
        tt_build_splat(b, flag, has_option(tt_triton(l)->launch, "nan_padding", index));
    parts.rounds_to_tf32 =
        tt_build_splat(b, flag, has_option(tt_triton(l)->launch, "round_tf32", index));
    for (int axis = 0; axis < rank; axis++) {
        parts.sizes[axis] = tt_make_resize(b, x[1 + axis], TT_I64, true);
        parts.strides[axis] = tt_make_resize(b, x[1 + rank + axis], TT_I64, true);
    }
    return tt_lower_descriptor(l, &parts, rank);
}

static TtOperands lower_parameters(TtLowering *l, TtEntry *entry, TtMlirDefinitions names) {
    TtBuilder *b = &l->b;
    tt_build_enter(b, &entry->body, (TtTypeList){NULL, names.count});
    for (uint32_t i = 0; i < names.count; i++) {
        const TtType *type = parameter_type(l, names.items[i].type);
        TtValue *parameter = tt_build_argument(b, &entry->body, i);
        parameter->type = type;
        tt_lower_name(l, parameter, tt_lower_parameter_name(l, &names.items[i]), 0);
    }
    TtOperands parameters = tt_lower_array(l, entry->body.arguments, names.count);
    TtValue **values = tt_lower_values(l, names.count);
    for (uint32_t i = 0; !b->failed && i < names.count; i++) {
        const TtType *block = tt_lower_block_type(l, names.items[i].type);
        values[i] = block ? host_descriptor(l, parameters, i, block->rank) : parameters.values[i];
        if (!block)
            tt_lower_divisibility(l, &names.items[i], "tt.divisibility", values[i]);
    }
    return b->failed ? TT_NO_VALUES : (TtOperands){values, names.count};
}

// ---- The module ----

static void add_function(TtLowering *l, const TtMlirOp *function) {
    TtString name = tt_lower_string(l, NULL);
    void **slot = tt_map_put(&tt_triton(l)->functions, name.data, name.length);
    if (!slot)
        l->b.failed = true;
    else if (*slot)
        tt_lower_fail(l, "another function has the same name");
    else
        *slot = (void *)function;
}

static void lower_functions(TtLowering *l, const TtMlirOp *first) {
    for (const TtMlirOp *op = first; op && !l->b.failed; op = op->next) {
        tt_lower_move_to(l, op);
        // The inliner takes a function's body away before it removes the function.
        bool is_declaration = op->regions.count == 0 && tt_mlir_op_word(op, "private");
        if (!tt_lexeme_is(&op->name, "tt.func") || (op->regions.count != 1 && !is_declaration))
            tt_lower_fail(l, "expected a `tt.func` with a body");
        add_function(l, op);
    }
    for (const TtMlirOp *op = first; op && !l->b.failed; op = op->next)
        if (!tt_mlir_op_word(op, "private"))
            tt_lower_entry(l, op, op->location, lower_parameters);
    if (l->b.module->entry_count == 0)
        tt_lower_fail(l, "the module has no public `tt.func`");
}

static void lower_file(TtLowering *l, const TtMlirOp *top) {
    TtTriton state = {0};
    l->state = &state;
    read_options(l);
    bool wrapped = tt_lexeme_is(&top->name, "module") && top->regions.count == 1 && !top->next;
    lower_functions(l, wrapped ? top->regions.items[0]->first : top);
    tt_map_free(&state.functions);
    l->state = NULL;
}

TtModule *tt_triton_import(const TtSource *source, TtError *error) {
    static const TtLowerRule *const RULES[] = {
        tt_lanewise_rules,  tt_shape_rules,   tt_matrix_rules,
        tt_memory_rules,    tt_control_rules, tt_claim_rules,
        tt_libdevice_rules, tt_ptx_rules,     NULL};
    static const TtMlirDialect TTIR = {
        .language = TT_TRITON,
        .what = "TTIR",
        .rules = RULES,
        .terminators = "tt.return scf.yield scf.condition tt.scan.return tt.reduce.return "
                       "tt.map_elementwise.return",
        .yield = "scf.yield",
        .addptr = "tt.addptr",
        .splat = "tt.splat",
        .constant = "arith.constant",
        .read_type = read_type,
        .lower_file = lower_file,
    };
    return tt_lower_import(&TTIR, source, error);
}
