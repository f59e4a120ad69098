// A launch: an entry, a grid, arguments, and the memory that they point into.
//
// Kernels never see the host's addresses. The address space is cut into windows, and each buffer
// sits in the middle of its own, so a pointer names its buffer even after it has strayed. Window 0
// holds null; then come the buffers, the module's globals, and the entry's allocas, in order.
#ifndef TT_IR_LAUNCH_H
#define TT_IR_LAUNCH_H

#include "ir/core/module.h"

#define TT_WINDOW_BITS 44
#define TT_MAX_WINDOWS (UINT32_C(1) << 19)
#define TT_MAX_GRID ((UINT32_C(1) << 24) - 1) // Tile IR's limit on each axis
#define TT_MAX_GRID_X ((uint32_t)INT32_MAX)   // CUDA's on the first

// The most blocks that a launch can have along an axis.
static inline uint32_t tt_grid_limit(int axis) {
    return axis == 0 ? TT_MAX_GRID_X : TT_MAX_GRID;
}

static inline uint64_t tt_window_of(uint64_t address) {
    return address >> TT_WINDOW_BITS;
}

static inline uint64_t tt_window_middle(uint64_t window) {
    return (window << TT_WINDOW_BITS) | (UINT64_C(1) << (TT_WINDOW_BITS - 1));
}

typedef struct {
    const char *name;
    int argument;      // the position of the first parameter that points into it, or -1
    TtElement element; // for comparing and printing; a kernel may view the bytes as it likes
    int rank;
    int64_t shape[TT_MAX_RANK]; // likewise
    size_t count;               // of elements
    // 4-bit elements are packed, the even one in the low nibble. NULL only where no more than
    // addresses are checked.
    uint8_t *data;
    size_t bytes;
    uint32_t skew;      // its address modulo 256, for a buffer that is meant to be misaligned
    bool uninitialised; // holds a marker that the kernel should not read
    // If it is lent with marks: what an unwritten byte holds, so that other values count as
    // written.
    bool has_fill;
    uint8_t fill;
    // The byte offsets at which it holds addresses, for back ends that have to relocate them.
    const size_t *pointers;
    size_t pointer_count;
} TtBuffer;

// The array whose first element a parameter points at. Several may be views of one buffer.
typedef struct {
    const char *name; // NULL if nothing is known of the parameter
    int position;     // among the arguments in the kernel's own language, or -1
    int rank;
    const int64_t *shape, *strides; // in elements; none is negative
    bool is_confined;               // a write through the parameter must be to one of its elements
} TtArray;

// Owns nothing, unless it comes from tt_launch_copy. Running it changes the buffers' data.
typedef struct {
    const TtModule *module; // verified
    const TtEntry *entry;
    uint32_t grid[3];
    const uint64_t *arguments; // for each parameter, a scalar's bits or an address
    TtBuffer *buffers;
    size_t buffer_count;
    const TtArray *arrays; // by parameter, or NULL
} TtLaunch;

static inline uint64_t tt_buffer_address(const TtLaunch *launch, size_t buffer) {
    return tt_window_middle(1 + buffer) + launch->buffers[buffer].skew;
}

// Refuses a launch that nothing can run: a grid out of range, a view or a token as a parameter, or
// more buffers than windows.
bool tt_launch_check(const TtLaunch *launch, TtError *error);

// Gives `copy` its own buffers and data, and shares the rest.
bool tt_launch_copy(TtLaunch *copy, const TtLaunch *launch, TtError *error);
void tt_launch_free_copy(TtLaunch *copy);

// Sets the shape, count and bytes of a buffer that has its element type. Returns false if it would
// not fit its window of the address space.
bool tt_buffer_set_shape(TtBuffer *buffer, int rank, const int64_t *shape);

// Refuses `found`, which messages call `origin`, as values for `buffer` if it has another count, or
// the same number of axes and other sizes.
bool tt_buffer_check_shape(const TtBuffer *found, const char *origin, const TtBuffer *buffer,
                           TtError *error);

// Writes `[4,8]`.
void tt_buffer_print_shape(TtText *out, const TtBuffer *buffer);

// The bits of an element of a buffer.
uint64_t tt_buffer_get(const TtBuffer *buffer, size_t index);
void tt_buffer_set(TtBuffer *buffer, size_t index, uint64_t bits);
// Write `[i, j]` for a row-major index, and `name[i, j]`.
void tt_print_index(TtText *out, int rank, const int64_t *shape, size_t index);
void tt_buffer_print_index(TtText *out, const TtBuffer *buffer, size_t index);
// Writes ``argument 1 `out` (f32[4, 8])``, or ``buffer `out` (f32[4, 8])`` if it is no argument.
void tt_buffer_describe(TtText *out, const TtBuffer *buffer);

// What print_tko ops wrote: one record for each that ran.
typedef struct {
    uint32_t block[3];
    const TtOp *op;
    size_t start, length; // in the text
} TtPrintRecord;

// A zeroed log is empty and ready.
typedef struct {
    TtText text;
    TtPrintRecord *records;
    size_t count, capacity;
} TtPrintLog;

// What follows a `%`.
typedef struct {
    char flags[6];
    int width, precision; // the precision is -1 if there is none
    char letter;
} TtConversion;

void tt_print_converted(TtText *out, const TtConversion *conversion, TtElement element,
                        uint64_t bits);

// Where one lane stands in printed text.
typedef struct {
    const TtValue *value;
    size_t lane, start, end;
    TtConversion conversion;
} TtPrintField;

// Either function may be NULL.
typedef struct {
    void (*visit)(void *context, const TtPrintField *field);
    void *context;
    bool (*goes_on)(void *context, const TtOp *op); // asked before each field
} TtFieldVisitor;

// Formats one print_tko, given each of its `args` as an unpacked array. `visitor` may be NULL. If
// it says to stop, nothing is written, and the answer is false.
bool tt_print_format(TtText *out, const TtOp *op, const void *const *tiles,
                     const TtFieldVisitor *visitor);
// The same into a log. False if memory runs out.
bool tt_print_log_add(TtPrintLog *log, const TtOp *op, const uint32_t block[3],
                      const void *const *tiles, const TtFieldVisitor *visitor);
void tt_print_log_free(TtPrintLog *log);

#endif
