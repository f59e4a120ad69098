// Bytecode: another writer's files, trips through every version, damaged files, and limits.
#include "ir/bytecode/bytecode.h"

#include <stdlib.h>

#include "ir/load.h"
#include "ir/verify/verify.h"
#include "tests/unit/modules.h"
#include "tests/unit/suite.h"

// One kernel as cuTile Python's encoder writes it in 13.1 and in 13.4, in hex.
static const char *const samples[] = {
    "7f54696c654952000d010000823408cb01020806010b01050a02060101020701010421100901100b025500080101"
    "43010c000000420d043e020e0f0102010501015c000006050104030008842b08cbcb03cbcbcbcbcbcbcb00000000"
    "0000000005000000000000000700000000000000040100feff010d0300fe0183990108cb01cbcbcb0000000008cb"
    "cbcbcbcbcbcb05000000000000000000000000000000000000000000000000000000000000000000000000000000"
    "00000000000000000800000000000000000000000000000008cbcbcb0000000003000000050000000c0000001300"
    "0000180000001d000000220000000200010101050101020202010501050303020504030001000404000604040300"
    "020806060785a50104cbcbcb10cbcbcb000000000100000002000000030000000e0000000f000000110000001400"
    "0000170000001c0000002700000028000000330000004700000055000000600000000003020d0201020000000000"
    "0000070c040d05000d010010020607000d00010400000000000000080d0a0102000000000000000e040108000000"
    "000000000101000000000000000f01020000000c010000000001040d040102000000000000001181590409cbcbcb"
    "0000000004000000050000000600000007000000080000000e000000170000002f000000612e7079646b6867736d"
    "5f3130306f63637570616e63796e756d5f776f726b65725f77617270735f7065725f637461256400",
    "7f54696c654952000d040000823808cb01020806010b01050a02060101020701010425100901100b0255010c0008"
    "010143010d000000420e053e020f0c01020101010601015c0000060701040300080000842b08cbcbcbcb03cbcbcb"
    "cbcbcbcb000000000000000005000000000000000700000000000000040100feff010d0300fe0183990108cb01cb"
    "cbcb0000000008cbcbcbcbcbcbcb0500000000000000000000000000000000000000000000000000000000000000"
    "000000000000000000000000000000000800000000000000000000000000000008cbcbcb00000000030000000500"
    "00000c00000013000000180000001d00000022000000020001010105010102020201050105030302050403000100"
    "0404000604040300020806060785a70104cbcbcb10cbcbcb000000000100000002000000030000000e0000000f00"
    "00001200000015000000180000001d000000280000002900000034000000350000004a000000580000000003020d"
    "02010200000000000000070c00040d05000d010010020607000d00010400000000000000080d0a01020000000000"
    "0000110e00040108000000000000000101000000000000000f0101020000000d0100000000040d04010200000000"
    "000000815904cbcb09cbcbcb0000000004000000050000000600000007000000080000000e000000170000002f00"
    "0000612e7079646b6867736d5f3130306f63637570616e63796e756d5f776f726b65725f77617270735f7065725f"
    "637461256400",
};

static TtText sample(int index) {
    TtText bytes = {0};
    for (const char *hex = samples[index]; *hex; hex += 2)
        tt_text_putc(&bytes, (char)strtol((char[]){hex[0], hex[1], 0}, NULL, 16));
    return bytes;
}

static TtModule *load(const TtText *bytes) {
    TtError error = {0};
    TtModule *module = tt_module_load("test.tilebc", bytes->data, bytes->length, &error);
    ck_assert_msg(module, "%s", error.message);
    return module;
}

static TtText emit(const TtModule *module, TtVersion version) {
    TtError error = {0};
    TtText bytes = {0};
    ck_assert_msg(tt_bytecode_write(&bytes, module, version, &error), "%s", error.message);
    return bytes;
}

static bool forget_names(void *context, TtOp *op) {
    (void)context;
    for (uint32_t i = 0; i < op->result_count; i++)
        op->results[i].name = NULL;
    for (int r = 0; r < tt_op_info(op->kind)->regions; r++)
        for (uint32_t i = 0; i < op->regions[r].argument_count; i++)
            op->regions[r].arguments[i].name = NULL;
    return true;
}

// Bytecode keeps everything but the names of the module and of values.
static void assert_survives(TtModule *module, TtVersion version) {
    TtText bytes = emit(module, version);
    TtModule *again = load(&bytes);
    ck_assert_int_eq(again->version, version);
    again->name = module->name;
    const TtRegion *body = &module->entries->body;
    for (uint32_t i = 0; i < body->argument_count; i++)
        body->arguments[i].name = NULL;
    tt_region_walk(body, forget_names, NULL);
    TtText before = {0};
    TtText after = {0};
    tt_text_write(&before, module, &(TtPrintOptions){.locations = true});
    tt_text_write(&after, again, &(TtPrintOptions){.locations = true});
    ck_assert_msg(strcmp(before.data, after.data) == 0, "%.1900s\nbecame\n%.1900s", before.data,
                  after.data);
    tt_text_free(&before);
    tt_text_free(&after);
    tt_text_free(&bytes);
    tt_module_free(again);
}

static void assert_bytes_refused(TtText *bytes, const char *words) {
    TtError error = {0};
    assert_refused(tt_bytecode_read("test.tilebc", bytes->data, bytes->length, &error), &error,
                   words);
    ck_assert_int_eq(error.status, TT_BAD_INPUT);
    ck_assert_str_eq(error.path, "test.tilebc");
    tt_text_free(bytes);
}

START_TEST(reads_another_writer) {
    TtText bytes = sample(_i);
    TtModule *module = load(&bytes);
    ck_assert_int_eq(module->version, _i ? TT_V13_4 : TT_V13_1);
    ck_assert_int_eq(module->globals->alignment, 8);
    ck_assert_uint_eq(tt_element_get(TT_I16, module->globals->value.data, 1), 0xFFFE);
    const TtEntry *entry = module->entries;
    ck_assert_str_eq(entry->hints->groups[0].hints[1].name, "occupancy");
    ck_assert_uint_eq(entry->hints->groups[0].hints[1].value.bits, 2);

    const TtOp *op = entry->body.first;
    ck_assert_mem_eq(op->attributes.value.data, "\1\0\1\1", 4);
    op = op->next;
    ck_assert_uint_eq(op->attributes.value.count, 1);
    ck_assert_uint_eq(tt_element_get(TT_TF32, op->attributes.value.data, 0), 0x3FC00000);
    op = op->next;
    ck_assert_int_eq(op->results[0].type->kind, TT_TOKEN);
    op = op->next->next->next;
    ck_assert_int_eq(op->operands[0]->type->padding, TT_PAD_NEG_INF);
    ck_assert_ptr_eq(op->operands[1], &entry->body.arguments[1]);
    ck_assert_int_eq(op->attributes.memory_order, TT_ACQUIRE);
    ck_assert_int_eq(op->attributes.scope, TT_SCOPE_DEVICE);
    ck_assert_uint_eq(op->attributes.inbounds, _i);

    TtFrame frames[3];
    ck_assert_uint_eq(tt_debug_frames(op->location, frames, 3), 2);
    ck_assert_str_eq(frames[0].function, "h");
    ck_assert_uint_eq(frames[0].position.line, 6);
    ck_assert_uint_eq(frames[1].position.column, 8);
    assert_survives(module, module->version);
    tt_module_free(module);
    tt_text_free(&bytes);
}
END_TEST

// Each body, the first version that holds it, and how the ones before refuse it.
static const struct {
    const char *body;
    TtVersion since;
    const char *words;
} bodies[] = {
    {"%a = constant <i1: [true, false]> : tile<2xi1> %c = constant <i1: true> : tile<64xi1>"
     " %e = constant <i1: [0, 1, 1, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 1]> : tile<16xi1>"
     " %j = constant <tf32: [-1.5, 0.25]> : tile<2xtf32> %k = constant <i64: -1> : tile<i64>",
     TT_V13_1, ""},
    {"%a = assume bounded<-9223372036854775808, ?>, %l : tile<i64>"
     " %c = assume div_by<4, every 2 along 0>, %i4 : tile<4xi32>"
     " %e = assume same_elements<[2]>, %i4 : tile<4xi32>",
     TT_V13_1, ""},
    {"%a = constant <f64: 1.0> : tile<2xf64> %c = scan %a dim=0 reverse=true"
     " identities=[-2.0 : f64] : tile<2xf64> -> tile<2xf64>"
     " (%x: tile<f64>, %y: tile<f64>) { yield %y : tile<f64> }",
     TT_V13_1, ""},
    {"%a = print_tko \"a\\00b\" -> token if %b { %c = negi %i : tile<i32> }"
     " %e = loop iter_values(%x = %i) : tile<i32> -> tile<f32> { if %b { break %f : tile<f32> }"
     " continue %x : tile<i32> } %j = negf %e : tile<f32>",
     TT_V13_1, ""},
    {"%a, %u = load_ptr_tko weak %p, %b, %f token=%t optimization_hints=<sm_90 = {latency = 3,"
     " odd = \"x\"}> : tile<ptr<f32>>, tile<i1>, tile<f32> -> tile<f32>, token",
     TT_V13_1, ""},
    {"%a = atan2 %f, %f : tile<f32>", TT_V13_2, "`atan2`"},
    {"%a = tanh %f rounding<approx> : tile<f32>", TT_V13_2, "`rounding_mode` of `tanh`"},
    {"for unsigned %n in (%i to %i, step %i) : tile<i32> { continue }", TT_V13_2, "`for`"},
    {"%a = print_tko \"\" token=%t -> token", TT_V13_2, "`print_tko` with a token"},
    {"%a = print_tko \"\" -> token %c = join_tokens %a, %t : token", TT_V13_2,
     "a use of the token"},
    {"%a = constant <f8E8M0FNU: 2.0> : tile<f8E8M0FNU>", TT_V13_2, "the type f8E8M0FNU"},
    {"%a = constant <f4E2M1FN: [1.0, -6.0]> : tile<2xf4E2M1FN>", TT_V13_3, "the type f4E2M1FN"},
    {"%a = alloca num_elem = 3, alignment = 4 global : tile<ptr<f32>>", TT_V13_3, "`alloca`"},
    {"%a = make_gather_scatter_view %view : gather_scatter_view<tile=(2x2),"
     " padding_value = zero, " VIEW ", sparse_dim=1>",
     TT_V13_3, "`make_gather_scatter_view`"},
    {"%a = make_strided_view %view : strided_view<tile=(2x2), traversal_strides=[1,3], " VIEW
     ", dim_map=[1, 0]>",
     TT_V13_3, "`make_strided_view`"},
    {"%a = ftoi %f signed saturating : tile<f32> -> tile<i8>", TT_V13_4, "`saturating`"},
    {"%a = ftof %f rounding<zero> : tile<f32> -> tile<f16>", TT_V13_4, "rounding<zero>"},
    {"%a = ftof %f : tile<f32> -> tile<fnv8E5M3FNU>", TT_V13_4, "E5M3FNU"},
    {"%a, %u = load_view_tko weak %tiles[%i, %i] inbounds = [false, true] : " TILES
     ", tile<i32> -> tile<2x2xf32>, token",
     TT_V13_4, "`inbounds`"},
    {"%a = gdc_wait_tko token=%t -> token", TT_V13_4, "`gdc_wait_tko`"},
};

START_TEST(writes_what_each_version_holds) {
    TtError error = {0};
    TtModule *module = parse_body(bodies[_i].body);
    ck_assert_msg(tt_verify(module, &error), "%s", error.message);
    for (TtVersion version = TT_V13_1; version < bodies[_i].since; version++) {
        TtText bytes = {0};
        assert_refused(tt_bytecode_write(&bytes, module, version, &error), &error,
                       bodies[_i].words);
        ck_assert_uint_eq(error.position.line, BODY_LINE);
        ck_assert_uint_eq(bytes.length, 0);
    }
    for (TtVersion version = bodies[_i].since; version <= TT_NEWEST; version++)
        assert_survives(module, version);
    tt_module_free(module);
}
END_TEST

START_TEST(keeps_the_producer_and_the_kinds_of_global) {
    TtError error = {0};
    TtText bytes = {0};
    TtModule *module = parse_body("");
    module->producer = "a compiler";
    module->globals->is_constant = module->globals->is_private = true;
    assert_survives(module, TT_V13_3);
    assert_refused(tt_bytecode_write(&bytes, module, TT_V13_2, &error), &error,
                   "constant global @g");
    tt_module_free(module);
}
END_TEST

START_TEST(refuses_a_newer_version_by_its_number) {
    TtText bytes = sample(1);
    bytes.data[9] = 6;
    assert_bytes_refused(&bytes, "bytecode 13.6, and tiletest reads 13.1 to 13.5");
}
END_TEST

START_TEST(refuses_every_truncation) {
    TtText whole = sample(_i);
    for (size_t length = 0; length < whole.length; length++) {
        TtText bytes = {0};
        tt_text_append(&bytes, whole.data, length);
        assert_bytes_refused(&bytes, "bad bytecode at byte");
    }
    tt_text_free(&whole);
}
END_TEST

START_TEST(survives_every_flipped_bit) {
    TtText bytes = sample(_i);
    uint8_t *data = (uint8_t *)bytes.data;
    for (size_t bit = 64; bit < 8 * bytes.length; bit++) {
        TtError error = {0};
        data[bit / 8] ^= 1U << bit % 8;
        TtModule *module = tt_module_load("test.tilebc", data, bytes.length, &error);
        data[bit / 8] ^= 1U << bit % 8;
        ck_assert(module || (error.status == TT_BAD_INPUT && error.message[0]));
        tt_module_free(module);
    }
    tt_text_free(&bytes);
}
END_TEST

static TtOp *append(TtModule *module, TtRegion *region, TtOpKind kind, uint32_t results) {
    TtOp *op = tt_op_new(module, kind, results);
    if (!op)
        ck_abort();
    tt_region_append(region, op);
    return op;
}

// Returns the module's bytecode, and frees it.
static TtText finish(TtModule *module) {
    append(module, &module->entries->body, TT_OP_RETURN, 0);
    tt_entry_number(module->entries);
    TtText bytes = emit(module, TT_NEWEST);
    tt_module_free(module);
    return bytes;
}

static TtText nested_loops(int depth) {
    TtModule *module = tt_module_new(NULL);
    TtRegion *region = &tt_module_add_entry(module, "k", 1)->body;
    for (int level = 0; level < depth; level++) {
        TtOp *loop = append(module, region, TT_OP_LOOP, 0);
        if (level > 0)
            append(module, region, TT_OP_BREAK, 0);
        region = &loop->regions[0];
    }
    append(module, region, TT_OP_BREAK, 0);
    return finish(module);
}

START_TEST(limits_nesting) {
    TtText bytes = nested_loops(TT_MAX_NESTING);
    tt_module_free(load(&bytes));
    tt_text_free(&bytes);
    bytes = nested_loops(TT_MAX_NESTING + 1);
    assert_bytes_refused(&bytes, "nested more than 200 deep");
}
END_TEST

START_TEST(refuses_a_cycle_in_debug_information) {
    TtText bytes = sample(0);
    static const char call_site[] = {6, 6, 7}; // its tag, callee and caller; it is node 8
    char *found = memmem(bytes.data, bytes.length, call_site, sizeof call_site);
    ck_assert_ptr_nonnull(found);
    found[1] = 8;
    assert_bytes_refused(&bytes, "has a cycle");
}
END_TEST

// Work that grew with the square of the size would run into the suite's timeout.
START_TEST(reads_a_large_module) {
    enum { COUNT = 100000 };
    TtModule *module = tt_module_new(NULL);
    TtRegion *body = &tt_module_add_entry(module, "k", 1)->body;
    const TtType *type = tt_type_tile(&module->types, TT_I32, 0, NULL);
    for (uint32_t i = 0; i < COUNT; i++) {
        TtOp *op = append(module, body, TT_OP_CONSTANT, 1);
        op->results[0].type = type;
        op->attributes.value = (TtConstant){tt_arena_copy(&module->arena, &i, 1, sizeof i), 1};
    }
    TtText bytes = finish(module);
    module = load(&bytes);
    uint32_t matches = 0;
    for (const TtOp *op = module->entries->body.first; op->next; op = op->next)
        matches += tt_element_get(TT_I32, op->attributes.value.data, 0) == op->id;
    ck_assert_uint_eq(matches, COUNT);
    tt_module_free(module);
    tt_text_free(&bytes);
}
END_TEST

Suite *test_suite(void) {
    TCase *files = tcase_create("files");
    tcase_add_loop_test(files, reads_another_writer, 0, TT_COUNT(samples));
    tcase_add_loop_test(files, writes_what_each_version_holds, 0, TT_COUNT(bodies));
    tcase_add_test(files, keeps_the_producer_and_the_kinds_of_global);
    tcase_add_test(files, refuses_a_newer_version_by_its_number);
    tcase_add_loop_test(files, refuses_every_truncation, 0, TT_COUNT(samples));
    tcase_add_loop_test(files, survives_every_flipped_bit, 0, TT_COUNT(samples));
    tcase_add_test(files, limits_nesting);
    tcase_add_test(files, refuses_a_cycle_in_debug_information);
    tcase_add_test(files, reads_a_large_module);
    Suite *suite = suite_create("bytecode");
    suite_add_tcase(suite, files);
    return suite;
}
