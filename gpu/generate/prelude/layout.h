// The layout of the image, for the host and the device alike.
#ifndef TT_GPU_LAYOUT_H
#define TT_GPU_LAYOUT_H

// The image starts with these 64-bit words. Where an atomic works on one, it uses the low half.
enum {
    TT_AT_GRID_X,
    TT_AT_GRID_Y,
    TT_AT_GRID_Z,
    TT_AT_STEPS,
    TT_AT_WINDOWS, // where the table of windows is
    TT_AT_WINDOW_COUNT,
    TT_AT_FIRST_GLOBAL, // its window; the allocas follow the globals
    TT_AT_SCRATCH,
    TT_AT_PRINTS,
    TT_AT_PRINT_ROOM, // in words
    TT_AT_PRINT_USED,
    TT_AT_PRINT_LOST,
    TT_AT_FAULT,
    TT_AT_FAULT_OP,
    TT_AT_FAULT_BLOCK,
    TT_AT_FAULT_LANE,
    TT_AT_FAULT_ADDRESS,
    TT_AT_SINK, // takes the accesses that are dropped
    TT_AT_ARGUMENTS
};

// The words of a row in the table of windows.
enum { TT_ROW_ADDRESS, TT_ROW_BYTES, TT_ROW_OFFSET, TT_ROW_KIND, TT_ROW_WORDS };
// An alloca's offset is within the scratch of the block that uses it.
enum { TT_KIND_WRITABLE, TT_KIND_CONSTANT, TT_KIND_ALLOCA };

// A print record is these words, and then each tile, unpacked and padded to a whole word.
enum { TT_RECORD_OP, TT_RECORD_BLOCK, TT_RECORD_WORDS };

// Values of TT_AT_FAULT.
enum { TT_SAW_NOTHING, TT_SAW_ASSERT, TT_SAW_ACCESS, TT_SAW_STEPS };

#endif
