// reduce and scan. One thread takes a whole line along the axis, so neither needs a barrier inside.
#include "gpu/generate/emit/emitter.h"

// A reduction with fewer lines than this is first cut into that many pieces.
enum { LINES_WANTED = 64, SHORTEST_PIECE = 8 };

typedef struct {
    const TtOp *op;
    TtEmitPlace **sources;
    size_t lines, length, stride; // the stride is between a line's elements
} AxisWalk;

static const char *named(TtEmitter *emitter, const char *role, const TtOp *op, size_t operand) {
    return tt_emit_format(emitter, "%s%u_%zu", role, op->id, operand);
}

// Sets each operand's `high` to the body's result for its `low` and its `high`.
static void apply_body(TtEmitter *emitter, const TtOp *op, const char *low_suffix) {
    TtEmitScope *outer = emitter->scope;
    TtEmitScope scope = {.outer = outer,
                         .out = &outer->text,
                         .indent = outer->text_indent,
                         .depth = outer->depth + 1,
                         .lane = tt_emit_format(emitter, "i%d", outer->depth + 1)};
    emitter->scope = &scope;
    const TtRegion *body = &op->regions[0];
    for (size_t n = 0; n < op->operand_count; n++) {
        tt_emit_scalar(emitter, &body->arguments[2 * n],
                       tt_emit_format(emitter, "%s%s", named(emitter, "low", op, n), low_suffix));
        tt_emit_scalar(emitter, &body->arguments[2 * n + 1], named(emitter, "high", op, n));
    }
    for (const TtOp *inner = body->first; inner != body->last; inner = inner->next)
        tt_emit_op(emitter, inner);
    tt_emit_close(emitter);
    for (uint32_t n = 0; n < op->operand_count; n++)
        tt_emit_line(emitter, "%s = %s;", named(emitter, "high", op, n),
                     tt_emit_lane(emitter, body->last->operands[n]));
    emitter->scope = outer;
}

// Opens a step over the lines and a loop along them, and loads `high`. Returns the element's index.
static const char *begin_walk(TtEmitter *emitter, AxisWalk walk, const char *low_declarator) {
    const TtOp *op = walk.op;
    tt_emit_close(emitter);
    const char *line = tt_emit_open(emitter, walk.lines);
    for (uint32_t n = 0; n < op->operand_count; n++)
        tt_emit_line(emitter, "%s %s%s;", tt_emit_register_type(op->results[n].type->element),
                     named(emitter, "low", op, n), low_declarator);
    const char *k = tt_emit_format(emitter, "k%u", op->id);
    tt_emit_line(emitter, "for (uint %s = 0; %s < %zuu; %s++) {", k, k, walk.length, k);
    const char *along =
        op->attributes.reverse ? tt_emit_format(emitter, "%zuu - %s", walk.length - 1, k) : k;
    const char *index = tt_emit_format(emitter, "at%u", op->id);
    tt_emit_line(emitter, "uint %s = (%s / %zuu * %zuu + %s) * %zuu + %s %% %zuu;", index, line,
                 walk.stride, walk.length, along, walk.stride, line, walk.stride);
    for (uint32_t n = 0; n < op->operand_count; n++)
        tt_emit_line(emitter, "%s %s = %s;", tt_emit_register_type(op->results[n].type->element),
                     named(emitter, "high", op, n), tt_emit_read(emitter, walk.sources[n], index));
    return index;
}

// The tree over neighbours, in one pass: low[level] holds a finished subtree of 2^level elements,
// and the set bits at the bottom of k say how many of those the next element completes. The places
// that it leaves in `walk.sources` are the op's results, or else workspaces.
static void fold(TtEmitter *emitter, AxisWalk walk, bool is_last) {
    const TtOp *op = walk.op;
    int height = __builtin_ctzll(walk.length);
    // Apple's compiler on macOS 15 can crash on an array with no value, or a loop with no bound.
    begin_walk(emitter, walk, tt_emit_format(emitter, "[%d] = {0}", height + 1));
    const char *level = tt_emit_format(emitter, "level%u", op->id);
    tt_emit_line(emitter, "uint %s = 0;", level);
    tt_emit_line(emitter, "for (; %s < %du && (k%u >> %s & 1) != 0; %s++) {", level, height, op->id,
                 level, level);
    apply_body(emitter, op, tt_emit_format(emitter, "[%s]", level));
    tt_emit_line(emitter, "}");
    for (uint32_t n = 0; n < op->operand_count; n++)
        tt_emit_line(emitter, "%s[%s] = %s;", named(emitter, "low", op, n), level,
                     named(emitter, "high", op, n));
    tt_emit_line(emitter, "}");
    for (uint32_t n = 0; n < op->operand_count; n++) {
        TtEmitPlace *place =
            is_last ? tt_emit_result(emitter, &op->results[n])
                    : tt_emit_workspace(emitter, op->results[n].type->element, walk.lines);
        tt_emit_declare(emitter, place,
                        tt_emit_format(emitter, "%s[%d]", named(emitter, "low", op, n), height));
        tt_emit_commit(emitter, place);
        walk.sources[n] = place;
    }
}

static void reduce(TtEmitter *emitter, AxisWalk walk) {
    size_t pieces = LINES_WANTED / walk.lines;
    if (!emitter->scope->outer && pieces > 1 && walk.length >= pieces * SHORTEST_PIECE) {
        fold(emitter,
             (AxisWalk){walk.op, walk.sources, walk.lines * pieces, walk.length / pieces,
                        walk.stride},
             false);
        walk.length = pieces;
    }
    fold(emitter, walk, true);
}

static void scan(TtEmitter *emitter, AxisWalk walk) {
    const TtOp *op = walk.op;
    const char *index = begin_walk(emitter, walk, " = 0");
    tt_emit_line(emitter, "if (k%u != 0) {", op->id);
    apply_body(emitter, op, "");
    tt_emit_line(emitter, "}");
    for (uint32_t n = 0; n < op->operand_count; n++) {
        const char *high = named(emitter, "high", op, n);
        tt_emit_line(emitter, "%s = %s;", named(emitter, "low", op, n), high);
        tt_emit_write(emitter, tt_emit_result(emitter, &op->results[n]), index, high);
    }
    tt_emit_line(emitter, "}");
    tt_emit_close(emitter);
}

void tt_emit_combine(TtEmitter *emitter, const TtOp *op) {
    const TtType *type = op->operands[0]->type;
    int axis = (int)op->attributes.dim;
    size_t length = (size_t)type->shape[axis];
    AxisWalk walk = {op, TT_NEW(&emitter->arena, TtEmitPlace *, op->operand_count),
                     type->count / length, length, tt_emit_stride(type, axis)};
    emitter->failed |= !walk.sources;
    if (length == 1 || !walk.sources) {
        for (uint32_t n = 0; n < op->operand_count; n++)
            tt_emit_alias(emitter, &op->results[n], op->operands[n]);
        return;
    }
    for (uint32_t n = 0; n < op->operand_count; n++)
        walk.sources[n] = tt_emit_place(emitter, op->operands[n]);
    (op->kind == TT_OP_REDUCE ? reduce : scan)(emitter, walk);
    for (uint32_t n = 0; n < op->result_count; n++)
        tt_emit_share(emitter, &op->results[n]);
}
