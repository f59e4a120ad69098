// A Tile IR module in memory. Everything in it belongs to its arena.
#ifndef TT_IR_MODULE_H
#define TT_IR_MODULE_H

#include "ir/base/error.h"
#include "ir/core/op.h"
#include "ir/core/type.h"

#define TT_MAX_NESTING 200 // of regions, and of debug information
#define TT_MAX_MODULE_MEMORY ((size_t)2 << 30)

// One node of debug information. Fields that a kind does not use are zero.
typedef struct TtDebug {
    enum {
        TT_DI_FILE,          // name, directory
        TT_DI_COMPILE_UNIT,  // file
        TT_DI_SUBPROGRAM,    // file, line, name, linkage_name, scope (the unit), scope_line
        TT_DI_LEXICAL_BLOCK, // scope, file, line, column
        TT_DI_LOCATION,      // name (of the file), line, column, scope (NULL for a plain one)
        TT_DI_CALL_SITE,     // callee, caller: both locations or call sites, or NULL if unknown
    } kind;
    uint32_t id; // dense within the module; a node refers only to lower ids
    const char *name, *directory, *linkage_name;
    uint32_t line, column, scope_line;
    const struct TtDebug *file, *scope, *callee, *caller;
} TtDebug;

typedef struct TtOp TtOp;

typedef struct {
    const TtType *type;
    const char *name; // as written, without the `%`; NULL if it has none. Not unique.
    uint32_t id;      // dense within the entry, in order of definition
    TtOp *op;         // whose result it is; NULL for an argument of a region
} TtValue;

// A straight list of ops. In a verified module it ends in a terminator, except that an `if`
// without `else` has a second region with no ops.
typedef struct {
    TtValue *arguments;
    uint32_t argument_count;
    TtOp *first, *last;
} TtRegion;

struct TtOp {
    TtOpKind kind;
    uint32_t id; // dense within the entry, in the order of the text
    // All operands, group after group; group g ends before operands[group_end[g]].
    TtValue **operands;
    uint32_t operand_count;
    uint32_t group_end[TT_MAX_OPERAND_GROUPS];
    TtValue *results; // print_tko has its token in every version
    uint32_t result_count;
    TtRegion *regions; // as many as the op's row says
    TtAttributes attributes;
    TtPosition position;     // in the module's source; none if that is bytecode
    const TtDebug *location; // in the user's program, or NULL
    TtOp *next;
};

typedef struct TtEntry {
    const char *name;
    TtRegion body; // its arguments are the parameters
    const TtHints *hints;
    uint32_t value_count, op_count; // set by tt_entry_number
    TtPosition position;
    const TtDebug *location;
    struct TtEntry *next;
} TtEntry;

typedef struct TtGlobal {
    const char *name;
    uint32_t index; // among the module's globals
    const TtType *type;
    TtConstant value;
    int64_t alignment;
    bool is_constant, is_private;
    TtPosition position;
    const TtDebug *location;
    struct TtGlobal *next;
} TtGlobal;

// What a module was written in. Any but Tile IR has been lowered: it may use internal ops, leave
// out a reduce's identities, convert in any direction, and have atomics on small types. Its
// accesses take no tokens.
typedef enum { TT_TILE_IR, TT_TRITON, TT_ENCELADUS, TT_LANGUAGE_COUNT } TtLanguage;

typedef struct {
    const char *name;
    const char *kernel_file, *markers_file; // in a capture
} TtLanguageInfo;

const TtLanguageInfo *tt_language_info(TtLanguage language);

typedef struct {
    const char *name;
    const char *producer; // or NULL
    TtVersion version;    // of the bytecode that it came from, else TT_NEWEST
    TtEntry *entries, *last_entry;
    TtGlobal *globals, *last_global;
    TtMap entries_by_name, globals_by_name; // the first of each name
    uint32_t entry_count, global_count, debug_count;
    TtSource source; // the module's own copy
    TtLanguage language;
    bool unfused; // its launch forbids fusing a multiply and an add
    // The text that it was lowered from, for that language's own compiler. A clone has none.
    TtString origin;
    TtTypeTable types;
    TtArena arena;
} TtModule;

// Whatever returns a pointer here returns NULL if memory runs out.
TtModule *tt_module_new(const TtSource *source); // copies the source, which may be NULL
void tt_module_free(TtModule *module);
TtEntry *tt_module_add_entry(TtModule *module, const char *name, size_t length);
TtGlobal *tt_module_add_global(TtModule *module, const char *name, size_t length);
// A reader that learns the name later gives NULL above, and then this, with the module's map.
bool tt_module_index(TtMap *map, const char *name, void *named);
// Copies the node, but not its strings, and gives it an id.
const TtDebug *tt_module_add_debug(TtModule *module, const TtDebug *node);

// For readers. Fails if this many more items would take the module past TT_MAX_MODULE_MEMORY.
bool tt_module_has_room(const TtModule *module, size_t count, size_t item_size, TtError *error);

// An op with default attributes, empty regions, no operands, and results that need their types.
TtOp *tt_op_new(TtModule *module, TtOpKind kind, uint32_t result_count);
// Copies the operands. `group_sizes` has a size for each group of the op's row; if it is NULL, the
// groups are filled in order, a MANY group taking all that remain.
bool tt_op_set_operands(TtModule *module, TtOp *op, TtValue *const *operands, uint32_t count,
                        const uint32_t *group_sizes);
// Gives the region arguments that need their types.
bool tt_region_set_arguments(TtModule *module, TtRegion *region, uint32_t count);
void tt_region_append(TtRegion *region, TtOp *op);
// Gives every op and value its id. Whoever builds or rewrites an entry ends with this. An op's
// results are numbered after everything in its regions.
void tt_entry_number(TtEntry *entry);

// These return NULL if there is none.
TtEntry *tt_module_entry(const TtModule *module, const char *name);
const TtGlobal *tt_module_global(const TtModule *module, const char *name);

typedef struct {
    TtValue *const *values;
    uint32_t count;
} TtOperands;

// Operand groups, by the role that ops.def gives them. A group that the op lacks is empty.
TtOperands tt_op_operands(const TtOp *op, TtOperandRole role);
TtValue *tt_op_operand(const TtOp *op, TtOperandRole role); // the first, or NULL

// Calls `visit` on every op of the region, an op before its regions, until it returns false.
bool tt_region_walk(const TtRegion *region, bool (*visit)(void *context, TtOp *op), void *context);

// A line of the user's Python, Rust or Julia.
typedef struct {
    const char *file, *directory, *function; // the last two may be empty
    TtPosition position;
} TtFrame;

// Fills in at most `capacity` frames of a location, innermost first, and returns how many.
size_t tt_debug_frames(const TtDebug *location, TtFrame *frames, size_t capacity);

// Points the error at the op: at its text if it has any, otherwise at the user's line, otherwise
// at the module's file. Returns false.
bool tt_error_at_op(TtError *error, const TtModule *module, const TtOp *op);

#endif
