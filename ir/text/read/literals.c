// Numbers and strings.
#include <inttypes.h>

#include "ir/text/read/reader.h"

static bool is_hex(const TtLexeme *token) {
    return token->kind == TT_LEX_INTEGER && token->length > 2 && token->text[1] == 'x';
}

// Returns false if the integer token needs more than 64 bits.
static bool magnitude_of(const TtLexeme *token, uint64_t *value) {
    uint64_t base = is_hex(token) ? 16 : 10;
    *value = 0;
    for (size_t i = is_hex(token) ? 2 : 0; i < token->length; i++)
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, (uint64_t)tt_lex_hex_digit(token->text[i]), value))
            return false;
    return true;
}

bool tt_mlir_unsigned(TtReader *reader, uint64_t *value) {
    if (!tt_mlir_at(reader, TT_LEX_INTEGER))
        return tt_mlir_expected(reader, "an integer");
    TtLexeme token = tt_mlir_take(reader);
    return magnitude_of(&token, value) ||
           tt_mlir_fail(reader, token.position, "%.*s does not fit in 64 bits", TT_SHOW(token));
}

bool tt_mlir_integer(TtReader *reader, int64_t low, int64_t high, int64_t *value) {
    TtPosition position = tt_mlir_here(reader);
    bool negative = tt_mlir_accept(reader, '-');
    uint64_t magnitude = 0;
    if (!tt_mlir_unsigned(reader, &magnitude))
        return false;
    *value = tt_integer_signed(TT_I64, negative ? 0 - magnitude : magnitude);
    if (magnitude <= (uint64_t)INT64_MAX + negative && *value >= low && *value <= high)
        return true;
    return tt_mlir_fail(reader, position,
                        "expected an integer from %" PRId64 " to %" PRId64 ", found %s%" PRIu64,
                        low, high, negative ? "-" : "", magnitude);
}

static bool is_boolean(const TtLexeme *token) {
    return tt_lexeme_is(token, "true") || tt_lexeme_is(token, "false");
}

bool tt_mlir_at_literal(const TtReader *reader) {
    const TtLexeme *token = &reader->lexer.token;
    return token->kind == '-' || token->kind == TT_LEX_INTEGER || token->kind == TT_LEX_FLOAT ||
           is_boolean(token) || tt_lexeme_is(token, "inf") || tt_lexeme_is(token, "nan") ||
           tt_lexeme_is(token, "NaN");
}

bool tt_mlir_literal(TtReader *reader, TtLiteral *literal) {
    TtPosition position = tt_mlir_here(reader);
    literal->negative = tt_mlir_accept(reader, '-');
    if (!tt_mlir_at_literal(reader) || tt_mlir_at(reader, '-'))
        return tt_mlir_expected(reader, "a number");
    literal->token = tt_mlir_take(reader);
    literal->token.position = position;
    return true;
}

static bool reject(TtReader *reader, const TtLiteral *literal, const char *why, TtElement element) {
    return tt_mlir_fail(reader, literal->token.position, "`%s%.*s` %s %s",
                        literal->negative ? "-" : "", TT_SHOW(literal->token), why,
                        tt_format(element)->name);
}

// An integer may be written as signed or as unsigned.
static bool integer_bits(TtReader *reader, const TtLiteral *literal, TtElement element,
                         uint64_t *bits) {
    if (element == TT_I1 && is_boolean(&literal->token) && !literal->negative) {
        *bits = tt_lexeme_is(&literal->token, "true");
        return true;
    }
    if (literal->token.kind != TT_LEX_INTEGER)
        return reject(reader, literal, "is not an integer, as it must be for", element);
    uint64_t highest = tt_integer_wrap(element, UINT64_MAX);
    uint64_t lowest = highest / 2 + 1;
    uint64_t magnitude = 0;
    if (!magnitude_of(&literal->token, &magnitude) ||
        magnitude > (literal->negative ? lowest : highest)) {
        reject(reader, literal, "is out of range for", element);
        return tt_error_hint(reader->error, "it holds -%" PRIu64 " to %" PRIu64, lowest, highest);
    }
    *bits = tt_integer_wrap(element, literal->negative ? 0 - magnitude : magnitude);
    return true;
}

static bool hex_float_bits(TtReader *reader, const TtLiteral *literal, TtElement element,
                           uint64_t *bits) {
    const TtFormat *format = tt_format(element);
    if (literal->negative || !magnitude_of(&literal->token, bits) ||
        *bits >> (format->bits - 1) > 1) {
        reject(reader, literal, "is not a bit pattern of", element);
        return tt_error_hint(reader->error, "hex gives the %d bits of a float, its sign included",
                             format->bits);
    }
    *bits <<= format->padding_bits;
    return true;
}

static bool decimal_float_bits(TtReader *reader, const TtLiteral *literal, TtElement element,
                               uint64_t *bits) {
    const TtFormat *format = tt_format(element);
    TtLexeme token = literal->token;
    if (is_boolean(&token))
        return reject(reader, literal, "is not a number, as it must be for", element);
    if (tt_lexeme_is(&token, "NaN"))
        token.text = "nan";
    if (!tt_syntax_float(element, token.text, token.length, bits) ||
        (literal->negative && !format->has_sign))
        return reject(reader, literal, "is out of range for", element);
    if (literal->negative)
        *bits |= UINT64_C(1) << (format->bits + format->padding_bits - 1);
    return true;
}

bool tt_mlir_literal_bits(TtReader *reader, const TtLiteral *literal, TtElement element,
                          uint64_t *bits) {
    if (tt_is_integer(element))
        return integer_bits(reader, literal, element, bits);
    return is_hex(&literal->token) ? hex_float_bits(reader, literal, element, bits)
                                   : decimal_float_bits(reader, literal, element, bits);
}

static void append_utf8(TtText *out, uint32_t code) {
    static const uint8_t LEAD[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    tt_text_putc(out, (char)(LEAD[more] | code >> (6 * more)));
    while (more-- > 0)
        tt_text_putc(out, (char)(0x80 | (code >> (6 * more) & 0x3F)));
}

// Decodes Rust's `u{...}`. Returns its end, or NULL.
static const char *decode_code_point(TtText *out, const char *at) {
    uint32_t code = 0;
    for (at += 2; tt_lex_hex_digit(*at) >= 0 && code <= 0x10FFFF; at++)
        code = code * 16 + (uint32_t)tt_lex_hex_digit(*at);
    if (*at != '}' || code > 0x10FFFF)
        return NULL;
    append_utf8(out, code);
    return at + 1;
}

// Decodes what follows a backslash, in MLIR's way or in Rust's. Returns its end, or NULL. The
// closing quote keeps every read inside the token.
static const char *decode_escape(TtText *out, const char *at) {
    static const char LETTERS[] = "\\\"ntr0'";
    static const char MEANINGS[] = "\\\"\n\t\r\0'";
    if (tt_lex_hex_digit(at[0]) >= 0 && tt_lex_hex_digit(at[1]) >= 0) {
        tt_text_putc(out, (char)(tt_lex_hex_digit(at[0]) * 16 + tt_lex_hex_digit(at[1])));
        return at + 2;
    }
    if (at[0] == 'u' && at[1] == '{')
        return decode_code_point(out, at);
    const char *letter = at[0] ? strchr(LETTERS, at[0]) : NULL;
    if (!letter)
        return NULL;
    tt_text_putc(out, MEANINGS[letter - LETTERS]);
    return at + 1;
}

// JSON's `uXXXX`. Returns its end, or NULL.
static const char *decode_unit(const char *at, uint32_t *unit) {
    *unit = 0;
    if (*at++ != 'u')
        return NULL;
    for (int i = 0; i < 4; i++, at++) {
        if (tt_lex_hex_digit(*at) < 0)
            return NULL;
        *unit = *unit * 16 + (uint32_t)tt_lex_hex_digit(*at);
    }
    return at;
}

static const char *decode_json_escape(TtText *out, const char *at) {
    static const char LETTERS[] = "\\\"/bfnrt";
    static const char MEANINGS[] = "\\\"/\b\f\n\r\t";
    const char *letter = at[0] ? strchr(LETTERS, at[0]) : NULL;
    if (letter) {
        tt_text_putc(out, MEANINGS[letter - LETTERS]);
        return at + 1;
    }
    uint32_t code = 0, low = 0;
    at = decode_unit(at, &code);
    const char *end = at && *at == '\\' ? decode_unit(at + 1, &low) : NULL;
    bool is_pair = end && code >> 10 == 0xD800 >> 10 && low >> 10 == 0xDC00 >> 10;
    append_utf8(out, is_pair ? 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF)) : code);
    return is_pair ? end : at;
}

static bool decode_string(TtReader *reader, const TtLexeme *token, const char *at) {
    const char *end = token->text + token->length - 1;
    while (at < end) {
        if (*at != '\\') {
            tt_text_putc(&reader->bytes, *at++);
            continue;
        }
        TtPosition position = token->position;
        position.column += (uint32_t)(at - token->text);
        at = (tt_mlir_is_pythonic(reader) ? decode_json_escape : decode_escape)(&reader->bytes,
                                                                                at + 1);
        if (!at) {
            tt_mlir_fail(reader, position, "unknown escape in a string");
            return tt_error_hint(reader->error,
                                 "write `\\\\`, `\\\"`, `\\n`, `\\t`, or a byte in hex as `\\0A`");
        }
    }
    return true;
}

bool tt_mlir_text(TtReader *reader, TtString *text) {
    TtLexeme token = tt_mlir_take(reader);
    size_t sigil = token.kind == TT_LEX_SYMBOL;
    tt_text_clear(&reader->bytes);
    if (token.text[sigil] != '"')
        tt_text_append(&reader->bytes, token.text + sigil, token.length - sigil);
    else if (!decode_string(reader, &token, token.text + sigil + 1))
        return false;
    if (reader->bytes.failed)
        return tt_fail_memory(reader->error);
    return tt_mlir_intern(reader, tt_text_string(&reader->bytes), reader->bytes.length, text);
}

bool tt_mlir_intern(TtReader *reader, const char *bytes, size_t length, TtString *text) {
    char *copy = tt_map_get(&reader->strings, bytes, length);
    if (!copy) {
        copy = tt_arena_string(&reader->module->arena, bytes, length);
        void **slot = copy ? tt_map_put(&reader->strings, copy, length) : NULL;
        if (!slot)
            return tt_fail_memory(reader->error);
        *slot = copy;
    }
    *text = (TtString){copy, length};
    return true;
}

bool tt_mlir_string(TtReader *reader, TtString *string) {
    return tt_mlir_at(reader, TT_LEX_STRING) ? tt_mlir_text(reader, string)
                                             : tt_mlir_expected(reader, "a string in quotes");
}

bool tt_mlir_check_name(TtReader *reader, TtPosition position, TtString name) {
    return strlen(name.data) == name.length ||
           tt_mlir_fail(reader, position, "a name cannot hold a NUL byte");
}

bool tt_mlir_symbol(TtReader *reader, TtString *name) {
    TtPosition position = tt_mlir_here(reader);
    if (!tt_mlir_at(reader, TT_LEX_SYMBOL))
        return tt_mlir_expected(reader, "a name that starts with `@`");
    return tt_mlir_text(reader, name) && tt_mlir_check_name(reader, position, *name);
}
