// That attributes are well formed, whichever op has them.
#include <string.h>

#include "ir/verify/checker.h"

// The bits that an element of this type may have set.
static uint64_t meaningful_bits(TtElement element) {
    const TtFormat *format = tt_format(element);
    return (UINT64_MAX >> (64 - format->bits)) << format->padding_bits;
}

bool tt_check_scalar(TtChecker *c, TtScalar scalar) {
    if ((unsigned)scalar.element >= TT_PTR)
        return tt_reject(c, "an attribute is not a number");
    return (scalar.bits & ~meaningful_bits(scalar.element)) == 0 ||
           tt_reject(c, "a number does not fit in %s", tt_format(scalar.element)->name);
}

bool tt_check_constant(TtChecker *c, const TtType *type, TtConstant value) {
    if (!tt_need_tile(c, "a constant", type, TT_NUMBERS))
        return false;
    size_t count = value.data ? value.count : 0;
    if (count != 1 && count != type->count)
        return tt_reject(c, "%zu values cannot fill %s; give one, or one for each element", count,
                         tt_spell_type(c, type));
    const TtFormat *format = tt_format(type->element);
    for (size_t i = 0; format->bits != 8 * format->bytes && i < count; i++) {
        TtScalar scalar = {type->element, tt_element_get(type->element, value.data, i)};
        if (!tt_check_scalar(c, scalar))
            return false;
    }
    return true;
}

static bool add_key(TtChecker *c, TtMap *keys, const char *key) {
    if (!key || !key[0])
        return tt_reject(c, "an optimisation hint has no name");
    void **slot = tt_map_put(keys, key, strlen(key));
    if (!slot)
        return tt_fail_memory(c->error);
    if (*slot)
        return tt_reject(c, "the optimisation hints name `%s` twice", key);
    *slot = keys;
    return true;
}

static bool check_hint_group(TtChecker *c, const TtHintGroup *group) {
    TtMap keys = {0};
    bool valid = true;
    for (size_t i = 0; valid && i < group->count; i++)
        valid =
            add_key(c, &keys, group->hints[i].name) && tt_check_scalar(c, group->hints[i].value);
    tt_map_free(&keys);
    return valid;
}

// As in NVIDIA's tools since 13.3, a hint that is unknown or out of range is not an error.
bool tt_check_hints(TtChecker *c, const TtHints *hints) {
    TtMap keys = {0};
    bool valid = true;
    for (size_t i = 0; valid && hints && i < hints->count; i++)
        valid = add_key(c, &keys, hints->groups[i].architecture) &&
                check_hint_group(c, &hints->groups[i]);
    tt_map_free(&keys);
    return valid;
}

static bool is_present(const TtAttributes *attributes, TtAttributeKind kind) {
    switch (kind) {
    case TT_ATTR_SYMBOL:
    case TT_ATTR_MESSAGE:
    case TT_ATTR_FORMAT: return attributes->string.data;
    case TT_ATTR_ASSUMPTION: return attributes->assumption;
    case TT_ATTR_PERMUTATION:
        return attributes->permutation.items || attributes->permutation.count == 0;
    case TT_ATTR_IDENTITIES: return attributes->identities || attributes->identity_count == 0;
    default: return true;
    }
}

bool tt_check_attributes(TtChecker *c) {
    const TtAttributes *attributes = &c->op->attributes;
    const TtAttributeUse *use = tt_op_info(c->op->kind)->attributes;
    for (; use->kind != TT_ATTR_NONE; use++) {
        const TtAttributeInfo *info = tt_attribute_info(use->kind);
        if (!is_present(attributes, use->kind))
            return tt_reject(c, "the attribute `%s` is missing", info->name);
        if (info->form == TT_FORM_ENUM &&
            (uint64_t)tt_attribute_get(attributes, use->kind) >= info->word_count)
            return tt_reject(c, "the attribute `%s` has a value that does not exist", info->name);
    }
    return tt_check_hints(c, attributes->hints);
}
