// Modules from text, for the suites of the verifier and of bytecode.
#ifndef TT_TESTS_MODULES_H
#define TT_TESTS_MODULES_H

#include <check.h>
#include <string.h>

#include "ir/text/text.h"

// Reads a module without verifying it. The text must be free of errors of syntax.
static inline TtModule *parse_module(const char *text) {
    TtError error = {0};
    TtModule *module = tt_text_read(&(TtSource){"test.mlir", text, strlen(text)}, &error);
    ck_assert_msg(module, "line %u: %s\n%s", error.position.line, error.message, error.excerpt);
    return module;
}

#define VIEW "tensor_view<8x8xf32, strides=[8,1]>"
#define TILES "partition_view<tile=(2x2), " VIEW ">"

// The line at which parse_body puts the body.
#define BODY_LINE 4

// Puts ops into an entry that has values of many types to work on.
static inline TtModule *parse_body(const char *body) {
    TtText text = {0};
    tt_text_printf(&text,
                   "cuda_tile.module @m { global @g <i32: 0> : tile<1xi32>\n"
                   "entry @k(%%b: tile<i1>, %%i: tile<i32>, %%l: tile<i64>, %%h: tile<f16>,"
                   " %%f: tile<f32>, %%d: tile<f64>, %%p: tile<ptr<f32>>, %%t: token,"
                   " %%view: " VIEW ", %%tiles: " TILES ") {\n"
                   " %%i4 = iota : tile<4xi32> %%f4 = constant <f32: 1.0> : tile<4xf32>"
                   " %%m = constant <f32: 1.0> : tile<2x4xf32>\n"
                   "%s\n} }",
                   body);
    TtModule *module = parse_module(tt_text_string(&text));
    tt_text_free(&text);
    return module;
}

static inline void assert_refused(bool passed, const TtError *error, const char *words) {
    ck_assert_msg(!passed, "expected an error about: %s", words);
    ck_assert_msg(strstr(error->message, words), "expected `%s` in: %s", words, error->message);
}

#endif
