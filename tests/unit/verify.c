// The verifier's rules, and what it catches in modules that a program has built or changed.
#include "ir/verify/verify.h"

#include "tests/unit/modules.h"
#include "tests/unit/suite.h"

#define SUM_BODY "(%x: tile<i32>, %y: tile<i32>) { yield %x : tile<i32> }"
#define REDUCE "%r = reduce %i4 dim=0 identities=[0 : i32] : tile<4xi32> -> tile<i32> "
#define FOR "for %n in (%i to %i, step %i) : tile<i32> "
#define LOAD "%r, %u = load_view_tko "
#define SCALED(factor, scale, blocks)                                                              \
    "%x = constant <" factor ": 1.0> : tile<2x64x" factor "> "                                     \
    "%y = constant <" factor ": 1.0> : tile<64x2x" factor "> "                                     \
    "%z = constant <f32: 0.0> : tile<2x2xf32> "                                                    \
    "%s = constant <" scale ": 1.0> : tile<2x" blocks "x" scale "> "                               \
    "%u = constant <" scale ": 1.0> : tile<" blocks "x2x" scale "> "                               \
    "%r = mmaf_scaled %x, %y, %z, %s, %u : tile<2x64x" factor ">, tile<64x2x" factor ">, "         \
    "tile<2x2xf32>, tile<2x" blocks "x" scale ">, tile<" blocks "x2x" scale ">"

// What 13.4 adds, and what front ends write beyond the letter of 13.3.
static const char *const accepted[] = {
    "loop { if %b { return } continue }",
    "%r:2 = scan %i4, %f4 dim=0 reverse=false identities=[0 : i32, 0.0 : f32]"
    " : tile<4xi32>, tile<4xf32> -> tile<4xi32>, tile<4xf32>"
    " (%x: tile<i32>, %y: tile<i32>, %v: tile<f32>, %w: tile<f32>)"
    " { yield %x, %v : tile<i32>, tile<f32> }",
    REDUCE "(%x: tile<i32>, %y: tile<i32>) { %z = if %b -> (tile<i32>) { yield %x : tile<i32> }"
           " else { %q = divi %x, %y signed : tile<i32> yield %q : tile<i32> }"
           " yield %z : tile<i32> }",
    "%r = ftof %f rounding<zero> : tile<f32> -> tile<f16>",
    "%r = ftof %d rounding<negative_inf> : tile<f64> -> tile<f32>",
    "%r = ftof %f rounding<nearest_away> : tile<f32> -> tile<tf32>",
    "%r = ftof %h rounding<positive_inf> : tile<f16> -> tile<f32>",
    "%r = fpowi %f4, %i4 : tile<4xf32>, tile<4xi32>",
    "%r = insert %f4, %f4[%i] : tile<4xf32>, tile<4xf32>",
    SCALED("f4E2M1FN", "fnv8E5M3FNU", "4"),
    "%r = print_tko \"100%% of %5d\", %i : tile<i32> -> token",
};

START_TEST(accepts) {
    TtError error = {0};
    TtModule *module = parse_body(accepted[_i]);
    ck_assert_msg(tt_verify(module, &error), "%s", error.message);
    tt_module_free(module);
}
END_TEST

static const struct {
    const char *body, *words;
} refused[] = {
    {"%r = addf %i, %i : tile<i32>", "tile of f16, bf16, f32 or f64"},
    {"%r = addf %h, %h flush_to_zero : tile<f16>", "only for f32"},
    {"%r = sqrt %d rounding<approx> : tile<f64>", "only for f32"},
    {"%r = divi %i, %i unsigned rounding<negative_inf> : tile<i32>", "unsigned division"},
    {"%r = negi %i overflow<no_unsigned_wrap> : tile<i32>", "no_unsigned_wrap"},
    {"%r = cmpi equal %i4, %i4, signed : tile<4xi32> -> tile<i1>", "must be tile<4xi1>"},
    {"%r = select %b, %i4, %i4 : tile<i1>, tile<4xi32>", "condition must be tile<4xi1>"},
    {"%r = fpowi %f, %l : tile<f32>, tile<i64>", "i1, i8, i16 or i32"},
    {"%r = bitcast %f : tile<f32> -> tile<tf32>", "as wide as"},
    {"%r = exti %l signed : tile<i64> -> tile<i32>", "wider than"},
    {"%r = ftof %f : tile<f32> -> tile<f32>", "already f32"},
    {"%r = ftof %f rounding<positive_inf> : tile<f32> -> tile<f16>", "nearest_even or zero"},
    {"%r = ftof %f : tile<f32> -> tile<f8E8M0FNU>", "zero or positive_inf"},
    {"%r = broadcast %i4 : tile<4xi32> -> tile<8xi32>", "size 1 can grow"},
    {"%r = reshape %i4 : tile<4xi32> -> tile<2x4xi32>", "must be 4, but is 8"},
    {"%r = permute %m [1, 1] : tile<2x4xf32> -> tile<4x4xf32>", "axis 1 twice"},
    {"%r = cat %i4, %i4 dim = 1 : tile<4xi32>, tile<4xi32> -> tile<8xi32>", "must be an axis"},
    {"%r = extract %i4[%i] : tile<4xi32> -> tile<8xi32>", "does not divide"},
    {"%r = insert %f4, %m[%i, %i] : tile<4xf32>, tile<2x4xf32>", "must have the rank"},
    {"%r = pack %i4 : tile<4xi32> -> tile<8xi8>", "128 bits"},
    {"%r = iota : tile<512xi8>", "cannot count up to 511"},
    {"%r = get_global @k : tile<ptr<i32>>", "no global @k"},
    {"%r = get_global @g : tile<ptr<f32>>", "must be tile<ptr<i32>>"},
    {"%r = alloca num_elem = 1, alignment = 2 : tile<ptr<f32>>", "at least 4"},
    {"%r = mmaf %m, %m, %m : tile<2x4xf32>, tile<2x4xf32>, tile<2x4xf32>", "be tile<4x4xf32>"},
    {SCALED("f8E5M2", "f8E8M0FNU", "4"), "must cover 32"},
    {SCALED("f4E2M1FN", "f8E4M3FN", "2"), "must cover 16"},
    {"%r = reduce %i4 dim=0 identities=[0 : i64] : tile<4xi32> -> tile<i32> " SUM_BODY, "is i64"},
    {"%r = reduce %i4 dim=0 identities=[0 : i32] : tile<4xi32> -> tile<1xi32> " SUM_BODY,
     "must be tile<i32>"},
    {REDUCE "(%x: tile<i32>, %y: tile<i32>) { yield %i4 : tile<4xi32> }", "its body yields"},
    {REDUCE "(%x: tile<i32>, %y: tile<i32>) { if %b { assert %b, \"\" : tile<i1> }"
            " yield %x : tile<i32> }",
     "`assert`: it has effects"},
    {"loop { " REDUCE "(%x: tile<i32>, %y: tile<i32>) { break } }", "but is in `reduce`"},
    {"%r = if %b -> (tile<i32>) { yield %i : tile<i32> }", "needs an `else`"},
    {"%r = loop : tile<i32> { break %f : tile<f32> }", "`break` passes tile<f32>"},
    {FOR "{ if %b { break } }", "but is in `for`"},
    {FOR "{ loop { return } }", "but is in `for`"},
    {"loop { yield }", "but is in `loop`"},
    {"return %i : tile<i32>", "cannot return values"},
    {"%r, %u = load_ptr_tko weak %p : tile<ptr<f32>> -> tile<i32>, token", "must be tile<f32>"},
    {"%u = store_ptr_tko relaxed %p, %f : tile<ptr<f32>>, tile<f32> -> token", "needs a memory"},
    {"%r, %u = atomic_rmw_tko relaxed device %p, add, %f : tile<ptr<f32>>, tile<f32>"
     " -> tile<f32>, token",
     "works on i32 or i64"},
    {LOAD "weak %tiles[%i] : " TILES ", tile<i32> -> tile<2x2xf32>, token", "must be 2, but is 1"},
    {LOAD "weak %tiles[%i, %i] : " TILES ", tile<i32> -> tile<4xf32>, token", "be tile<2x2xf32>"},
    {"%u = join_tokens %t : token", "two tokens"},
    {"%r = assume div_by<3>, %i : tile<i32>", "power of two"},
    {"%r = assume bounded<0, 4294967296>, %i : tile<i32>", "does not fit"},
    {"%r = assume same_elements<[8]>, %i4 : tile<4xi32>", "size of its axis"},
    {"%r = print_tko \"%d %d\", %i : tile<i32> -> token", "must be 2, but is 1"},
    {"%r = print_tko \"100%\" -> token", "ends inside a conversion"},
};

START_TEST(refuses_at_the_op) {
    TtError error = {0};
    TtModule *module = parse_body(refused[_i].body);
    assert_refused(tt_verify(module, &error), &error, refused[_i].words);
    ck_assert_int_eq(error.status, TT_BAD_INPUT);
    ck_assert_uint_eq(error.position.line, BODY_LINE);
    tt_module_free(module);
}
END_TEST

static const TtType tensor = {
    .kind = TT_TENSOR_VIEW, .element = TT_I32, .rank = 2, .shape = {8, 8}, .strides = {8, 1}};

#define INTO_TENSOR .element = TT_I32, .tensor = &tensor, .rank = 2, .shape = {2, 2}

static const struct {
    TtType type;
    const char *words;
} bad_types[] = {
    {{.rank = 1, .shape = {3}}, "power of two"},
    {{.rank = 2, .shape = {INT64_C(1) << 62, INT64_C(1) << 62}}, "more than the 16777216"},
    {{.rank = TT_MAX_RANK + 1}, "does not exist"},
    {{.element = TT_F4E2M1FN}, "even number"},
    {{.element = TT_PTR, .pointee = TT_PTR}, "must point to a number"},
    {{.kind = TT_TENSOR_VIEW, .element = TT_F32, .rank = 1, .shape = {4}}, "must be positive"},
    {{.kind = TT_PARTITION_VIEW, .rank = 1, .shape = {2}}, "must look into"},
    {{.kind = TT_PARTITION_VIEW, INTO_TENSOR, .dim_map = {1, 1}}, "axis 1 twice"},
    {{.kind = TT_PARTITION_VIEW, INTO_TENSOR, .padding = TT_PAD_NAN}, "only padding_value"},
    {{.kind = TT_STRIDED_VIEW, INTO_TENSOR, .dim_map = {0, 1}}, "traversal stride"},
    {{.kind = TT_GATHER_SCATTER_VIEW, INTO_TENSOR, .dim_map = {0, 1}, .sparse_dim = 2},
     "sparse_dim"},
};

START_TEST(refuses_a_type) {
    TtError error = {0};
    assert_refused(tt_verify_type(&bad_types[_i].type, &error), &error, bad_types[_i].words);
}
END_TEST

// Damages a valid module in a way that no reader can. Returns what the error should say, or NULL
// after the last way.
static const char *damage(TtModule *module, int way) {
    static const uint8_t two = 2;
    TtRegion *body = &module->entries->body;
    TtOp *branch = body->first->next->next->next;
    TtOp *inner = branch->regions[0].first;
    TtOp *add = branch->next;
    TtOp *constant = add->next;
    switch (way) {
    case 0: add->operands[0] = &add->results[0]; return "not defined before";
    case 1: add->operands[0] = &inner->results[0]; return "not defined before";
    case 2: inner->operands[0] = &add->results[0]; return "not defined before";
    case 3: add->operands[1] = NULL; return "not defined before";
    case 4: add->operand_count = 1; return "`rhs` is missing";
    case 5: add->result_count = 0; return "number of results";
    case 6: add->results[0].type = NULL; return "no type";
    case 7: add->attributes.overflow = (TtOverflow)9; return "does not exist";
    case 8: add->kind = TT_OP_GLOBAL; return "inside an entry";
    case 9: add->kind = TT_OP_RETURN; return "must be the last op";
    case 10: add->results[0].id = inner->results[0].id; return "not numbered";
    case 11: constant->next = add; return "not numbered";
    case 12: constant->attributes.value.count = 3; return "3 values cannot fill";
    case 13: constant->attributes.value.data = &two; return "does not fit in i1";
    case 14:
        constant->next = NULL;
        body->last = constant;
        return "must end in";
    case 15: module->globals->name = "k"; return "same name";
    case 16:
        add->location = tt_module_add_debug(module, &(TtDebug){.kind = TT_DI_COMPILE_UNIT});
        return "wrong kind of node";
    case 17:
        for (int i = 0; i < 64; i++)
            add->location = tt_module_add_debug(module, &(TtDebug){.kind = TT_DI_CALL_SITE,
                                                                   .callee = add->location,
                                                                   .caller = add->location});
        return "frames";
    case 18:
        body->arguments[1].type =
            tt_type_intern(&module->types, &(TtType){.element = TT_I32, .bare = true});
        return "must be a tile, but is i32";
    default: return NULL;
    }
}

START_TEST(refuses_a_damaged_module) {
    const char *words = "";
    for (int way = 0; words; way++) {
        TtError error = {0};
        TtModule *module = parse_body("if %b { %x = negi %i : tile<i32> }\n"
                                      "%y = addi %i, %i : tile<i32>\n"
                                      "%z = constant <i1: true> : tile<4xi1>");
        ck_assert(tt_verify(module, &error));
        words = damage(module, way);
        if (words)
            assert_refused(tt_verify(module, &error), &error, words);
        tt_module_free(module);
    }
}
END_TEST

Suite *test_suite(void) {
    TCase *rules = tcase_create("rules");
    tcase_add_loop_test(rules, accepts, 0, TT_COUNT(accepted));
    tcase_add_loop_test(rules, refuses_at_the_op, 0, TT_COUNT(refused));
    tcase_add_loop_test(rules, refuses_a_type, 0, TT_COUNT(bad_types));
    tcase_add_test(rules, refuses_a_damaged_module);
    Suite *suite = suite_create("verify");
    suite_add_tcase(suite, rules);
    return suite;
}
