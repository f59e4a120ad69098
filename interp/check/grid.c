#include "interp/check/grid.h"

#include <inttypes.h>

#include "interp/block/finding.h"

// CUDA's limit along x is TT_MAX_GRID_X, and no launch passes that.
enum { CUDA_LIMIT_ALONG_Y_AND_Z = 65535 };

// Where the kernel asks for its place in the grid, or else its first op.
static const TtOp *op_to_blame(const TtInterpreter *run) {
    for (uint32_t id = 0; id < run->launch->entry->op_count; id++)
        if (run->ops[id]->kind == TT_OP_GET_TILE_BLOCK_ID)
            return run->ops[id];
    return run->launch->entry->body.first;
}

bool tt_check_grid(TtInterpreter *run) {
    const TtLaunch *launch = run->launch;
    TtLanguage language = launch->module->language;
    TtBlock block = {.run = run};
    for (int axis = 2; axis >= 0 && (language == TT_TILE_IR || language == TT_TRITON); axis--) {
        uint32_t limit = axis > 0                 ? CUDA_LIMIT_ALONG_Y_AND_Z
                         : language == TT_TILE_IR ? TT_MAX_GRID
                                                  : TT_MAX_GRID_X;
        if (launch->grid[axis] <= limit)
            continue;
        TtFinding *finding =
            tt_finding_add(&block, TT_FINDING_GRID_LIMIT, op_to_blame(run), NULL, 1);
        if (finding) {
            TT_SAY(finding->message,
                   "the grid has %" PRIu32 " blocks along %c, and %s allows at most %" PRIu32,
                   launch->grid[axis], "xyz"[axis], axis > 0 ? "CUDA" : "Tile IR", limit);
            TT_SAY(finding->hint, "%s",
                   axis > 0 ? "put the large count on the grid's first axis"
                            : "give each block more of the work, or use a second axis");
        }
        // CUDA itself would start this one, so it need not hide what the blocks do.
        run->result->stopped &= axis > 0;
        break;
    }
    return block.status != TT_BLOCK_FAILED;
}
