// Lines, and the small expressions that every op needs.
#include "gpu/generate/emit/emitter.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

TT_PRINTF(2, 0)
static const char *vformat(TtEmitter *emitter, const char *format, va_list arguments) {
    TtText text = {0};
    tt_text_vprintf(&text, format, arguments);
    const char *copy = tt_arena_string(&emitter->arena, tt_text_string(&text), text.length);
    emitter->failed |= text.failed || !copy;
    tt_text_free(&text);
    return copy ? copy : "";
}

const char *tt_emit_format(TtEmitter *emitter, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *string = vformat(emitter, format, arguments);
    va_end(arguments);
    return string;
}

// A name is the user's text, and must not end a comment or splice lines.
void tt_emit_label(TtText *out, const TtValue *value, const TtOp *op) {
    if (value && value->name) {
        tt_text_putc(out, '%');
        for (const char *c = value->name; *c; c++) {
            bool plain = (*c > ' ' && *c <= 'z' && isalnum(*c)) || strchr(".#", *c);
            tt_text_append(out, plain ? c : "_", 1);
        }
        tt_text_puts(out, " = ");
    }
    tt_text_puts(out, tt_op_info(op->kind)->name);
    TtFrame frame;
    if (op->position.line)
        tt_text_printf(out, ", line %" PRIu32, op->position.line);
    else if (tt_debug_frames(op->location, &frame, 1))
        tt_text_printf(out, ", source line %" PRIu32, frame.position.line);
}

static void write_line(TtEmitter *emitter, TtText *out, int *indent, const char *line) {
    *indent -= line[0] == '}';
    if (emitter->op && !emitter->op_is_announced) {
        const TtOp *op = emitter->op;
        emitter->op_is_announced = true;
        tt_text_printf(out, "%*s// ", 4 * *indent, "");
        tt_emit_label(out, op->result_count ? op->results : NULL, op);
        tt_text_putc(out, '\n');
    }
    tt_text_printf(out, "%*s%s\n", 4 * *indent, "", line);
    *indent += line[0] && line[strlen(line) - 1] == '{';
}

void tt_emit_line(TtEmitter *emitter, const char *format, ...) {
    TtEmitScope *scope = emitter->scope;
    va_list arguments;
    va_start(arguments, format);
    write_line(emitter, scope->step ? &scope->text : scope->out,
               scope->step ? &scope->text_indent : &scope->indent,
               vformat(emitter, format, arguments));
    va_end(arguments);
}

void tt_emit_hoisted(TtEmitter *emitter, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(emitter, emitter->scope->out, &emitter->scope->indent,
               vformat(emitter, format, arguments));
    va_end(arguments);
}

const char *tt_emit_literal(TtEmitter *emitter, TtElement element, uint64_t bits) {
    const char *suffix = tt_format(element)->bytes == 8 ? "ul" : "u";
    return tt_is_float(element) || bits > UINT16_MAX
               ? tt_emit_format(emitter, "0x%" PRIX64 "%s", bits, suffix)
               : tt_emit_format(emitter, "%" PRIu64 "%s", bits, suffix);
}

const char *tt_emit_register_type(TtElement element) {
    return tt_format(element)->bytes == 8 ? "ulong" : "uint";
}

const char *tt_emit_memory_type(TtElement element) {
    switch (tt_format(element)->bytes) {
    case 1: return "uchar";
    case 2: return "ushort";
    default: return tt_emit_register_type(element);
    }
}

unsigned tt_emit_width(TtElement element) {
    return tt_format(element)->bits + tt_format(element)->padding_bits;
}

const char *tt_emit_wrap(TtEmitter *emitter, TtElement element, const char *expression) {
    unsigned width = tt_emit_width(element);
    if (width >= 32)
        return tt_emit_format(emitter, "(%s)(%s)", tt_emit_register_type(element), expression);
    return tt_emit_format(emitter, "((uint)(%s) & 0x%Xu)", expression, (1U << width) - 1);
}

const char *tt_emit_signed(TtEmitter *emitter, TtElement element, const char *expression) {
    return tt_emit_format(emitter, "tt_signed(%s, %u)", expression, tt_emit_width(element));
}

size_t tt_emit_stride(const TtType *tile, int axis) {
    size_t stride = 1;
    for (int later = axis + 1; later < tile->rank; later++)
        stride *= (size_t)tile->shape[later];
    return stride;
}

const char *tt_emit_coordinate(TtEmitter *emitter, const TtType *tile, int axis,
                               const char *index) {
    size_t stride = tt_emit_stride(tile, axis), extent = (size_t)tile->shape[axis];
    if (extent == 1)
        return "0u";
    if (stride > 1)
        index = tt_emit_format(emitter, "(%s >> %d)", index, __builtin_ctzll(stride));
    if (stride * extent < tile->count)
        index = tt_emit_format(emitter, "(%s & %zuu)", index, extent - 1);
    return index;
}
