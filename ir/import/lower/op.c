// One op at a time: its rule, its operands, its types and its attributes.
#include "ir/import/lower/lower.h"

#include <inttypes.h>
#include <stdio.h>

#include "ir/verify/verify.h"

// Inlining can multiply ops without end, even ops that build nothing.
enum { MOST_OPS = 1 << 22 };

static TtValue *placeholder(TtLowering *l) {
    l->b.failed = true;
    return tt_build_result(&l->b, NULL, 0);
}

// Whether this is the first failure, which the caller then describes.
static bool first_failure(TtLowering *l) {
    bool first = !l->b.failed;
    l->reported |= first;
    l->b.failed = true;
    return first;
}

static void check(TtLowering *l, bool ok) {
    if (!ok)
        first_failure(l);
}

TtValue *tt_lower_fail(TtLowering *l, const char *format, ...) {
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    if (first_failure(l))
        tt_mlir_fail(l->reader, l->op->name.position, "%.*s: %s", TT_SHOW(l->op->name), reason);
    return placeholder(l);
}

TtValue *tt_lower_unsupported(TtLowering *l, const char *format, ...) {
    if (!first_failure(l))
        return placeholder(l);
    char what[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    TtError *error = l->reader->error;
    TtFrame frames[16];
    size_t count = tt_debug_frames(l->b.location, frames, TT_COUNT(frames));
    TtText place = {0};
    for (size_t i = 0; i < count; i++)
        tt_text_printf(&place, "%s%s:%u", i ? ", called from " : ", at ", frames[i].file,
                       frames[i].position.line);
    tt_fail(error, TT_UNSUPPORTED, "%s is not supported%s", what, tt_text_string(&place));
    tt_text_free(&place);
    tt_error_locate(error, &l->b.module->source, l->op->name.position);
    return placeholder(l);
}

// ---- Values ----

static void *scratch(TtLowering *l, size_t count, size_t size) {
    void *memory = l->b.failed ? NULL : tt_arena_alloc(&l->reader->scratch, count, size);
    l->b.failed = !memory;
    return memory;
}

TtValue **tt_lower_values(TtLowering *l, size_t count) {
    return (TtValue **)scratch(l, count, sizeof(TtValue *));
}

TtOperands tt_lower_array(TtLowering *l, TtValue *values, uint32_t count) {
    TtValue **list = tt_lower_values(l, count);
    for (uint32_t i = 0; list && i < count; i++)
        list[i] = &values[i];
    return (TtOperands){list, list ? count : 0};
}

TtOperands tt_lower_without_first(TtOperands values, uint32_t count) {
    return values.count < count ? TT_NO_VALUES
                                : (TtOperands){values.values + count, values.count - count};
}

TtTypeList tt_lower_types_of(TtLowering *l, TtOperands values) {
    const TtType **types = (const TtType **)scratch(l, values.count, sizeof(TtType *));
    for (uint32_t i = 0; types && i < values.count; i++)
        types[i] = values.values[i]->type;
    return (TtTypeList){types, types ? values.count : 0};
}

TtValue *tt_lower_optional(const TtLowering *l, TtValue *const *x, uint32_t index) {
    return index < l->op->operands.count ? x[index] : NULL;
}

TtOperands tt_lower_uses(TtLowering *l, TtMlirUses uses) {
    TtValue **values = tt_lower_values(l, uses.count);
    for (uint32_t i = 0; values && i < uses.count; i++) {
        const TtLexeme *name = &uses.items[i].token;
        values[i] = l->values[uses.items[i].id];
        if (!values[i] && first_failure(l))
            tt_mlir_fail(l->reader, name->position, "`%.*s` is used before it is defined",
                         TT_SHOW(*name));
    }
    return l->b.failed ? TT_NO_VALUES : (TtOperands){values, uses.count};
}

void tt_lower_bind(TtLowering *l, TtMlirDefinitions names, TtOperands values) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < names.count; i++)
        count += names.items[i].count;
    if (count != values.count)
        tt_lower_fail(l, "it gives %u values where %u are named", values.count, count);
    for (uint32_t i = 0; !l->b.failed && i < count; i++)
        l->values[names.items[0].id + i] = values.values[i];
}

TtValue *tt_lower_results(TtLowering *l, TtOperands values) {
    if (l->op->result_count == 0) // an op may leave its results unnamed
        return NULL;
    tt_lower_bind(l, l->op->results, values);
    const TtMlirVariable *variable = l->op->variable;
    TtValue *result = !l->b.failed && values.count == 1 ? values.values[0] : NULL;
    // Triton merges equal constants, whatever they were called.
    if (variable && result && !result->name && result->op && result->op->kind != TT_OP_CONSTANT)
        tt_lower_name(l, result, variable->name, variable->line);
    return NULL;
}

// ---- Ops ----

bool tt_lower_count_op(TtLowering *l) {
    if (++l->ops_lowered > MOST_OPS)
        tt_lower_fail(l, "with its calls inlined, a module has at most %d ops", MOST_OPS);
    else if (!l->b.failed)
        check(l, tt_mlir_has_room(l->reader));
    return !l->b.failed;
}

void tt_lower_op(TtLowering *l, const TtMlirOp *op) {
    tt_lower_move_to(l, op);
    const TtLowerRule *rule = tt_map_get(&l->rules, op->name.text, op->name.length);
    if (!rule) {
        tt_lower_unsupported(l, "the op `%.*s`", TT_SHOW(op->name));
        return;
    }
    if (op->operands.count < rule->least || op->operands.count > rule->most)
        tt_lower_fail(l, "it has too %s operands",
                      op->operands.count < rule->least ? "few" : "many");
    tt_lower_count_op(l);
    TtOperands operands = tt_lower_uses(l, op->operands);
    if (l->b.failed)
        return;
    TtValue *result = rule->lower(l, rule, operands.values);
    if (result)
        tt_lower_results(l, TT_VALUES(result));
    if (op->result_count && !l->values[op->results.items[0].id])
        tt_lower_fail(l, "it has no result");
    if (l->dialect->after_op && !l->b.failed)
        l->dialect->after_op(l);
}

// ---- Types ----

const TtType *tt_lower_type(TtLowering *l, const TtMlirType *type) {
    TtType tile = {.kind = TT_TILE};
    if (type)
        l->dialect->read_type(l, type, &tile);
    if (tile.rank > TT_MAX_TENSOR_RANK)
        tt_lower_unsupported(l, "a tensor with more than %d axes", TT_MAX_TENSOR_RANK);
    if (!l->b.failed && !tt_verify_type(&tile, l->reader->error)) {
        first_failure(l);
        tt_error_locate(l->reader->error, &l->b.module->source, l->op->name.position);
    }
    return l->b.failed ? placeholder(l)->type : tt_build_type(&l->b, &tile);
}

bool tt_lower_is_unsigned(const TtMlirType *type) {
    while (type && type->inner)
        type = type->inner;
    return type && type->name.length &&
           (type->name.text[0] == 'u' || tt_lexeme_is(&type->name, "i1"));
}

const TtMlirType *tt_lower_written(TtLowering *l, uint32_t index) {
    if (index < l->op->types.count)
        return l->op->types.items[index];
    tt_lower_fail(l, "a type is missing");
    return NULL;
}

const TtType *tt_lower_written_type(TtLowering *l, uint32_t index) {
    return tt_lower_type(l, tt_lower_written(l, index));
}

const TtType *tt_lower_result_type(TtLowering *l, uint32_t index) {
    return tt_lower_written_type(l, l->op->arrow == UINT32_MAX ? UINT32_MAX : l->op->arrow + index);
}

// ---- Words and attributes ----

int tt_lower_find_word(const char *words, const char *text, size_t length) {
    for (int index = 0; *words; index++) {
        size_t own = strcspn(words, " ");
        if (own == length && memcmp(words, text, length) == 0)
            return index;
        words += own + (words[own] == ' ');
    }
    return -1;
}

static int choose(TtLowering *l, const TtLexeme *word, const char *words) {
    int index = tt_lower_find_word(words, word->text, word->length);
    if (index >= 0)
        return index;
    tt_lower_unsupported(l, "`%.*s` with `%.*s`", TT_SHOW(l->op->name), TT_SHOW(*word));
    return 0;
}

int tt_lower_word(TtLowering *l, uint32_t index, const char *words) {
    if (index < l->op->words.count)
        return choose(l, &l->op->words.items[index].word, words);
    tt_lower_fail(l, "expected one of the keywords `%s`", words);
    return 0;
}

int tt_lower_keyed_word(TtLowering *l, const char *key, const char *words, int absent) {
    const TtMlirWord *word = tt_mlir_op_word(l->op, key);
    return word ? choose(l, word->value.length ? &word->value : &word->word, words) : absent;
}

int64_t tt_lower_integer(TtLowering *l, const char *attribute, int64_t low, int64_t high) {
    const TtTerm *term = tt_mlir_lookup(&l->op->attributes, attribute);
    int64_t value = 0;
    if (!term)
        tt_lower_fail(l, "the attribute `%s` is missing", attribute);
    else if (!l->b.failed)
        check(l, tt_mlir_term_integer(l->reader, term, attribute, &value));
    if (value < low || value > high)
        tt_lower_fail(l, "`%s` must be from %" PRId64 " to %" PRId64, attribute, low, high);
    return l->b.failed ? low : value;
}

TtIntegers tt_lower_integers(TtLowering *l, const char *attribute) {
    const TtTerm *term = tt_mlir_lookup(&l->op->attributes, attribute);
    TtIntegers integers = {0};
    if (!term)
        tt_lower_fail(l, "the attribute `%s` is missing", attribute);
    else if (!l->b.failed)
        check(l, tt_mlir_term_integers(l->reader, term, attribute, &integers));
    return l->b.failed ? (TtIntegers){0} : integers;
}

bool tt_lower_flag(TtLowering *l, const char *attribute, bool absent) {
    const TtTerm *term = tt_mlir_lookup(&l->op->attributes, attribute);
    if (!term || term->kind == TT_TERM_UNIT)
        return term || absent;
    uint64_t bit = 0;
    if (term->kind != TT_TERM_LITERAL)
        tt_lower_fail(l, "`%s` must be true or false", attribute);
    else if (!l->b.failed)
        check(l, tt_mlir_literal_bits(l->reader, &term->literal, TT_I1, &bit));
    return bit;
}

TtString tt_lower_string(TtLowering *l, const char *attribute) {
    const TtTerm *term =
        attribute ? tt_mlir_lookup(&l->op->attributes, attribute) : &l->op->literal;
    if (term && term->kind == TT_TERM_STRING)
        return term->string;
    tt_lower_fail(l, "expected a string or a symbol for %s", attribute ? attribute : "it");
    return (TtString){"", 0};
}
