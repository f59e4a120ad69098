// What a hand-written kernel and the machine that runs it know of each other. The kernel's library
// exports one TtEmuHost, `tt_emulated`, and one function, `tt_emulated_start`, for each thread.
#ifndef TT_GPU_HOST_H
#define TT_GPU_HOST_H

enum {
    TT_EMU_LANES = 32,
    // Each shared variable lies in a slot of its own, so that an index which strays names it.
    TT_EMU_SHARED_SLOTS = 160,
    TT_EMU_DYNAMIC_SLOTS = 32, // the first ones, which the launch sizes
    TT_EMU_GLOBALS = 32,       // that are watched; their slots come last
    TT_EMU_SLOT_BYTES = 1 << 20,
    TT_EMU_SLOT_MARGIN = TT_EMU_SLOT_BYTES / 4,
};

// How memory is accessed. The alignment that it needs is added, if it needs any.
enum {
    TT_EMU_ALIGNMENT = 0xFF,
    TT_EMU_WRITE = 0x100,
    TT_EMU_ATOMIC = 0x200,
    TT_EMU_VOLATILE = 0x400,
    TT_EMU_UPDATE = 0x800, // a write whose value depends on the old one
};

typedef struct TtEmuHost TtEmuHost;

// One lane's part in what a warp or a SIMD group does together.
typedef struct TtEmuLane {
    // Called once for all the lanes whose bits are in `active`. It may be null.
    void (*combine)(TtEmuHost *host, struct TtEmuLane **lanes, unsigned active);
    unsigned mask; // the lanes to wait for, or 0 for those that come this way
    unsigned detail, bytes;
    const void *in;
    void *out;
} TtEmuLane;

// `frame` is always the caller's frame address, from which the machine finds the user's line.
struct TtEmuHost {
    char *shared_memory;
    unsigned long private_start, private_bytes; // accesses here need no check
    unsigned thread[3], block[3], threads[3], blocks[3], lane;
    unsigned char unwritten; // what fills shared memory at first
    unsigned shared_count;   // of the slots after the dynamic ones
    struct {
        const char *name;
        unsigned long bytes;
    } shared[TT_EMU_SHARED_SLOTS];
    unsigned global_count;
    struct {
        const char *name;
        const volatile void *address;
        unsigned long bytes;
    } globals[TT_EMU_GLOBALS];
    void *machine;

    void (*access)(TtEmuHost *host, const void *at, unsigned long bytes, unsigned how, void *frame);
    void (*fence)(TtEmuHost *host);
    // Returns how many threads voted yes, and above bit 16, how many there were.
    unsigned (*barrier)(TtEmuHost *host, int vote, void *frame);
    // Returns the lanes that took part.
    unsigned (*meet)(TtEmuHost *host, TtEmuLane *lane, void *frame);
    // The thread has come to the kernel's closing brace, and not to a `return`.
    void (*reach_end)(TtEmuHost *host);
    // Ends the launch. `what` follows the name of the thread in the report.
    void (*stop)(TtEmuHost *host, const char *what, int is_assert, void *frame);

    // For `combine`. Each lane gets `bytes` bytes from the lane `detail`.
    void (*shuffle)(TtEmuHost *host, TtEmuLane **lanes, unsigned active);
    // Likewise. `in` is a lane's two floats of each of a, b and c, and `out` its two of a * b + c.
    void (*multiply)(TtEmuHost *host, TtEmuLane **lanes, unsigned active);
};

// Where a lane's first element is in an 8 x 8 matrix on Apple's GPUs. Its second is to the right.
#define TT_EMU_MATRIX_ROW(lane) (((lane) >> 2 & 4) + ((lane) >> 1 & 3))
#define TT_EMU_MATRIX_COLUMN(lane) (((lane) >> 1 & 4) + ((lane) << 1 & 2))

#endif
