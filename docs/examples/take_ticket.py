"""An Enceladus kernel with a race: threads may read the count after the first has raised it."""

import enceladus
import enceladus.language as tl
import numpy as np


@enceladus.jit
def take_ticket(count, out):
    old = tl.load(count)
    tl.store(count, old + 1)
    tl.store(out + tl.arange(0, 128), old)


take_ticket[(1,)](np.zeros(1, np.int32), np.zeros(128, np.int32))
