// From a file of Enceladus's IR to a module: its one function, and the names of its values.
#include "ir/import/enceladus/enceladus.h"
#include "ir/import/enceladus/lower.h"

bool tt_is_enceladus_ir(const char *text, size_t length) {
    TtLexer lexer;
    if (length > INT32_MAX)
        return false;
    tt_lex_start(&lexer, text, length);
    TtLexeme first = lexer.token;
    if (!tt_lexeme_is(&first, "module"))
        return false;
    while (lexer.token.kind != TT_LEX_END && lexer.token.position.line == first.position.line)
        tt_lex_next(&lexer);
    return tt_lexeme_is(&lexer.token, "func");
}

// The kernel is compiled for the facts that its arguments had, so they are checked.
static void check_facts(TtLowering *l, const TtMlirDefinition *name, TtValue *parameter) {
    tt_lower_divisibility(l, name, "divisibility", parameter);
    const TtTerm *is_one = tt_mlir_lookup(&name->attributes, "equal_to_1");
    if (is_one && is_one->kind == TT_TERM_LITERAL && tt_lexeme_is(&is_one->literal.token, "true"))
        tt_lower_assume(
            l, parameter,
            (TtAssumption){
                .kind = TT_BOUNDED, .has_lower = true, .has_upper = true, .lower = 1, .upper = 1});
}

static TtOperands lower_parameters(TtLowering *l, TtEntry *entry, TtMlirDefinitions names) {
    tt_build_enter(&l->b, &entry->body, (TtTypeList){NULL, names.count});
    for (uint32_t i = 0; i < names.count; i++) {
        const TtMlirDefinition *name = &names.items[i];
        if (!name->type || name->type->shape.count)
            tt_lower_fail(l, "`%.*s` must be a number or a pointer", TT_SHOW(name->token));
        const TtType *type = tt_lower_type(l, name->type);
        TtValue *parameter = tt_build_argument(&l->b, &entry->body, i);
        parameter->type = type;
        tt_lower_name(l, parameter, tt_lower_parameter_name(l, name), 0);
        check_facts(l, name, parameter);
    }
    return tt_lower_array(l, entry->body.arguments, names.count);
}

// A function has no location. Its `return` is in its own file, as an inlined op may not be.
static const TtDebug *place_of(const TtMlirOp *function) {
    const TtMlirOp *op = function->regions.items[0]->first, *last = op;
    while (last->next)
        last = last->next;
    if (!last->location)
        return NULL;
    while (!op->location || op->location->name != last->location->name)
        op = op->next;
    return op->location;
}

static void after_op(TtLowering *l) {
    const TtMlirOp *op = l->op;
    for (uint32_t i = 0; !l->b.failed && i < op->results.count; i++) {
        const TtMlirDefinition *name = &op->results.items[i];
        const TtMlirType *written = tt_mlir_op_type(op, op->arrow + i);
        TtValue *result = l->values[name->id];
        if (tt_enceladus_is_descriptor(written)) {
            if (!op->regions.count && !tt_lexeme_is(&op->name, "make_desc"))
                tt_lower_fail(l, "it cannot give a descriptor");
        } else if (result->type != tt_lower_type(l, written)) {
            tt_lower_fail(l, "its operands do not give a result of this type");
        } else if (!result->name && result->op) {
            tt_lower_name(l, result, tt_lower_variable_of(l, name), tt_lower_python_line(op));
        }
    }
}

static void lower_file(TtLowering *l, const TtMlirOp *top) {
    const TtMlirOp *function = top->regions.count == 1 ? top->regions.items[0]->first : NULL;
    if (!tt_lexeme_is(&top->name, "module") || top->next || !function || function->next ||
        !tt_lexeme_is(&function->name, "func") || function->regions.count != 1) {
        tt_lower_fail(l, "expected one `module` that holds one `func` with a body");
        return;
    }
    tt_enceladus_check_form(l, function);
    if (!l->b.failed)
        tt_lower_entry(l, function, place_of(function), lower_parameters);
}

static void finish(TtLowering *l, const TtMlirOp *top) {
    enum { USUAL_SIMD_GROUPS = 4, MOST_SIMD_GROUPS = 32 };
    tt_lower_move_to(l, top);
    int64_t simd_groups = tt_mlir_lookup(&top->attributes, "num_warps")
                              ? tt_lower_integer(l, "num_warps", 1, MOST_SIMD_GROUPS)
                              : USUAL_SIMD_GROUPS;
    if (simd_groups & (simd_groups - 1))
        tt_lower_fail(l, "`num_warps` must be a power of two");
    tt_enceladus_repeat_loads(l, l->b.module->entries, simd_groups);
}

TtModule *tt_enceladus_import(const TtSource *source, TtError *error) {
    static const TtLowerRule *const RULES[] = {tt_enceladus_lanewise_rules,
                                               tt_enceladus_shape_rules,
                                               tt_enceladus_combine_rules,
                                               tt_enceladus_memory_rules,
                                               tt_enceladus_control_rules,
                                               tt_enceladus_check_rules,
                                               NULL};
    static const TtMlirDialect ENCELADUS = {
        .language = TT_ENCELADUS,
        .what = "IR",
        .rules = RULES,
        .terminators = "yield return",
        .yield = "yield",
        .addptr = "addptr",
        .splat = "splat",
        .constant = "full",
        .read_type = tt_enceladus_read_type,
        .lower_file = lower_file,
        .after_op = after_op,
        .finish = finish,
    };
    return tt_lower_import(&ENCELADUS, source, error);
}
