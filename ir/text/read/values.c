// The names of values, and where each can be seen.
#include "ir/text/read/reader.h"

enum { MAX_NAME = 1024 }; // each result of `%name:N` gets a copy

bool tt_mlir_push(TtReader *reader, TtMentions *stack, TtMention mention) {
    if (!TT_RESERVE(stack->items, stack->capacity, stack->count + 1))
        return tt_fail_memory(reader->error);
    stack->items[stack->count++] = mention;
    return tt_mlir_has_room(reader);
}

static bool expect_value(TtReader *reader, TtLexeme *token) {
    *token = reader->lexer.token;
    return tt_mlir_accept(reader, TT_LEX_VALUE) ||
           tt_mlir_expected(reader, "a value, such as `%x`");
}

static bool fail_unknown(TtReader *reader, const TtLexeme *token, const TtBinding *ended) {
    tt_mlir_fail(reader, token->position, "`%.*s` is not defined here", TT_SHOW(*token));
    if (ended)
        return tt_error_hint(reader->error,
                             "the one at line %u belongs to a region that has ended; pass it out "
                             "as a result",
                             ended->position.line);
    TtSpelling spelling = {.word = token->text + 1, .length = token->length - 1};
    if (!tt_syntax_is_digit(spelling.word[0]))
        for (const TtBinding *binding = reader->last_binding; binding; binding = binding->before)
            tt_spelling_offer(&spelling, binding->name);
    tt_error_hint(reader->error, "a value must be defined above its first use");
    return tt_mlir_suggest(reader, &spelling, "%");
}

// Reads the `#1` of `%x#1`, if it is there.
static bool read_result_number(TtReader *reader, const TtBinding *binding, TtMention *mention) {
    TtLexeme number = reader->lexer.token;
    uint64_t index = 0;
    if (number.kind == TT_LEX_ATTRIBUTE && tt_syntax_is_digit(number.text[1])) {
        if (number.position.line == mention->token.position.line)
            mention->token.length = (size_t)(number.text + number.length - mention->token.text);
        reader->lexer.token.kind = TT_LEX_INTEGER;
        reader->lexer.token.text++;
        reader->lexer.token.length--;
        reader->lexer.token.position.column++;
        if (!tt_mlir_unsigned(reader, &index))
            return false;
    }
    if (index >= binding->count)
        return tt_mlir_fail(reader, number.position, "the results of `%%%s` are numbered 0 to %u",
                            binding->name, binding->count - 1);
    mention->value = &binding->values[index];
    return true;
}

bool tt_mlir_operand(TtReader *reader, void *unused) {
    (void)unused;
    TtMention mention = {0};
    if (!expect_value(reader, &mention.token))
        return false;
    const TtBinding *binding =
        tt_map_get(&reader->bindings, mention.token.text, mention.token.length);
    if (!binding || !binding->visible)
        return fail_unknown(reader, &mention.token, binding);
    return read_result_number(reader, binding, &mention) &&
           tt_mlir_push(reader, &reader->operands, mention);
}

bool tt_mlir_new_name(TtReader *reader) {
    TtMention name = {.count = 1};
    return expect_value(reader, &name.token) && tt_mlir_push(reader, &reader->names, name);
}

static bool name_values(TtReader *reader, const TtBinding *binding) {
    if (binding->count == 1) {
        binding->values->name = binding->name;
        return true;
    }
    for (uint32_t i = 0; i < binding->count; i++) {
        TtText *name = &reader->bytes;
        tt_text_clear(name);
        tt_text_printf(name, "%s#%u", binding->name, i);
        binding->values[i].name =
            tt_arena_string(&reader->module->arena, tt_text_string(name), name->length);
        if (name->failed || !binding->values[i].name)
            return tt_fail_memory(reader->error);
    }
    return true;
}

bool tt_mlir_bind(TtReader *reader, const TtMention *name, TtValue *values) {
    const TtLexeme *token = &name->token;
    if (token->length > 1 + MAX_NAME)
        return tt_mlir_fail(reader, token->position, "a value's name has at most %d characters",
                            MAX_NAME);
    void **slot = tt_map_put(&reader->bindings, token->text, token->length);
    if (slot && !*slot)
        *slot = TT_NEW(&reader->scratch, TtBinding, 1);
    if (!slot || !*slot)
        return tt_fail_memory(reader->error);
    TtBinding *binding = *slot;
    if (binding->visible) {
        tt_mlir_fail(reader, token->position, "`%.*s` is already defined, at line %u",
                     TT_SHOW(*token), binding->position.line);
        return tt_error_hint(reader->error, "a value is assigned once; give this one a new name");
    }
    const char *text = binding->name;
    if (!text)
        text = tt_arena_string(&reader->module->arena, token->text + 1, token->length - 1);
    if (!text)
        return tt_fail_memory(reader->error);
    *binding = (TtBinding){text, values, name->count, token->position, true, reader->last_binding};
    reader->last_binding = binding;
    return name_values(reader, binding);
}

void tt_mlir_unbind_to(TtReader *reader, const TtBinding *kept) {
    for (; reader->last_binding != kept; reader->last_binding = reader->last_binding->before)
        reader->last_binding->visible = false;
}

bool tt_mlir_check_type(TtReader *reader, const TtMention *operand, const TtType *written) {
    if (operand->value->type == written)
        return true;
    TtText types = {0};
    tt_type_print(&types, operand->value->type);
    tt_text_puts(&types, ", but is used here as ");
    tt_type_print(&types, written);
    tt_mlir_fail(reader, operand->token.position, "`%.*s` has type %s", TT_SHOW(operand->token),
                 tt_text_string(&types));
    tt_text_free(&types);

    const TtType *actual = operand->value->type;
    if (actual->bare != written->bare)
        return tt_error_hint(
            reader->error,
            "ops work on tiles, and a scalar is a tile of rank 0, such as `tile<f32>`");
    if (actual->kind != TT_TILE || written->kind != TT_TILE)
        return false;
    return tt_error_hint(reader->error, "nothing converts by itself: correct the type, or use %s",
                         tt_same_shape(actual, written) ? "a conversion such as `ftof` or `exti`"
                                                        : "`reshape` and `broadcast`");
}
