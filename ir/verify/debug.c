// Debug information: that its nodes fit together, and that each op is in its entry's subprogram.
#include <string.h>

#include "ir/verify/checker.h"

// Call sites can share their parts, so a few nodes could otherwise stand for countless frames.
#define MAX_FRAMES 1000

#define KIND(name) (1U << TT_DI_##name)
#define SCOPES (KIND(SUBPROGRAM) | KIND(LEXICAL_BLOCK))
#define LOCATIONS (KIND(LOCATION) | KIND(CALL_SITE))

static bool check_node(TtChecker *c, const TtDebug *node, int depth);

static bool reject_nesting(TtChecker *c) {
    return tt_reject(
        c, "its debug information is nested more than %d deep, or has more than %d frames",
        TT_MAX_NESTING, MAX_FRAMES);
}

// Checks a node that another refers to, and adds what is known of it to the other's facts.
static bool check_part(TtChecker *c, TtDebugFacts *whole, const TtDebug *part, unsigned kinds,
                       int depth) {
    if (!part || (unsigned)part->kind > TT_DI_CALL_SITE || !(kinds >> part->kind & 1))
        return tt_reject(c, "its debug information refers to the wrong kind of node");
    if (whole->node && part->id >= whole->node->id)
        return tt_reject(c, "its debug information refers to a node that comes later");
    if (!check_node(c, part, depth + 1))
        return false;
    const TtDebugFacts *facts = &c->debug[part->id];
    if (facts->depth >= whole->depth)
        whole->depth = facts->depth + 1;
    whole->frames += facts->frames;
    whole->subprogram = facts->subprogram;
    return true;
}

static bool check_frame(TtChecker *c, TtDebugFacts *whole, const TtDebug *location, int depth) {
    if (location)
        return check_part(c, whole, location, LOCATIONS, depth);
    whole->frames++;
    whole->subprogram = NULL;
    return true;
}

static bool check_names(TtChecker *c, const char *first, const char *second) {
    return (first && second) || tt_reject(c, "its debug information lacks a name");
}

// The part that is checked last gives the node its subprogram.
static bool check_parts(TtChecker *c, TtDebugFacts *facts, int depth) {
    const TtDebug *node = facts->node;
    switch (node->kind) {
    case TT_DI_FILE: return check_names(c, node->name, node->directory);
    case TT_DI_COMPILE_UNIT: return check_part(c, facts, node->file, KIND(FILE), depth);
    case TT_DI_SUBPROGRAM:
        return check_names(c, node->name, node->linkage_name) &&
               check_part(c, facts, node->file, KIND(FILE), depth) &&
               check_part(c, facts, node->scope, KIND(COMPILE_UNIT), depth);
    case TT_DI_LEXICAL_BLOCK:
        return check_part(c, facts, node->file, KIND(FILE), depth) &&
               check_part(c, facts, node->scope, SCOPES, depth);
    case TT_DI_LOCATION:
        facts->frames = 1;
        return check_names(c, node->name, "") &&
               (!node->scope || check_part(c, facts, node->scope, SCOPES, depth));
    default:
        return check_frame(c, facts, node->callee, depth) &&
               check_frame(c, facts, node->caller, depth);
    }
}

static bool check_node(TtChecker *c, const TtDebug *node, int depth) {
    if (node->id >= c->module->debug_count ||
        (c->debug[node->id].node && c->debug[node->id].node != node))
        return tt_reject(c, "its debug information belongs to another module");
    if (c->debug[node->id].node)
        return true;
    if (depth > TT_MAX_NESTING)
        return reject_nesting(c);
    TtDebugFacts facts = {.node = node, .depth = 1};
    if (!check_parts(c, &facts, depth))
        return false;
    if (facts.depth > TT_MAX_NESTING || facts.frames > MAX_FRAMES)
        return reject_nesting(c);
    if (node->kind == TT_DI_SUBPROGRAM)
        facts.subprogram = node;
    c->debug[node->id] = facts;
    return true;
}

static bool check_location(TtChecker *c, const TtDebug *location, const TtDebug **subprogram) {
    TtDebugFacts facts = {0};
    bool valid = check_frame(c, &facts, location, 0);
    *subprogram = facts.subprogram;
    return valid;
}

bool tt_check_global_location(TtChecker *c) {
    const TtDebug *subprogram = NULL;
    return check_location(c, c->global->location, &subprogram) &&
           (!subprogram || tt_reject(c, "the location of a global cannot have a debug scope"));
}

bool tt_check_entry_location(TtChecker *c) {
    const TtDebug *location = c->entry->location;
    const TtDebug *subprogram = NULL;
    if (!check_location(c, location, &subprogram))
        return false;
    if (location && location->kind == TT_DI_CALL_SITE)
        return tt_reject(c, "the location of an entry cannot be a call site");
    if (!subprogram)
        return true;
    if (location->scope != subprogram)
        return tt_reject(c, "the debug scope of an entry must be a di_subprogram");
    return strcmp(subprogram->linkage_name, c->entry->name) == 0 ||
           tt_reject(c, "the linkage name of its debug scope is \"%s\", and not its own name",
                     subprogram->linkage_name);
}

static bool same_file(const TtDebug *a, const TtDebug *b) {
    return strcmp(a->name, b->name) == 0 && strcmp(a->directory, b->directory) == 0;
}

// A file may spell out one subprogram several times.
static bool same_subprogram(const TtDebug *a, const TtDebug *b) {
    return a->line == b->line && a->scope_line == b->scope_line && strcmp(a->name, b->name) == 0 &&
           strcmp(a->linkage_name, b->linkage_name) == 0 && same_file(a->file, b->file) &&
           same_file(a->scope->file, b->scope->file);
}

bool tt_check_op_location(TtChecker *c) {
    const TtDebug *subprogram = NULL;
    if (!check_location(c, c->op->location, &subprogram))
        return false;
    if (!subprogram || c->debug[subprogram->id].entry == c->entry)
        return true;
    const TtDebug *own = c->entry->location ? c->entry->location->scope : NULL;
    if (!own)
        return tt_reject(c, "it has a debug scope, but its entry has none");
    if (!same_subprogram(subprogram, own)) {
        tt_reject(c, "its debug scope is in subprogram \"%s\", which is not that of its entry",
                  subprogram->linkage_name);
        return tt_suggest(c, "an op of an inlined function needs a call site as its location");
    }
    c->debug[subprogram->id].entry = c->entry;
    return true;
}
