// What lanes compute together, where that is too slow in an unoptimised kernel.
#include <string.h>

#include "gpu/emulate/source/machine.h"

void tt_machine_shuffle(TtEmuHost *host, TtEmuLane **lanes, unsigned active) {
    TtMachine *m = host->machine;
    for (unsigned rest = active; rest; rest &= rest - 1) {
        const TtEmuLane *lane = lanes[__builtin_ctz(rest)];
        if (lane->detail < TT_EMU_LANES && active >> lane->detail & 1) {
            memcpy(lane->out, lanes[lane->detail]->in, lane->bytes);
        } else {
            memset(lane->out, host->unwritten, lane->bytes);
            tt_machine_note(m, TT_CLUE_ABSENT_LANE, &(TtClue){.site = m->current->site});
        }
    }
}

void tt_machine_multiply(TtEmuHost *host, TtEmuLane **lanes, unsigned active) {
    (void)host;
    if (active != ~0U)
        return;
    float a[8][8], b[8][8];
    for (unsigned i = 0; i < TT_EMU_LANES; i++) {
        const float *in = lanes[i]->in;
        memcpy(&a[TT_EMU_MATRIX_ROW(i)][TT_EMU_MATRIX_COLUMN(i)], in, 2 * sizeof *in);
        memcpy(&b[TT_EMU_MATRIX_ROW(i)][TT_EMU_MATRIX_COLUMN(i)], in + 2, 2 * sizeof *in);
    }
    for (unsigned i = 0; i < 2 * TT_EMU_LANES; i++) {
        unsigned lane = i / 2, row = TT_EMU_MATRIX_ROW(lane);
        float sum = ((const float *)lanes[lane]->in)[4 + i % 2];
        for (unsigned k = 0; k < 8; k++)
            sum += a[row][k] * b[k][TT_EMU_MATRIX_COLUMN(lane) + i % 2];
        ((float *)lanes[lane]->out)[i % 2] = sum;
    }
}
