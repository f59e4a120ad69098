// MLIR text of any dialect, as a tree of ops.
//
// No op's own syntax is known here. MLIR prints an op on one line, apart from its regions, so the
// reader sorts what it finds there into operands, words, attributes, types, successors and regions,
// and leaves their meaning to whoever lowers the op. Tokens, attributes, locations and limits are
// those of the Tile IR reader.
#ifndef TT_IR_IMPORT_MLIR_H
#define TT_IR_IMPORT_MLIR_H

#include "ir/text/read/reader.h"

#define TT_MLIR_LIST(Item)                                                                         \
    struct {                                                                                       \
        Item *items;                                                                               \
        uint32_t count;                                                                            \
    }

// `name`, or `name<4x8xinner>`. Other parameters are passed over. The name is empty where an op
// prints a type without it.
typedef struct TtMlirType {
    TtLexeme name;
    TT_MLIR_LIST(int64_t) shape;
    const struct TtMlirType *inner; // or NULL
} TtMlirType;

typedef struct TtMlirOp TtMlirOp;

// One value, or the `count` results that share a name. Those have consecutive ids.
typedef struct {
    TtLexeme token;
    uint32_t count, id;
    const TtMlirType *type; // where an argument is declared with one
    TtTerm attributes;
    const TtMlirOp *op; // NULL for an argument
} TtMlirDefinition;

typedef struct {
    TtLexeme token;
    uint32_t index;         // after `#`
    uint32_t id;            // of the value
    const TtMlirOp *op;     // that defines it, or NULL
    const TtMlirType *type; // if it is an argument that is declared with one
} TtMlirUse;

typedef TT_MLIR_LIST(TtMlirDefinition) TtMlirDefinitions;
typedef TT_MLIR_LIST(TtMlirUse) TtMlirUses;

// `word`, `word = value` or `word<value>`.
typedef struct {
    TtLexeme word, value;
    uint32_t operands_before;
} TtMlirWord;

// `"x"("file.py":1:2)`
typedef struct {
    const char *name;
    uint32_t line;
} TtMlirVariable;

typedef struct TtMlirBlock {
    TtLexeme label;
    TtMlirDefinitions arguments;
    TtMlirOp *first;
    uint32_t index, predecessors; // the second counts branches
    struct TtMlirBlock *next;
} TtMlirBlock;

typedef struct {
    TtLexeme label;
    const TtMlirBlock *block;
    TtMlirUses operands;
} TtMlirSuccessor;

struct TtMlirOp {
    TtLexeme name; // without quotes
    TtMlirDefinitions results;
    uint32_t result_count;
    TtMlirUses operands;
    TT_MLIR_LIST(TtMlirWord) words;
    TtTerm attributes; // a dictionary
    TtTerm literal;    // the number, string, symbol or constant that stands by itself, if any
    TT_MLIR_LIST(const TtMlirType *) types;
    uint32_t arrow; // how many types precede `->` or `to`; UINT32_MAX if there is neither
    TT_MLIR_LIST(TtMlirSuccessor) successors;
    // The first block of each. `%a = %b` and `(%a: type)` on the op's line are arguments of the
    // first region.
    TT_MLIR_LIST(TtMlirBlock *) regions;
    const TtDebug *location;
    const TtMlirVariable *variable; // the first in its location, or NULL
    TtMlirOp *next;
};

// Strings, constants and locations go into the module, and the tree lasts as long as this.
typedef struct {
    TtReader reader;
    TtMlirBlock top;
    uint32_t value_count;
    TtMap variables; // by location alias
    TT_MLIR_LIST(struct TtMlirLateVariable) late;
} TtMlirFile;

// Reads the module's source. Free the file either way.
bool tt_mlir_file_read(TtMlirFile *file, TtModule *module, TtError *error);
void tt_mlir_file_free(TtMlirFile *file);

// Counting operands and then results; NULL past the last.
static inline const TtMlirType *tt_mlir_op_type(const TtMlirOp *op, uint32_t index) {
    return index < op->types.count ? op->types.items[index] : NULL;
}

// The op's word of that spelling, or NULL.
const TtMlirWord *tt_mlir_op_word(const TtMlirOp *op, const char *word);

// Between the reader's parts: gives each value its id, and each use and branch its target.
bool tt_mlir_resolve(TtMlirFile *file);

#endif
