// Turns the lines of a launch into buffers. Every size is known and checked before any is made.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "harness/case/line.h"
#include "harness/case/npy.h"
#include "harness/case/pattern.h"
#include "harness/case/signature.h"
#include "interp/check/steering.h"
#include "ir/base/clock.h"

// ---- Numbers as a case writes them ----

static bool fail_item(const TtCaseLine *line, const TtCaseItem *item, const char *fault,
                      TtElement element, TtError *error) {
    return TT_LINE_FAIL(line, item->token.position, error, "`%.*s` %s, and `%s` is %s",
                        TT_TOKEN_TEXT(item->token), fault, line->name, tt_format(element)->name);
}

// Tile IR integers have no sign of their own, so either reading of the bits will do. `slack` admits
// the end of a range.
static bool read_integer(const TtCaseLine *line, const TtCaseItem *item, TtElement element,
                         int slack, __int128 *value, TtError *error) {
    TtCaseToken token = item->token;
    bool is_true = token.length == 4 && strncasecmp(token.text, "true", 4) == 0;
    bool is_false = token.length == 5 && strncasecmp(token.text, "false", 5) == 0;
    *value = is_true;
    __int128 end = (__int128)1 << tt_format(element)->bits;
    if ((element == TT_I1 && (is_true || is_false)) ||
        (tt_token_integer(token, value) && *value >= -end / 2 && *value < end + slack))
        return true;
    fail_item(line, item, "is not an integer that fits", element, error);
    return tt_error_hint(error, "write a whole number from %" PRId64 " to %" PRIu64,
                         (int64_t)(-end / 2), (uint64_t)(end - 1));
}

static bool read_raw_bits(const TtCaseLine *line, const TtCaseItem *item, TtElement element,
                          uint64_t *bits, TtError *error) {
    int width = tt_is_nibble(element) ? 4 : 8 * tt_format(element)->bytes;
    __int128 value;
    if (tt_token_integer(item->token, &value) && value >= 0 && value >> width == 0) {
        *bits = (uint64_t)value;
        return true;
    }
    fail_item(line, item, "is not a pattern of bits that fits", element, error);
    return tt_error_hint(error, "write an unsigned integer of at most %d bits", width);
}

// Tile IR text reads this as bits and C as a number, so it is neither.
static bool is_bare_hex(TtCaseToken token) {
    __int128 value;
    return (memchr(token.text, 'x', token.length) || memchr(token.text, 'X', token.length)) &&
           tt_token_integer(token, &value);
}

// Rounding to a narrow format would quietly turn these into ordinary numbers.
static const char *missing_from(const TtFormat *format, double value) {
    if (isnan(value))
        return format->has_nan ? NULL : "needs a type that has a NaN";
    if (isinf(value) && !format->has_infinity)
        return "needs a type that has infinities";
    if (value < 0 && !format->has_sign)
        return "needs a type that has a sign";
    return value == 0 && !format->has_zero ? "needs a type that has a zero" : NULL;
}

static bool read_float(const TtCaseLine *line, const TtCaseItem *item, TtElement element,
                       uint64_t *bits, TtError *error) {
    TtCaseToken token = item->token;
    const TtFormat *format = tt_format(element);
    if (is_bare_hex(token)) {
        fail_item(line, item, "could be a number or a pattern of bits", element, error);
        return tt_error_hint(error, "write %.*sp0 for the number, or bits(%.*s) for the pattern",
                             TT_TOKEN_TEXT(token), TT_TOKEN_TEXT(token));
    }
    bool overflowed = false, ignored;
    if (!tt_float_parse(element, token.text, token.length, bits, &overflowed)) {
        fail_item(line, item, "is not a number", element, error);
        return tt_error_hint(error, "write it like 7, -0.5, 1e-3, 0x1p-126, inf or nan");
    }
    const char *fault = overflowed ? "is too large" : NULL;
    uint64_t wide;
    if (!fault && !format->has_infinity &&
        tt_float_parse(TT_F64, token.text, token.length, &wide, &ignored))
        fault = missing_from(format, tt_float_value(TT_F64, wide));
    if (!fault)
        return true;
    fail_item(line, item, fault, element, error);
    return tt_error_hint(error, "the largest %s is %.9g%s", format->name,
                         tt_float_value(element, format->largest),
                         format->has_infinity ? "; write inf for an infinity" : "");
}

// The bits of an item of the line that is not an address.
static bool literal_bits(const TtCaseLine *line, const TtCaseItem *item, TtElement element,
                         uint64_t *bits, TtError *error) {
    if (item->kind == TT_ITEM_BITS)
        return read_raw_bits(line, item, element, bits, error);
    if (item->kind == TT_ITEM_NULL && element == TT_I64) {
        *bits = 0;
        return true;
    }
    if (tt_is_float(element))
        return read_float(line, item, element, bits, error);
    __int128 value;
    if (!read_integer(line, item, element, 0, &value, error))
        return false;
    *bits = tt_integer_wrap(element, (uint64_t)value);
    return true;
}

static bool read_range(const TtCaseLine *line, TtElement element, TtRange *range, bool *is_valid,
                       TtError *error) {
    const TtCaseItem *ends = line->value.items;
    if (!tt_is_float(element)) {
        if (!read_integer(line, &ends[0], element, 0, &range->low_integer, error) ||
            !read_integer(line, &ends[1], element, 1, &range->high_integer, error))
            return false;
        __int128 span = range->high_integer - range->low_integer;
        *is_valid = span > 0 && span <= (__int128)1 << tt_format(element)->bits;
        return true;
    }
    uint64_t low = 0, high = 0;
    if (!literal_bits(line, &ends[0], element, &low, error) ||
        !literal_bits(line, &ends[1], element, &high, error))
        return false;
    range->low = tt_float_value(element, low);
    range->high = tt_float_value(element, high);
    *is_valid = isfinite(range->low) && isfinite(range->high) && range->low < range->high;
    return true;
}

// The range of a line whose value is `random`.
static bool literal_range(const TtCaseLine *line, TtElement element, TtRange *range,
                          TtError *error) {
    *range = tt_default_range(element);
    bool is_valid = true;
    if (line->value.item_count > 0 && !read_range(line, element, range, &is_valid, error))
        return false;
    if (is_valid)
        return true;
    TT_LINE_FAIL(line, line->value.items[0].token.position, error,
                 "this is not a range of %s values", tt_format(element)->name);
    return tt_error_hint(error, "random(LO,HI) draws from LO up to but without HI, so both must be "
                                "finite and LO the lower; fill(V) gives one value");
}

// ---- Buffers and arguments ----

enum { MAX_ALIAS_DEPTH = 64, DEFERRED_BYTES = 1 << 16 };

typedef struct {
    const TtCaseLaunch *launch;
    const TtBindOptions *options;
    TtCaseSignature signature;
    TtBoundLaunch *bound;
    TtError *error;
    double started;
} Binder;

// Points an error that has no position at the line's value.
static bool at_value(const Binder *binder, const TtCaseLine *line) {
    return tt_error_locate(binder->error, line->value.start.source, line->value.position);
}

static bool is_address(const TtCaseLine *line) {
    return line->value.kind == TT_VALUE_SCALAR && line->value.items[0].kind == TT_ITEM_ADDRESS;
}

// Sizes

static size_t memory_limit(const TtBindOptions *options) {
    if (options->max_memory != 0)
        return options->max_memory;
    long pages = sysconf(_SC_PHYS_PAGES), page_bytes = sysconf(_SC_PAGESIZE);
    return pages > 0 && page_bytes > 0 ? (size_t)pages * (size_t)page_bytes : SIZE_MAX;
}

static bool count_memory(const Binder *binder, const TtCaseLine *line, const TtBuffer *buffer) {
    size_t limit = memory_limit(binder->options), *total = &binder->bound->bytes;
    if (tt_size_add(*total, buffer->bytes, total) && *total <= limit)
        return true;
    bool is_own_limit = binder->options->max_memory != 0;
    TT_LINE_FAIL(line, line->value.position, binder->error,
                 "with `%s`, the launch needs %zu bytes of memory, and %s %zu", line->name, *total,
                 is_own_limit ? "--max-memory allows" : "this machine has", limit);
    return tt_error_hint(binder->error, "use smaller buffers, or %s --max-memory",
                         is_own_limit ? "raise" : "set a higher limit with");
}

static bool measure(const Binder *binder, const TtCaseLine *line, TtBuffer *buffer,
                    TtNpyHeader *header) {
    const TtCaseValue *value = &line->value;
    if (value->kind == TT_VALUE_FILE) {
        if (tt_npy_measure_file(line->path, header, buffer, binder->error))
            return true;
        if (binder->error->hint[0] == '\0')
            tt_error_hint(binder->error, "a path is relative to the case file, or in --arg to the "
                                         "working folder");
        return at_value(binder, line);
    }
    if (tt_buffer_set_shape(buffer, value->rank, value->shape))
        return true;
    TT_LINE_FAIL(line, value->position, binder->error,
                 "`%s` is too large: a buffer holds at most 2^42 bytes", line->name);
    return tt_error_hint(binder->error, "use a smaller shape");
}

static bool add_buffer(const Binder *binder, TtDeclaration *declaration, TtElement element) {
    const TtCaseLine *line = declaration->line;
    TtBoundLaunch *bound = binder->bound;
    if (line->value.kind == TT_VALUE_SCALAR) {
        TT_LINE_FAIL(line, line->value.position, binder->error,
                     "`%s` needs a buffer of %s, and this is a scalar", line->name,
                     tt_format(element)->name);
        return tt_error_hint(binder->error,
                             "write a list such as [1, 2], a shape such as zeros[16], "
                             "or \"file.npy\"; check the order of the arguments too");
    }
    declaration->buffer = bound->launch.buffer_count++;
    TtBuffer *buffer = &bound->launch.buffers[declaration->buffer];
    *buffer = (TtBuffer){
        .name = tt_arena_string(&bound->arena, line->name, strlen(line->name)),
        .argument = -1,
        .element = element == TT_PTR ? TT_I64 : element,
        .skew = line->skew,
        .uninitialised = line->value.kind == TT_VALUE_EMPTY,
    };
    if (!buffer->name)
        return tt_fail_memory(binder->error);
    TtNpyHeader header;
    return measure(binder, line, buffer, &header) &&
           (binder->options->addresses_only || count_memory(binder, line, buffer));
}

static bool plan_buffers(const Binder *binder) {
    const TtCaseSignature *signature = &binder->signature;
    TtBoundLaunch *bound = binder->bound;
    bound->launch.buffers = TT_NEW(&bound->arena, TtBuffer, signature->count);
    if (!bound->launch.buffers)
        return tt_fail_memory(binder->error);
    for (uint32_t i = 0; i < signature->entry->body.argument_count; i++) {
        const TtType *type = signature->entry->body.arguments[i].type;
        const TtCaseValue *value = &signature->parameters[i]->line->value;
        bool is_pointer = value->kind == TT_VALUE_SCALAR && value->items[0].kind != TT_ITEM_NUMBER;
        if (type->kind == TT_TILE && type->element == TT_PTR && !is_pointer &&
            !add_buffer(binder, signature->parameters[i], type->pointee))
            return false;
    }
    for (size_t i = 0; i < signature->count; i++) {
        TtDeclaration *declaration = &signature->declarations[i];
        if (declaration->line->kind == TT_LINE_BUFFER &&
            !add_buffer(binder, declaration, declaration->line->element))
            return false;
    }
    return true;
}

// Names

static bool fail_name(const Binder *binder, const TtCaseLine *line, TtCaseToken name, bool exists) {
    TT_LINE_FAIL(line, name.position, binder->error, "%s `%.*s`%s",
                 exists ? "there is no buffer behind" : "this launch has nothing called",
                 TT_TOKEN_TEXT(name),
                 exists ? ": it is a scalar, null, or in a circle of `&`" : "");
    const TtLaunch *launch = &binder->bound->launch;
    TtText names = {0};
    TtSpelling spelling = {.word = name.text, .length = name.length};
    for (size_t i = 0; i < launch->buffer_count && names.length < sizeof binder->error->hint; i++) {
        tt_text_printf(&names, "%s%s", i ? ", " : "its buffers are ", launch->buffers[i].name);
        tt_spelling_offer(&spelling, launch->buffers[i].name);
    }
    tt_error_hint(binder->error, "%s",
                  names.length ? names.data : "declare one with `buffer NAME = TYPE VALUE`");
    tt_text_free(&names);
    return !exists && tt_hint_spelling(binder->error, &spelling);
}

typedef struct {
    size_t buffer;
    int64_t offset;
} Destination;

// Follows a name, through any arguments that are themselves `&OTHER`, to its buffer.
static bool resolve(const Binder *binder, const TtCaseLine *line, const TtCaseItem *item,
                    Destination *place) {
    *place = (Destination){0};
    for (int depth = 0; depth < MAX_ALIAS_DEPTH; depth++) {
        const TtDeclaration *found =
            tt_signature_find(&binder->signature, item->token.text, item->token.length);
        if (!found || (found->buffer == TT_NO_BUFFER && !is_address(found->line)))
            return fail_name(binder, line, item->token, found != NULL);
        *place = (Destination){found->buffer, place->offset + item->offset};
        if (found->buffer != TT_NO_BUFFER)
            return true;
        line = found->line;
        item = &line->value.items[0];
    }
    return fail_name(binder, line, item->token, true);
}

static bool item_bits(const Binder *binder, const TtCaseLine *line, const TtCaseItem *item,
                      TtElement element, uint64_t *bits) {
    if (item->kind != TT_ITEM_ADDRESS)
        return literal_bits(line, item, element, bits, binder->error);
    if (element != TT_I64) {
        TT_LINE_FAIL(line, item->token.position, binder->error,
                     "an address takes 64 bits, and `%s` is %s", line->name,
                     tt_format(element)->name);
        return tt_error_hint(binder->error, "only a pointer or an i64 can hold &NAME");
    }
    Destination place;
    if (!resolve(binder, line, item, &place))
        return false;
    *bits = tt_buffer_address(&binder->bound->launch, place.buffer) + (uint64_t)place.offset;
    return true;
}

// Arguments

static bool fail_not_scalar(const Binder *binder, const TtCaseLine *line, uint32_t index) {
    TtText type = {0};
    tt_parameter_print_type(&type, &binder->signature.entry->body.arguments[index]);
    TT_LINE_FAIL(line, line->value.position, binder->error,
                 "`%s` is parameter %u, a scalar %s, and this is a buffer", line->name, index,
                 tt_text_string(&type));
    tt_text_free(&type);
    return tt_error_hint(binder->error, "write one number; check the order of the arguments too");
}

static bool bind_argument(const Binder *binder, uint32_t index, uint64_t *bits) {
    const TtDeclaration *declaration = binder->signature.parameters[index];
    const TtCaseLine *line = declaration->line;
    TtLaunch *launch = &binder->bound->launch;
    TtElement element = launch->entry->body.arguments[index].type->element;
    if (declaration->buffer != TT_NO_BUFFER)
        *bits = tt_buffer_address(launch, declaration->buffer);
    else if (line->value.kind != TT_VALUE_SCALAR)
        return fail_not_scalar(binder, line, index);
    else if (!item_bits(binder, line, line->value.items, element == TT_PTR ? TT_I64 : element,
                        bits))
        return false;
    uint64_t buffer = tt_window_of(*bits) - 1;
    bool points = declaration->buffer != TT_NO_BUFFER || is_address(line);
    if (points && buffer < launch->buffer_count && launch->buffers[buffer].argument < 0)
        launch->buffers[buffer].argument = (int)index;
    if (element == TT_I1)
        *bits = *bits != 0;
    return true;
}

static bool bind_arguments(const Binder *binder) {
    TtBoundLaunch *bound = binder->bound;
    uint32_t count = bound->launch.entry->body.argument_count;
    uint64_t *arguments = TT_NEW(&bound->arena, uint64_t, count);
    const char **names = TT_NEW(&bound->arena, const char *, count);
    if (!arguments || !names)
        return tt_fail_memory(binder->error);
    bound->launch.arguments = arguments;
    bound->parameter_names = names;
    for (uint32_t i = 0; i < count; i++) {
        const char *name = binder->signature.parameters[i]->line->name;
        names[i] = tt_arena_string(&bound->arena, name, strlen(name));
        if (!names[i])
            return tt_fail_memory(binder->error);
        if (!bind_argument(binder, i, &arguments[i]))
            return false;
    }
    return true;
}

// Patterns

static bool is_pattern(const TtCaseLine *line) {
    TtCaseValueKind kind = line->value.kind;
    return kind != TT_VALUE_SCALAR && kind != TT_VALUE_LIST && kind != TT_VALUE_FILE;
}

static bool read_pattern(const Binder *binder, const TtCaseLine *line, const TtBuffer *buffer,
                         TtPattern *pattern) {
    *pattern = (TtPattern){.kind = TT_PATTERN_BYTES,
                           .stream = tt_pattern_stream(binder->options->seed, buffer->name),
                           .range = tt_default_range(buffer->element)};
    switch (line->value.kind) {
    case TT_VALUE_EMPTY: pattern->bits = TT_EMPTY_BYTE; return true;
    case TT_VALUE_IOTA: pattern->kind = TT_PATTERN_IOTA; return true;
    case TT_VALUE_EDGES: pattern->kind = TT_PATTERN_EDGES; return true;
    case TT_VALUE_FILL:
        pattern->kind = TT_PATTERN_FILL;
        return item_bits(binder, line, line->value.items, buffer->element, &pattern->bits);
    case TT_VALUE_RANDOM:
        pattern->kind = TT_PATTERN_RANDOM;
        return literal_range(line, buffer->element, &pattern->range, binder->error);
    default: return true; // zeros
    }
}

// Expectations

static bool plan_expectation(const Binder *binder, const TtCaseLine *line,
                             TtExpectation *expectation) {
    TtCaseItem name = {.token = {line->name, strlen(line->name), line->position}};
    Destination place;
    if (!resolve(binder, line, &name, &place))
        return false;
    const TtBuffer *buffer = &binder->bound->launch.buffers[place.buffer];
    if (place.offset != 0) {
        TT_LINE_FAIL(line, line->position, binder->error, "`%s` points into the middle of `%s`",
                     line->name, buffer->name);
        return tt_error_hint(binder->error, "write `expect %s` with all of its values",
                             buffer->name);
    }
    *expectation = (TtExpectation){
        .buffer = place.buffer,
        .want = {.name = buffer->name, .argument = buffer->argument, .element = buffer->element},
        .tolerance = line->tolerance,
        .position = line->position};
    TtBuffer *want = &expectation->want;
    TtNpyHeader header = {0};
    if (!measure(binder, line, want, &header))
        return false;
    if (!tt_buffer_check_shape(want, line->path ? line->path : "this value", buffer,
                               binder->error)) {
        if (line->value.kind == TT_VALUE_SCALAR)
            tt_error_hint(binder->error, "write fill(V)[%zu] for one value throughout",
                          buffer->count);
        return at_value(binder, line);
    }
    tt_buffer_set_shape(want, buffer->rank, buffer->shape);
    if (binder->options->addresses_only)
        return true;
    bool is_file = line->value.kind == TT_VALUE_FILE;
    bool can_wait = is_file ? tt_npy_is_plain(&header, want->element) : is_pattern(line);
    if (!can_wait || !binder->options->defer_expectations || want->bytes < DEFERRED_BYTES)
        return count_memory(binder, line, want);
    expectation->is_deferred = true;
    if (!is_file)
        return read_pattern(binder, line, want, &expectation->pattern);
    expectation->offset = header.offset;
    expectation->path = tt_arena_string(&binder->bound->arena, line->path, strlen(line->path));
    return expectation->path || tt_fail_memory(binder->error);
}

static bool plan_expectations(const Binder *binder) {
    TtBoundLaunch *bound = binder->bound;
    if (binder->options->without_expectations)
        return true;
    size_t count = 0;
    for (const TtCaseLine *line = binder->launch->lines; line; line = line->next)
        count += line->kind == TT_LINE_EXPECT;
    bound->expectations = TT_NEW(&bound->arena, TtExpectation, count);
    if (!bound->expectations)
        return tt_fail_memory(binder->error);
    for (const TtCaseLine *line = binder->launch->lines; line; line = line->next)
        if (line->kind == TT_LINE_EXPECT &&
            !plan_expectation(binder, line, &bound->expectations[bound->expectation_count++]))
            return false;
    return true;
}

// Contents

static bool allocate(TtBuffer *buffer, TtError *error) {
    buffer->data = tt_alloc_array(buffer->bytes);
    if (!buffer->data)
        return tt_fail_memory(error);
    if (tt_is_nibble(buffer->element)) // set a nibble at a time, and maybe not the very last
        memset(buffer->data, 0, buffer->bytes);
    return true;
}

// Stores the bits as they are, which for an i1 may be any byte.
static void store(TtBuffer *buffer, size_t index, uint64_t bits) {
    if (buffer->element == TT_I1)
        buffer->data[index] = (uint8_t)bits;
    else
        tt_buffer_set(buffer, index, bits);
}

static bool fill_from_list(const Binder *binder, const TtCaseLine *line, TtBuffer *buffer) {
    size_t *pointers = TT_NEW(&binder->bound->arena, size_t, line->value.address_count + 1);
    if (!pointers)
        return tt_fail_memory(binder->error);
    TtScanner scanner = line->value.start;
    for (size_t i = 0; i < buffer->count; i++) {
        TtCaseItem item;
        uint64_t bits = 0;
        if (!tt_case_list_next(&scanner, &item, binder->error) ||
            !item_bits(binder, line, &item, buffer->element, &bits))
            return false;
        store(buffer, i, bits);
        if (item.kind == TT_ITEM_ADDRESS)
            pointers[buffer->pointer_count++] = i * sizeof bits;
    }
    buffer->pointers = buffer->pointer_count ? pointers : NULL;
    return true;
}

// A short timeout is meant for the kernel, so inputs of an everyday size get a little longer.
static bool may_go_on(const Binder *binder, const TtCaseLine *line, const TtBuffer *buffer) {
    const double grace = 0.5;
    const TtBindOptions *options = binder->options;
    if (options->interrupted && atomic_load(options->interrupted))
        return tt_fail(binder->error, TT_INTERRUPTED, "interrupted");
    if (options->timeout == 0 || tt_clock() - binder->started < options->timeout + grace)
        return true;
    tt_fail(binder->error, TT_FAILED, "still making `%s` at the time limit of %g s", buffer->name,
            options->timeout);
    tt_error_hint(binder->error, "raise --timeout");
    return at_value(binder, line);
}

static bool fill_from_pattern(const Binder *binder, const TtCaseLine *line,
                              const TtPattern *pattern, const TtBuffer *buffer) {
    enum { PART = 1 << 23 }; // elements
    size_t per_byte = tt_is_nibble(buffer->element) ? 2 : 1,
           size = tt_format(buffer->element)->bytes;
    for (size_t first = 0; first < buffer->count; first += PART) {
        if (first > 0 && !may_go_on(binder, line, buffer))
            return false;
        size_t left = buffer->count - first;
        TtBuffer part = {.element = buffer->element,
                         .data = buffer->data + first * size / per_byte};
        tt_buffer_set_shape(&part, 1, &(int64_t){left < PART ? (int64_t)left : PART});
        tt_pattern_make(pattern, first, &part);
    }
    return true;
}

static bool fill(const Binder *binder, const TtCaseLine *line, TtBuffer *buffer) {
    if (!allocate(buffer, binder->error))
        return at_value(binder, line);
    if (line->value.kind == TT_VALUE_FILE)
        return tt_npy_read(line->path, buffer, binder->error) || at_value(binder, line);
    if (!is_pattern(line)) // a list, or a scalar that is expected of a buffer with one element
        return fill_from_list(binder, line, buffer);
    TtPattern pattern;
    return read_pattern(binder, line, buffer, &pattern) &&
           fill_from_pattern(binder, line, &pattern, buffer);
}

static bool fill_what_steers(const Binder *binder, TtArena *scratch) {
    TtLaunch *launch = &binder->bound->launch;
    TtSteering steering;
    if (!tt_find_steering(launch, true, scratch, &steering))
        return tt_fail_memory(binder->error);
    for (size_t i = 0; i < binder->signature.count; i++) {
        const TtDeclaration *declaration = &binder->signature.declarations[i];
        size_t buffer = declaration->buffer;
        if (buffer != TT_NO_BUFFER && tt_buffer_steers(&steering, launch, buffer) &&
            !(count_memory(binder, declaration->line, &launch->buffers[buffer]) &&
              fill(binder, declaration->line, &launch->buffers[buffer])))
            return false;
    }
    return true;
}

static bool fill_all(const Binder *binder) {
    TtBoundLaunch *bound = binder->bound;
    for (size_t i = 0; i < binder->signature.count; i++) {
        const TtDeclaration *declaration = &binder->signature.declarations[i];
        if (declaration->buffer != TT_NO_BUFFER &&
            !fill(binder, declaration->line, &bound->launch.buffers[declaration->buffer]))
            return false;
    }
    size_t next = 0;
    for (const TtCaseLine *line = binder->launch->lines; line; line = line->next) {
        if (line->kind != TT_LINE_EXPECT || next == bound->expectation_count)
            continue;
        TtExpectation *expectation = &bound->expectations[next++];
        if (!expectation->is_deferred && !fill(binder, line, &expectation->want))
            return false;
    }
    return true;
}

bool tt_case_bind(const TtCase *test, size_t index, const TtModule *module,
                  const TtBindOptions *options, TtBoundLaunch *bound, TtError *error) {
    const TtCaseLaunch *launch = &test->launches[index];
    *bound = (TtBoundLaunch){.launch.module = module};
    memcpy(bound->launch.grid, options->grid[0] ? options->grid : launch->grid,
           sizeof launch->grid);
    Binder binder = {.launch = launch,
                     .options = options,
                     .bound = bound,
                     .error = error,
                     .started = tt_clock()};
    TtArena scratch = {0};
    bool done =
        tt_signature_match(test, launch, module, options, &scratch, &binder.signature, error);
    bound->launch.entry = binder.signature.entry;
    done = done && plan_buffers(&binder) && bind_arguments(&binder) && plan_expectations(&binder) &&
           (options->addresses_only ? fill_what_steers(&binder, &scratch) : fill_all(&binder)) &&
           (tt_launch_check(&bound->launch, error) ||
            tt_error_locate(error, &test->source, launch->position));
    tt_arena_free(&scratch);
    if (!done)
        tt_bound_launch_free(bound);
    return done;
}

void tt_bound_launch_free(TtBoundLaunch *bound) {
    for (size_t i = 0; i < bound->launch.buffer_count; i++)
        free(bound->launch.buffers[i].data);
    for (size_t i = 0; i < bound->expectation_count; i++)
        free(bound->expectations[i].want.data);
    tt_arena_free(&bound->arena);
    *bound = (TtBoundLaunch){0};
}
