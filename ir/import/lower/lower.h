// Lowers a tree of MLIR ops into Tile IR: the state, and what every dialect's rules may use.
//
// Failure is sticky, as in the builder: the first error is kept, nothing more is built, and every
// function still returns something that can be read. Only what would make lowering itself go wrong
// is checked here. The verifier checks the rest, and points at the same line of the source.
#ifndef TT_IR_IMPORT_LOWER_H
#define TT_IR_IMPORT_LOWER_H

#include "ir/import/idioms.h"
#include "ir/import/mlir/mlir.h"

// Lowering adds up to two axes to a tensor.
#define TT_MAX_TENSOR_RANK (TT_MAX_RANK - 2)

typedef struct TtMlirDialect TtMlirDialect;

typedef struct {
    TtBuilder b;
    const TtMlirDialect *dialect;
    void *state; // the dialect's own
    TtReader *reader;
    bool reported;      // the error is filled in. Otherwise a failure is a lack of memory.
    const TtMlirOp *op; // that is being lowered
    TtValue **values;   // by the file's ids; NULL until defined
    TtMap rules, descriptors, variables;
    const TtDebug *subprogram; // of the entry, if it has a location
    const TtDebug **scoped;    // by id, for each node that was read: its copy in an entry
    uint32_t read_nodes;
    const TtDebug *call_site; // of the function that is being inlined
    int depth;
    uint32_t ops_lowered;
} TtLowering;

// How one op is lowered. `lower` gets the operands, whose number has been checked, and returns the
// op's one result; or NULL, if it has none or they have been bound.
typedef struct TtLowerRule {
    const char *name;
    TtValue *(*lower)(TtLowering *l, const struct TtLowerRule *rule, TtValue *const *x);
    uint32_t least, most; // operands
    TtOpKind kind;        // these two mean what `lower` takes them to
    int variant;
} TtLowerRule;
#define TT_ANY_COUNT UINT32_MAX

struct TtMlirDialect {
    TtLanguage language;
    const char *what;                // the kind of text, for messages
    const TtLowerRule *const *rules; // NULL follows the lists, and a rule with no name ends each
    const char *terminators;         // the ops that leave a region, with spaces between
    const char *yield, *addptr, *splat, *constant; // what it calls these ops
    // Fills in the shape and the elements of a tile type.
    void (*read_type)(TtLowering *l, const TtMlirType *written, TtType *tile);
    void (*lower_file)(TtLowering *l, const TtMlirOp *first);
    // These may be NULL.
    void (*after_op)(TtLowering *l);                      // once its results are bound
    void (*finish)(TtLowering *l, const TtMlirOp *first); // rewrites the verified module
};

// ---- import.c ----

// Returns a verified module, or NULL.
TtModule *tt_lower_import(const TtMlirDialect *dialect, const TtSource *source, TtError *error);
// Adds an entry for a function, and lowers its body. `place` is the function's, or NULL.
// `parameters` gives the entry its arguments, and returns the values that the body gets.
typedef TtOperands TtLowerParameters(TtLowering *l, TtEntry *entry, TtMlirDefinitions names);
void tt_lower_entry(TtLowering *l, const TtMlirOp *function, const TtDebug *place,
                    TtLowerParameters *parameters);

// ---- op.c: errors. They point at the current op, and return a placeholder ----

TtValue *tt_lower_fail(TtLowering *l, const char *format, ...) TT_PRINTF(2, 3);
// Says that tiletest cannot run what the format describes, at Python's line if that is known.
TtValue *tt_lower_unsupported(TtLowering *l, const char *format, ...) TT_PRINTF(2, 3);

// ---- op.c: the current op ----

void tt_lower_op(TtLowering *l, const TtMlirOp *op);
bool tt_lower_count_op(TtLowering *l); // against the limits on size. False after a failure.
TtValue *tt_lower_optional(const TtLowering *l, TtValue *const *x, uint32_t index); // or NULL
TtOperands tt_lower_uses(TtLowering *l, TtMlirUses uses);
// Scratch memory for values, which are all placeholders. NULL only after a failure.
TtValue **tt_lower_values(TtLowering *l, size_t count);
TtOperands tt_lower_array(TtLowering *l, TtValue *values, uint32_t count);
TtOperands tt_lower_without_first(TtOperands values, uint32_t count);
TtTypeList tt_lower_types_of(TtLowering *l, TtOperands values);
void tt_lower_bind(TtLowering *l, TtMlirDefinitions names, TtOperands values);
TtValue *tt_lower_results(TtLowering *l, TtOperands values); // binds them, and returns NULL

const TtType *tt_lower_type(TtLowering *l, const TtMlirType *type);
bool tt_lower_is_unsigned(const TtMlirType *type); // its elements, as written. An i1 is.
const TtMlirType *tt_lower_written(TtLowering *l, uint32_t index); // NULL after a failure
const TtType *tt_lower_written_type(TtLowering *l, uint32_t index);
const TtType *tt_lower_result_type(TtLowering *l, uint32_t index); // of those after the arrow

// Which of `words`, a list with spaces between, the text is; or -1.
int tt_lower_find_word(const char *words, const char *text, size_t length);
// Which of them the op has as its word number `index`.
int tt_lower_word(TtLowering *l, uint32_t index, const char *words);
// The same for `key = word`. Gives `absent` if there is no such key.
int tt_lower_keyed_word(TtLowering *l, const char *key, const char *words, int absent);
int64_t tt_lower_integer(TtLowering *l, const char *attribute, int64_t low, int64_t high);
TtIntegers tt_lower_integers(TtLowering *l, const char *attribute); // empty after a failure
bool tt_lower_flag(TtLowering *l, const char *attribute, bool absent);
TtString tt_lower_string(TtLowering *l, const char *attribute); // NULL names the op's own string

// ---- names.c ----

void tt_lower_begin_entry(TtLowering *l, const TtDebug *place, TtEntry *entry);
void tt_lower_move_to(TtLowering *l, const TtMlirOp *op); // new ops get its place
// Names a value after a variable, which may be NULL. One that several lines assign is `x_12` for
// what line 12 gives it. The line is 0 for a parameter or a carried value, which keep the bare
// name.
void tt_lower_name(TtLowering *l, TtValue *value, const char *name, uint32_t line);
const char *tt_lower_variable_of(TtLowering *l, const TtMlirDefinition *argument); // or NULL
uint32_t tt_lower_python_line(const TtMlirOp *op);
// Names values after the arguments of one of the op's regions, from argument `first` on.
void tt_lower_name_carried(TtLowering *l, uint32_t region, uint32_t first, TtOperands values,
                           uint32_t line);
const char *tt_lower_parameter_name(TtLowering *l, const TtMlirDefinition *parameter);

// ---- branches.c ----

// Lowers a region in place, and gives the operands of the terminator that leaves it.
TtOperands tt_lower_region(TtLowering *l, const TtMlirBlock *region, TtOperands arguments);
// The same for a region of the current op.
TtOperands tt_lower_own_region(TtLowering *l, uint32_t index, TtOperands arguments);
TtValue *tt_lower_if(TtLowering *l, const TtLowerRule *rule, TtValue *const *x);

// ---- loops.c ----

// A `for` over an i32 counter from 0 to `count`. Its body is open until tt_lower_end_loop.
typedef struct {
    TtOp *op;
    TtInsertPoint outer;
    TtValue *counter;
    TtOperands carried;
} TtCountedLoop;
TtCountedLoop tt_lower_begin_loop(TtLowering *l, int64_t count, int64_t step, TtOperands initial);
TtOperands tt_lower_end_loop(TtLowering *l, const TtCountedLoop *loop, TtOperands next);
// Lowers the current op as a `for`, whose operands are its bounds, its step and what it carries. If
// `flip` is not NULL, the body gets the counter xor that.
TtValue *tt_lower_for(TtLowering *l, TtValue *const *x, bool is_unsigned, TtValue *flip);

// ---- shape.c ----

TtValue *tt_lower_range(TtLowering *l, const TtType *type); // from `start` to before `end`
TtValue *tt_lower_permute(TtLowering *l, TtValue *x, const char *attribute);
TtValue *tt_lower_broadcast(TtLowering *l, const TtLowerRule *rule, TtValue *const *x);
TtValue *tt_lower_reshape(TtLowering *l, const TtLowerRule *rule, TtValue *const *x);
TtValue *tt_lower_join(TtLowering *l, const TtLowerRule *rule, TtValue *const *x);
TtValue *tt_lower_split(TtLowering *l, const TtLowerRule *rule, TtValue *const *x);

// ---- combine.c ----

// A reduce or a scan whose body is the op's region.
TtValue *tt_lower_combine(TtLowering *l, const TtLowerRule *rule, TtValue *const *x);

// ---- descriptor.c ----

#define TT_MAX_DESCRIPTOR_RANK 5

// What a tensor descriptor holds. Sizes and strides are i64, and the flags i1.
typedef struct {
    TtValue *base, *pads_with_nan, *rounds_to_tf32;
    TtValue *sizes[TT_MAX_DESCRIPTOR_RANK], *strides[TT_MAX_DESCRIPTOR_RANK];
} TtDescriptor;

// One value that stands for the descriptor, and can pass through control flow.
TtValue *tt_lower_descriptor(TtLowering *l, const TtDescriptor *parts, int rank);

// A block of a tensor, as pointers, and a mask of the elements that the tensor has.
typedef struct {
    TtDescriptor parts;
    TtAccessOperands access;
    const TtType *shape;
} TtDescribedBlock;

// `type` has 1 to TT_MAX_DESCRIPTOR_RANK axes, and each has a start, which is signed. That is a
// scalar, or for a gather or a scatter, the first is a vector of rows.
TtDescribedBlock tt_lower_locate(TtLowering *l, TtValue *descriptor, const TtType *type,
                                 TtValue *const *starts);

// ---- effects.c ----

TtValue *tt_lower_assume(TtLowering *l, TtValue *x, TtAssumption assumption);
// Checks what a launcher has promised about a parameter, if that has this attribute.
void tt_lower_divisibility(TtLowering *l, const TtMlirDefinition *name, const char *attribute,
                           TtValue *parameter);
void tt_lower_barrier(TtLowering *l);
// tt_build_access, but without a mask that is always true.
TtOp *tt_lower_access(TtLowering *l, TtOpKind kind, TtAccessOperands operands);
void tt_lower_set_order(TtOp *op, TtMemoryOrder order, TtScope scope);
void tt_lower_put_literally(TtText *format, TtString text);
void tt_lower_print(TtLowering *l, TtText *format, TtOperands values); // a line. Frees the format.
// If the prefix of the current op, a print, is a debugger's marker: builds that, and returns true.
bool tt_lower_marker(TtLowering *l, TtString prefix, TtValue *const *x);
// The index on one axis of the lane with this number.
TtValue *tt_lower_lane_index(TtLowering *l, TtValue *lane, const TtType *type, int axis);

#endif
