#include "gpu/source/bind.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/source/types.h"

enum { METAL_BUFFERS = 31, DEEPEST_STRUCT = 8, VALUE_ALIGNMENT = 32 };

typedef struct {
    size_t first, end;
} TokenRange;

typedef struct {
    const TtSourceOutline *outline;
    const TtCxxTokens *tokens;
    const TtEntry *entry;
    TtSourceBinding *binding;
    TokenRange parameters[TT_MAX_SOURCE_ARGUMENTS];
    uint32_t taken;   // how many of the entry's parameters the kernel has asked for
    size_t offset;    // where the next value goes
    TtError mismatch; // the first; a wrong count explains more, so it waits for that
    TtError *error;
} SourceBinder;

// ---- Messages ----

static void write_declared(TtText *out, const SourceBinder *b, TokenRange range) {
    size_t end = range.first + 1;
    while (end < range.end && tt_cxx_skip_attribute(b->tokens, end) == end)
        end++;
    tt_cxx_write(out, b->tokens, range.first, end);
}

static bool refuse(const SourceBinder *b, TokenRange range, const char *why) {
    TtText declared = {0};
    tt_cxx_write(&declared, b->tokens, range.first, range.end);
    tt_fail(b->error, TT_UNSUPPORTED, "`%s` cannot be bound: %s", tt_text_string(&declared), why);
    tt_text_free(&declared);
    return tt_cxx_locate(b->error, &b->tokens->items[range.first]);
}

static void write_parameter(TtText *out, const TtEntry *entry, uint32_t index) {
    const TtValue *value = &entry->body.arguments[index];
    if (value->name)
        tt_text_printf(out, "%%%s: ", value->name);
    if (value->type->element == TT_PTR)
        tt_text_printf(out, "ptr<%s>", tt_format(value->type->pointee)->name);
    else
        tt_text_puts(out, tt_format(value->type->element)->name);
}

static bool hint_at_entry(const SourceBinder *b, TtError *error) {
    TtText list = {0};
    for (uint32_t i = 0; i < b->entry->body.argument_count; i++) {
        tt_text_puts(&list, i ? ", " : "");
        write_parameter(&list, b->entry, i);
    }
    tt_error_hint(error, "parameters bind in order, to @%s(%s)", b->entry->name,
                  tt_text_string(&list));
    tt_text_free(&list);
    return false;
}

static void note_mismatch(SourceBinder *b, TokenRange range) {
    if (b->mismatch.status != TT_OK)
        return;
    TtText declared = {0}, given = {0};
    write_declared(&declared, b, range);
    write_parameter(&given, b->entry, b->taken);
    tt_fail(&b->mismatch, TT_BAD_INPUT, "`%s` does not match the entry's parameter %u, `%s`",
            tt_text_string(&declared), b->taken, tt_text_string(&given));
    tt_cxx_locate(&b->mismatch, &b->tokens->items[range.first]);
    hint_at_entry(b, &b->mismatch);
    tt_text_free(&declared);
    tt_text_free(&given);
}

// ---- Values ----

static bool number_matches(const TtCxxType *type, TtElement given) {
    return type->element == given ||
           (tt_format(given)->bytes == 1 && type->bytes == type->lanes &&
            type->kind != TT_CXX_FLOAT && (type->element != TT_I1 || given == TT_I8));
}

// Bytes, words, structs and atomics are the usual ways to see memory as something else.
static bool pointee_matches(const TtCxxType *type, TtElement given) {
    if (type->kind == TT_CXX_UNKNOWN || type->kind == TT_CXX_STRUCT || type->pointers > 1 ||
        number_matches(type, given))
        return true;
    if (type->kind == TT_CXX_FLOAT)
        return false;
    unsigned bytes = tt_format(type->element)->bytes, given_bytes = tt_format(given)->bytes;
    return type->is_atomic || type->lanes > 1 || type->element == TT_I8 ||
           (type->kind == TT_CXX_UNSIGNED && bytes >= given_bytes) ||
           (bytes == 2 && given_bytes == 2);
}

static void align(SourceBinder *b, size_t alignment) {
    b->offset = (b->offset + alignment - 1) / alignment * alignment;
}

static const TtType *next_given(const SourceBinder *b) {
    return b->taken < b->entry->body.argument_count ? b->entry->body.arguments[b->taken].type
                                                    : NULL;
}

static void take(SourceBinder *b, TokenRange range, const TtCxxType *type, bool as_pointer) {
    const TtType *given = next_given(b);
    size_t bytes = as_pointer ? sizeof(uint64_t) : tt_format(type->element)->bytes;
    align(b, bytes);
    if (given) {
        b->binding->slots[b->taken] = (TtSourceSlot){(uint16_t)b->offset, (uint16_t)bytes};
        if (as_pointer ? given->element != TT_PTR || !pointee_matches(type, given->pointee)
                       : !number_matches(type, given->element))
            note_mismatch(b, range);
    }
    b->taken++;
    b->offset += bytes;
}

// With `alignment`, these only raise it to what the value needs, and take nothing.
static bool take_value(SourceBinder *b, TokenRange range, const TtCxxType *type, int depth,
                       size_t *alignment);

static bool take_fields(SourceBinder *b, const TtCxxDeclaration *definition, int depth,
                        size_t *alignment) {
    const TtCxxToken *items = b->tokens->items;
    size_t close = items[definition->body].partner;
    if (tt_cxx_find(b->tokens, definition->first, close, ": ( union enum static using") ||
        strstr(items->text, "pragma pack"))
        return refuse(b, (TokenRange){definition->name, definition->name + 1},
                      "a struct must have only plain fields, and no `#pragma pack`");
    for (size_t at = definition->body + 1; at < close;) {
        size_t end = at;
        while (end < close && !tt_cxx_is(&items[end], ";"))
            end = items[end].partner + 1;
        for (TtCxxType type = {0}; at < end;) {
            TokenRange field = {at, tt_cxx_item_end(b->tokens, at, end)};
            tt_cxx_read_type(b->outline, b->binding->dialect, field.first, field.end, &type);
            b->binding->has_pointer_fields |= type.pointers > 0;
            if (!take_value(b, field, &type, depth + 1, alignment))
                return false;
            at = field.end + 1;
        }
        at = end + 1;
    }
    return true;
}

static bool take_value(SourceBinder *b, TokenRange range, const TtCxxType *type, int depth,
                       size_t *alignment) {
    if ((type->kind == TT_CXX_UNKNOWN && !type->pointers) || !type->count || depth > DEEPEST_STRUCT)
        return refuse(b, range, "it is not a pointer, a number, a vector or a struct of those");
    bool is_struct = type->kind == TT_CXX_STRUCT && !type->pointers;
    size_t own = type->pointers ? sizeof(uint64_t) : is_struct ? 1 : type->alignment;
    if (is_struct && !take_fields(b, type->definition, depth, &own))
        return false;
    if (alignment) {
        *alignment = own > *alignment ? own : *alignment;
        return true;
    }
    for (unsigned long i = 0; i < type->count; i++) {
        align(b, own);
        if (is_struct && !take_fields(b, type->definition, depth, NULL))
            return false;
        for (unsigned lane = 0; !is_struct && lane < (type->pointers ? 1 : type->lanes); lane++)
            take(b, range, type, type->pointers > 0);
        align(b, own);
        if (b->offset > TT_SOURCE_VALUE_BYTES || i > TT_SOURCE_VALUE_BYTES)
            return refuse(b, range, "the parameters take more than 4 KB");
    }
    return true;
}

// In Metal a pointer and a reference are the same to the host, which may bind bytes to either.
static bool bind_argument(SourceBinder *b, uint32_t index) {
    struct TtSourceArgument *argument = &b->binding->arguments[index];
    TokenRange range = b->parameters[index];
    TtCxxType type = {0};
    tt_cxx_read_type(b->outline, b->binding->dialect, range.first, range.end, &type);
    if (type.count != 1 && !type.is_reference) {
        type.pointers++;
        type.count = 1;
    }
    const TtType *given = next_given(b);
    bool given_pointer = given && given->element == TT_PTR;
    if (b->binding->dialect == TT_DIALECT_METAL) {
        if (!type.pointers && !type.is_reference)
            return refuse(b, range, "it is neither a buffer nor a built-in input");
        if (type.is_constant && type.pointers == 1 && given && !given_pointer)
            type.pointers = 0;
        else if (type.is_reference && given_pointer && !type.is_constant)
            type.pointers = 1;
        argument->role = type.pointers ? TT_TAKES_BUFFER : TT_TAKES_VALUE;
    }
    align(b, VALUE_ALIGNMENT);
    size_t start = b->offset;
    bool ok = take_value(b, range, &type, 0, NULL);
    argument->slot = (TtSourceSlot){(uint16_t)start, (uint16_t)(b->offset - start)};
    return ok;
}

// ---- The list of parameters ----

static bool read_attribute(SourceBinder *b, TokenRange range, const TtCxxToken *word,
                           struct TtSourceArgument *argument) {
#define NAMES(id, names) names,
    static const char *const inputs[] = {TT_METAL_INPUTS(NAMES)};
#undef NAMES
    for (size_t i = 0; i < TT_COUNT(inputs); i++) {
        if (tt_cxx_is(word, inputs[i])) {
            argument->role = (TtSourceRole)i;
            return true;
        }
    }
    if (!tt_cxx_is(word, "buffer threadgroup"))
        return tt_cxx_is(word, "maybe_unused") ||
               refuse(b, range, "its attribute is not supported");
    if (!tt_cxx_is(word + 1, "(") || word[2].kind != TT_CXX_NUMBER || !tt_cxx_is(word + 3, ")") ||
        strtoul(word[2].text, NULL, 0) >= METAL_BUFFERS)
        return refuse(b, range, "its index is not a number from 0 to 30");
    argument->index = (uint32_t)strtoul(word[2].text, NULL, 0);
    return true;
}

static bool read_attributes(SourceBinder *b, TokenRange range, struct TtSourceArgument *argument) {
    const TtCxxToken *items = b->tokens->items;
    for (size_t at = range.first; at < range.end; at = items[at].partner + 1) {
        if (tt_cxx_is(&items[at], "threadgroup"))
            argument->role = TT_TAKES_SHARED;
        if (!tt_cxx_is(&items[at], "[") || !tt_cxx_is(&items[at + 1], "["))
            continue;
        size_t close = items[at + 1].partner;
        for (size_t word = at + 2; word < close; word = tt_cxx_item_end(b->tokens, word, close) + 1)
            if (!read_attribute(b, range, &items[word], argument))
                return false;
    }
    return true;
}

// Metal gives a parameter that has no index the lowest that is free.
static bool fill_indices(SourceBinder *b, TtSourceRole role) {
    uint64_t used = 0;
    for (int defaults = 0; defaults < 2; defaults++) {
        for (uint32_t i = 0; i < b->binding->argument_count; i++) {
            struct TtSourceArgument *argument = &b->binding->arguments[i];
            if (argument->role != role || (argument->index == UINT32_MAX) != defaults)
                continue;
            if (defaults)
                argument->index = (uint32_t)__builtin_ctzll(~used);
            if (argument->index >= METAL_BUFFERS || used >> argument->index & 1) {
                refuse(b, b->parameters[i], "its index is taken");
                b->error->status = TT_BAD_INPUT;
                return false;
            }
            used |= UINT64_C(1) << argument->index;
            b->binding->dynamic_count += role == TT_TAKES_SHARED;
        }
    }
    return true;
}

static bool list_parameters(SourceBinder *b) {
    TtSourceBinding *binding = b->binding;
    bool metal = binding->dialect == TT_DIALECT_METAL;
    size_t at = b->outline->kernel->parameters, close = b->tokens->items[at++].partner;
    if (at + 1 == close && tt_cxx_is(&b->tokens->items[at], "void"))
        at++;
    while (at < close) {
        TokenRange range = {at, tt_cxx_item_end(b->tokens, at, close)};
        uint32_t count = binding->argument_count;
        if (count == TT_MAX_SOURCE_ARGUMENTS)
            return refuse(b, range, "the kernel has too many parameters");
        b->parameters[count] = range;
        binding->arguments[count] =
            (struct TtSourceArgument){.role = TT_TAKES_VALUE, .index = metal ? UINT32_MAX : count};
        if (metal && !read_attributes(b, range, &binding->arguments[count]))
            return false;
        binding->argument_count++;
        at = range.end + 1;
    }
    return !metal || (fill_indices(b, TT_TAKES_VALUE) && fill_indices(b, TT_TAKES_SHARED));
}

static bool has_extern_shared(const TtCxxTokens *tokens, const TtCxxDeclaration *d) {
    for (const TtCxxToken *token = &tokens->items[d->first]; token < &tokens->items[d->end];
         token++)
        if (tt_cxx_is(token, "[") && tt_cxx_is(token + 1, "]"))
            for (const TtCxxToken *back = token; back->kind && !tt_cxx_is(back, "; { }"); back--)
                if (tt_cxx_is(back, "__shared__"))
                    return true;
    return false;
}

bool tt_source_bind(const TtKernelSource *source, const TtSourceOutline *outline,
                    const TtEntry *entry, TtSourceBinding *binding, TtError *error) {
    *binding = (TtSourceBinding){.dialect = tt_source_dialect(source),
                                 .shared_bytes = (uint32_t)source->shared_bytes};
    memcpy(binding->threads, source->threads, sizeof binding->threads);
    uint32_t given = entry->body.argument_count;
    if (given > TT_MAX_SOURCE_SLOTS)
        return tt_fail(error, TT_UNSUPPORTED, "a source can take only %d parameters",
                       TT_MAX_SOURCE_SLOTS);
    SourceBinder b = {outline, &outline->tokens, entry, binding, .error = error};
    if (!list_parameters(&b))
        return false;
    for (uint32_t index = 0; index < TT_MAX_SOURCE_ARGUMENTS; index++)
        for (uint32_t i = 0; i < binding->argument_count; i++)
            if (binding->arguments[i].index == index &&
                binding->arguments[i].role == TT_TAKES_VALUE && !bind_argument(&b, i))
                return false;
    for (size_t i = 0; i < outline->count && !binding->dynamic_count; i++)
        binding->dynamic_count = outline->declarations[i].is_used &&
                                 has_extern_shared(b.tokens, &outline->declarations[i]);
    if (b.taken != given) {
        tt_fail(error, TT_BAD_INPUT, "`%s` takes %u parameter%s, but the entry @%s has %u",
                tt_text_string(&outline->name), b.taken, b.taken == 1 ? "" : "s", entry->name,
                given);
        tt_cxx_locate(error, &b.tokens->items[outline->kernel->name]);
        return hint_at_entry(&b, error);
    }
    if (b.mismatch.status != TT_OK)
        *error = b.mismatch;
    return b.mismatch.status == TT_OK;
}
