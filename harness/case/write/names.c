#include "harness/case/write/names.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "harness/case/bind/signature.h"

enum { LONGEST_NAME = 100 };

typedef struct {
    const TtLaunch *launch;
    bool as_text;
    TtArena *arena;
    const char **taken;
    size_t taken_count;
} Namer;

static const char *own_name(const Namer *namer, uint32_t index, TtImplicitName *implicit) {
    const char *name = namer->launch->entry->body.arguments[index].name;
    return tt_parameter_name(namer->as_text ? name : NULL, index, implicit);
}

static bool is_free(const Namer *namer, const char *name, bool avoid_parameters) {
    for (size_t i = 0; i < namer->taken_count; i++)
        if (strcasecmp(namer->taken[i], name) == 0)
            return false;
    TtImplicitName implicit;
    for (uint32_t i = 0; avoid_parameters && i < namer->launch->entry->body.argument_count; i++)
        if (strcmp(own_name(namer, i, &implicit), name) == 0)
            return false;
    return true;
}

static const char *take(Namer *namer, const char *wanted, bool avoid_parameters) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    char name[LONGEST_NAME + 24];
    snprintf(name, LONGEST_NAME, "%s", wanted && *wanted ? wanted : "data");
    for (char *at = name; *(at += strspn(at, allowed));)
        *at = '_';
    size_t length = strlen(name);
    for (size_t number = 2; !is_free(namer, name, avoid_parameters); number++)
        snprintf(name + length, sizeof name - length, "_%zu", number);
    const char *copy = tt_arena_string(namer->arena, name, strlen(name));
    if (copy)
        namer->taken[namer->taken_count++] = copy;
    return copy;
}

// A parameter owns the buffer whose start it points at, if it is the first to and the types agree.
static void find_owners(const TtLaunch *launch, uint32_t *owners) {
    for (size_t i = 0; i < launch->buffer_count; i++)
        owners[i] = TT_NO_OWNER;
    for (uint32_t i = 0; i < launch->entry->body.argument_count; i++) {
        const TtType *type = launch->entry->body.arguments[i].type;
        uint64_t buffer = tt_window_of(launch->arguments[i]) - 1;
        if (type->element == TT_PTR && buffer < launch->buffer_count &&
            owners[buffer] == TT_NO_OWNER && launch->buffers[buffer].element == type->pointee &&
            launch->arguments[i] == tt_buffer_address(launch, buffer))
            owners[buffer] = i;
    }
}

static bool name_parameters(Namer *namer, const TtCaseNotes *notes, bool avoid_parameters,
                            TtCaseNames *names) {
    const TtLaunch *launch = namer->launch;
    namer->taken_count = 0;
    for (uint32_t i = 0; i < launch->entry->body.argument_count; i++) {
        const char *wanted = launch->entry->body.arguments[i].name;
        uint64_t buffer = tt_window_of(launch->arguments[i]) - 1;
        if (notes->parameter_names && notes->parameter_names[i])
            wanted = notes->parameter_names[i];
        else if (buffer < launch->buffer_count && names->owners[buffer] == i)
            wanted = launch->buffers[buffer].name;
        TtImplicitName implicit;
        names->parameters[i] =
            take(namer, tt_parameter_name(wanted, i, &implicit), avoid_parameters);
        if (!names->parameters[i])
            return false;
    }
    return true;
}

// One line with the name of a parameter would make all of them bind by name.
static bool bind_in_order(const Namer *namer, const TtCaseNames *names) {
    bool all_own = true, any_own = false;
    for (uint32_t i = 0; i < namer->launch->entry->body.argument_count; i++) {
        TtImplicitName implicit;
        const char *own = own_name(namer, i, &implicit);
        all_own &= strcmp(own, names->parameters[i]) == 0;
        any_own |= !is_free(namer, own, false) &&
                   (namer->as_text || strcmp(own, names->parameters[i]) != 0);
    }
    return all_own || !any_own;
}

bool tt_case_choose_names(const TtLaunch *launch, const TtCaseNotes *notes, bool as_text,
                          TtArena *arena, TtCaseNames *names) {
    size_t count = launch->entry->body.argument_count;
    Namer namer = {launch, as_text, arena,
                   TT_NEW(arena, const char *, count + launch->buffer_count), 0};
    names->parameters = TT_NEW(arena, const char *, count);
    names->buffers = TT_NEW(arena, const char *, launch->buffer_count);
    names->owners = TT_NEW(arena, uint32_t, launch->buffer_count);
    if (!namer.taken || !names->parameters || !names->buffers || !names->owners)
        return false;
    find_owners(launch, names->owners);
    if (!name_parameters(&namer, notes, false, names) ||
        (!bind_in_order(&namer, names) && !name_parameters(&namer, notes, true, names)))
        return false;
    for (size_t i = 0; i < launch->buffer_count; i++) {
        uint32_t owner = names->owners[i];
        names->buffers[i] = owner != TT_NO_OWNER ? names->parameters[owner]
                                                 : take(&namer, launch->buffers[i].name, false);
        if (!names->buffers[i])
            return false;
    }
    return true;
}
