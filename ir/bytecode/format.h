// The numbers and layouts of bytecode, which the reader and the writer share.
//
// A file is a header and sections. Strings, types, constants and debug nodes live in tables and
// are named by index. An op is its opcode, result types, flags, attributes, operands and regions,
// and its row in ops.def says which of those it has.
#ifndef TT_IR_BYTECODE_FORMAT_H
#define TT_IR_BYTECODE_FORMAT_H

#include "ir/core/module.h"

#define TT_BC_MAGIC "\x7fTileIR" // and its NUL
#define TT_BC_MAJOR 13
#define TT_BC_PADDING 0xCB

typedef enum {
    TT_SECTION_END,
    TT_SECTION_STRINGS,
    TT_SECTION_FUNCTIONS,
    TT_SECTION_DEBUG,
    TT_SECTION_CONSTANTS,
    TT_SECTION_TYPES,
    TT_SECTION_GLOBALS,
    TT_SECTION_PRODUCER,
    TT_SECTION_COUNT,
    TT_SECTION_ALIGNED = 0x80, // a flag beside the id
} TtSection;

enum { TT_FUNCTION_PRIVATE = 1, TT_FUNCTION_ENTRY = 2, TT_FUNCTION_HINTS = 4 };

// Numbers have tags too: see tt_bc_element_code.
typedef enum {
    TT_TAG_POINTER = 12,
    TT_TAG_TILE,
    TT_TAG_TENSOR_VIEW,
    TT_TAG_PARTITION_VIEW,
    TT_TAG_FUNCTION,
    TT_TAG_TOKEN,
    TT_TAG_GATHER_SCATTER_VIEW = 20,
    TT_TAG_STRIDED_VIEW,
} TtTypeTag;

typedef enum {
    TT_TAG_INTEGER = 1,
    TT_TAG_FLOAT,
    TT_TAG_BOOL,
    TT_TAG_TYPE,
    TT_TAG_STRING,
    TT_TAG_ARRAY,
    TT_TAG_DENSE_ELEMENTS,
    TT_TAG_DIV_BY,
    TT_TAG_SAME_ELEMENTS,
    TT_TAG_DICTIONARY,
    TT_TAG_HINTS,
    TT_TAG_BOUNDED,
} TtAttributeTag;

typedef enum {
    TT_TAG_COMPILE_UNIT = 1,
    TT_TAG_FILE,
    TT_TAG_LEXICAL_BLOCK,
    TT_TAG_LOCATION,
    TT_TAG_SUBPROGRAM,
    TT_TAG_CALL_SITE,
} TtDebugTag;

typedef struct {
    uint32_t tag;
    TtVersion since;
} TtTypeCode;

TtTypeCode tt_bc_element_code(TtElement element);
TtTypeCode tt_bc_kind_code(TtTypeKind kind);

// The bytes of one element of a constant, other than an i1: three for tf32, and one for a nibble.
size_t tt_bc_element_bytes(TtElement element);

// How the record of an op is laid out in one version.
typedef struct {
    bool counts_results;
    bool has_flags; // a bit for each optional attribute, then for each optional group of operands
    // One count precedes all the operands. Otherwise each MANY group has its own.
    bool counts_operands;
    bool has_tokens; // false only for the `print` of 13.1, which neither takes nor gives one
    int groups;      // of operands
} TtOpLayout;

TtOpLayout tt_bc_layout(TtOpKind kind, TtVersion version);

#endif
