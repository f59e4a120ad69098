// Where the elements of a strided array lie.
#ifndef TT_INTERP_LAYOUT_H
#define TT_INTERP_LAYOUT_H

#include "interp/block/block.h"

// An array's axes that have several elements, from the longest stride to the shortest, in bytes.
typedef struct TtLayout {
    const TtArray *array; // NULL if the launch does not say
    uint64_t address;
    size_t element_bytes;
    struct {
        int axis;
        uint64_t stride;
    } axes[TT_MAX_RANK];
    int rank;
    int gapped_rank;      // the axes after so many have no gaps between their elements
    uint64_t run, extent; // the bytes that those span, and that all do
    bool interleaves;     // its axes do, or overlap, so that division finds no index
} TtLayout;

// For a pointer parameter.
void tt_lay_out(const TtLaunch *launch, int parameter, TtLayout *layout);
// How many bytes from the address on are the array's, without a gap.
uint64_t tt_layout_run(const TtLayout *layout, uint64_t address);
// The index that an address would have. It may be past the end of an axis.
bool tt_layout_index(const TtLayout *layout, uint64_t address, int64_t index[TT_MAX_RANK]);
bool tt_layout_fills_buffer(const TtInterpreter *run, const TtLayout *layout);

#endif
