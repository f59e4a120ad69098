// The options of the command, of a case's `options` lines, and of the library. options.def has one
// row for each.
#ifndef TT_HARNESS_OPTIONS_H
#define TT_HARNESS_OPTIONS_H

#include "gpu/backend.h"
#include "harness/options/rule.h"

typedef struct {
    const char **items;
    size_t count;
} TtWords;

typedef struct {
    const TtBackend *items[TT_BACKEND_COUNT];
    size_t count;
} TtBackendList;

typedef struct {
    uint64_t index, count; // `index` is from 0; `count` is 0 if there are no shards
} TtShard;

// Each kind of value, and the declaration of its field.
typedef enum {
    TT_KIND_FLAG, // --no-NAME turns it off again
    TT_KIND_TEXT,
    TT_KIND_FILE,
    TT_KIND_FOLDER,
    TT_KIND_CHOICE,
    TT_KIND_LIST,   // may be given several times
    TT_KIND_FILES,  // likewise
    TT_KIND_NUMBER, // from 0
    TT_KIND_COUNT,  // from 1
    TT_KIND_SIZE,
    TT_KIND_REAL, // finite, and not negative
    TT_KIND_GRID,
    TT_KIND_BLOCK,
    TT_KIND_SHARD,
    TT_KIND_BACKENDS,
    TT_KIND_RULES, // these add to `rules`, whatever their origin
} TtOptionKind;
#define TT_FIELD_FLAG(field) bool field
#define TT_FIELD_TEXT(field) const char *field
#define TT_FIELD_FILE(field) const char *field
#define TT_FIELD_FOLDER(field) const char *field
#define TT_FIELD_CHOICE(field) const char *field
#define TT_FIELD_LIST(field) TtWords field
#define TT_FIELD_FILES(field) TtWords field
#define TT_FIELD_NUMBER(field) uint64_t field
#define TT_FIELD_COUNT(field) uint64_t field
#define TT_FIELD_SIZE(field) uint64_t field
#define TT_FIELD_REAL(field) double field
#define TT_FIELD_GRID(field) uint32_t field[3]
#define TT_FIELD_BLOCK(field) uint32_t field[3]
#define TT_FIELD_SHARD(field) TtShard field
#define TT_FIELD_BACKENDS(field) TtBackendList field
#define TT_FIELD_RULES(field) bool field

typedef enum {
    TT_TRAIT_IN_FILE = 1 << 0,      // a case may set it, so it names no path and starts no program
    TT_TRAIT_COMMAND_ONLY = 1 << 1, // the library refuses it, as it does every mode
    TT_TRAIT_STARTS_DIFF = 1 << 2,  // on the command line, it implies --diff
    TT_TRAIT_NEEDS_DIFF = 1 << 3,   // without a comparison, it earns a warning
    TT_TRAIT_NOT_REPEATED = 1 << 4, // left out of the command that repeats a launch
    TT_TRAIT_PER_CASE = 1 << 5,     // a folder that has a subfolder for each case and launch
    TT_TRAIT_MODE = 1 << 6,
    TT_TRAIT_NO_PATHS = 1 << 7,       // a mode that takes no PATH; the others need one
    TT_TRAIT_PREVAILS = 1 << 8,       // a mode that wins over any other
    TT_TRAIT_TAKES_REST = 1 << 9,     // a mode that gets the words after `--`, which are else paths
    TT_TRAIT_DEFINES_RUN = 1 << 10,   // changes what the interpreter is given, or what it does
    TT_TRAIT_SHAPES_RESULT = 1 << 11, // bears on what a launch gives, so a cut-down case keeps it
} TtOptionTrait;

#define GROUP(heading)
#define MODE OPTION

typedef enum {
#define OPTION(field, ...) TT_OPTION_##field,
#include "harness/options/options.def"
#undef OPTION
    TT_OPTION_COUNT
} TtOptionId;

// Zeroed options are the defaults. They borrow their strings, and may be copied.
typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): in the order of the help
#define OPTION(field, name, letter, kind, ...) TT_FIELD_##kind(field);
#include "harness/options/options.def"
#undef OPTION
    TtOrigin origin[TT_OPTION_COUNT];
    const char *written[TT_OPTION_COUNT];  // the last value, as it was given
    const char *replaced[TT_OPTION_COUNT]; // another from the same origin, over which that won
    TtWords paths, rest;                   // `rest` is what follows `--`
    const TtSeverityRule *rules;           // the last first
    const struct TtBaseline *known;        // what --baseline holds, once the session has read it
} TtOptions;

#undef MODE
#undef GROUP

typedef struct {
    const char *name; // without its dashes
    const char *value, *help;
    size_t offset; // of its field
    TtOptionKind kind;
    unsigned traits;
    char letter; // or 0
} TtOptionInfo;

static inline bool tt_option_repeats(const TtOptionInfo *row) {
    return row->kind == TT_KIND_LIST || row->kind == TT_KIND_FILES;
}

const TtOptionInfo *tt_option_info(TtOptionId id);
// The heading of the group that starts with this option, or NULL.
const char *tt_option_heading(TtOptionId id);
// Whether it has a value, or for a flag, whether it is on.
bool tt_option_is_set(const TtOptions *options, TtOptionId id);
// The first option from `origin` that is set and has the trait, or TT_OPTION_COUNT.
TtOptionId tt_option_with(const TtOptions *options, TtOptionTrait trait, TtOrigin origin);

typedef struct {
    TtOrigin origin;
    bool for_command; // paths, modes and the command's own options are allowed
    TtArena *arena;   // for lists
    size_t fault;     // after a failure, the index of the word at fault
} TtOptionParser;

// Applies the words, but for options that a later origin has set. The error has no position.
bool tt_options_parse(TtOptions *options, TtOptionParser *parser, const char *const *words,
                      size_t count, TtError *error);

// Splits text into words as a shell would, with quotes and backslashes but no expansion.
bool tt_words_split(const char *text, TtArena *arena, TtWords *words, TtError *error);
// The same for a command, whose words must name a program. NULL follows the last.
bool tt_command_split(const char *command, TtArena *arena, TtWords *words, TtError *error);
bool tt_words_add(TtWords *words, TtArena *arena, const char *word);
// Appends a space, unless `out` is empty, and then the word, quoted for a shell if it needs that.
void tt_words_write(TtText *out, const char *word);

// Writes, as words, the options that have all of `with` and none of `without` and did not come
// from a file. `subfolder`, unless it is NULL, is added to folders that are kept per case.
void tt_options_write(TtText *out, const TtOptions *options, unsigned with, unsigned without,
                      const char *subfolder);

#endif
