// The box of a tile's lanes that lies inside a view's tensor. Its bounds are checked once, by its
// corners.
#ifndef TT_INTERP_BOX_H
#define TT_INTERP_BOX_H

#include "interp/ops/memory/access.h"

typedef struct {
    const TtType *view;
    int sparse_axis;              // or -1
    TtElement sparse_element;     // of its indices
    ptrdiff_t steps[TT_MAX_RANK]; // between the tile's lanes
    uint64_t padding;             // its bits
    TtSlot *previous;             // holds the host's address of the op's last tile
    const TtLaneOp *update;       // of an atomic
} TtBoxPlan;

typedef struct {
    uint64_t start, size, stride; // in the tensor, in elements
    size_t count;                 // of the tile's lanes that are inside; all, on the sparse axis
} TtBoxAxis;

typedef struct {
    TtAccess access;
    const TtBoxPlan *plan;
    TtBoxAxis axes[TT_MAX_RANK];
    uint64_t origin; // of the tensor, in half-bytes from the allocation's start; may have wrapped
    bool is_whole, is_empty;
} TtBox;

// Checks the indices and the bounds. False if the block has stopped.
bool tt_open_box(TtBox *box, TtBlock *block, const TtStep *step);

// Where along the tensor's axis the tile's `index`th row lies. It is outside if that is not less
// than the axis's size.
uint64_t tt_box_position(const TtBox *box, int axis, size_t index);

#endif
