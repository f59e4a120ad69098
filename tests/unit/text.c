// The text form's C interface, and the bits of constants through it.
#include <stdlib.h>
#include <string.h>

#include "ir/base/random.h"
#include "ir/text/text.h"
#include "tests/unit/suite.h"

static TtModule *read_text(const char *text) {
    TtError error = {0};
    TtModule *module = tt_text_read(&(TtSource){"test", text, strlen(text)}, &error);
    ck_assert_msg(module != NULL, "%s", error.message);
    return module;
}

// Every pattern of the narrow formats, and seeded ones of the wide.
START_TEST(constants_keep_their_bits) {
    TtElement element = (TtElement)_i;
    const TtFormat *format = tt_format(element);
    size_t count = (size_t)1 << (format->bits <= 16 ? format->bits : 12);
    TtText text = {0};
    tt_text_printf(&text, "global @g <%s: 1> : tile<%zux%s>", format->name, count, format->name);
    TtModule *module = read_text(text.data);
    void *elements = calloc(count, format->bytes);
    ck_assert_ptr_nonnull(elements);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = format->bits <= 16 ? i : tt_random_at(1, i) >> (64 - format->bits);
        tt_element_set(element, elements, i, bits << format->padding_bits);
    }
    module->globals->value = (TtConstant){elements, count};

    tt_text_clear(&text);
    tt_text_write(&text, module, NULL);
    TtModule *copy = read_text(text.data);
    ck_assert_uint_eq(copy->globals->value.count, count);
    ck_assert_int_eq(memcmp(copy->globals->value.data, elements, count * format->bytes), 0);
    free(elements);
    tt_text_free(&text);
    tt_module_free(copy);
    tt_module_free(module);
}
END_TEST

static const char LOOP[] = "entry @k(%n: tile<i32>) {\n"
                           "  %a, %b, %c = get_tile_block_id : tile<i32>\n"
                           "\tfor %i in (%a to %n, step %b) : tile<i32> {}\n"
                           "}";

START_TEST(ops_know_their_place) {
    TtModule *module = read_text(LOOP);
    const TtOp *first = module->entries->body.first;
    ck_assert_uint_eq(first->position.line, 2);
    ck_assert_uint_eq(first->position.column, 16);
    ck_assert_uint_eq(first->next->position.line, 3);
    ck_assert_uint_eq(first->next->position.column, 2);
    ck_assert_int_eq(first->next->regions->last->kind, TT_OP_CONTINUE);
    ck_assert_str_eq(first->results[2].name, "c");
    tt_module_free(module);
}
END_TEST

// Whoever rewrites a module may leave any names at all.
START_TEST(names_are_valid_and_unique) {
    TtModule *module = read_text(LOOP);
    TtEntry *entry = module->entries;
    TtOp *first = entry->body.first;
    entry->body.arguments->name = NULL;
    first->results[0].name = "not valid";
    first->results[1].name = "x#1";
    first->results[2].name = "i";
    TtValueNames names;
    TtText line = {0};
    ck_assert(tt_value_names_init(&names, entry, false));
    tt_text_write_op(&line, first, &names);
    ck_assert_str_eq(line.data, "%0, %1, %i = get_tile_block_id : tile<i32>");
    tt_text_clear(&line);
    tt_text_write_op(&line, first->next, &names);
    ck_assert_str_eq(line.data, "for %i_0 in (%0 to %arg0, step %1) : tile<i32>");
    tt_text_free(&line);
    tt_value_names_free(&names);
    tt_module_free(module);
}
END_TEST

// The source need not end in a NUL, and a file may be cut anywhere.
START_TEST(every_truncation_is_refused) {
    for (size_t length = 0; length < strlen(LOOP); length++) {
        TtError error = {0};
        ck_assert_ptr_null(tt_text_read(&(TtSource){"test", LOOP, length}, &error));
        ck_assert_int_eq(error.status, TT_BAD_INPUT);
        ck_assert_uint_gt(error.position.line, 0);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("text");
    TCase *tests = tcase_create("text");
    tcase_add_loop_test(tests, constants_keep_their_bits, 0, TT_PTR);
    tcase_add_test(tests, ops_know_their_place);
    tcase_add_test(tests, names_are_valid_and_unique);
    tcase_add_test(tests, every_truncation_is_refused);
    suite_add_tcase(suite, tests);
    return suite;
}
