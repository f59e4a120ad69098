// Loops that move lanes about, within tiles and to and from memory. Memory may be unaligned, so it
// is only ever reached through memcpy.

// Runs the macro `body` with the unsigned type of that many bytes.
#define BY_SIZE(size, body)                                                                        \
    switch (size) {                                                                                \
    case 1: body(u8) break;                                                                        \
    case 2: body(u16) break;                                                                       \
    case 4: body(u32) break;                                                                       \
    default: body(u64) break;                                                                      \
    }

VECTOR void repeat(void *out, const void *in, size_t size, size_t count, size_t times) {
#define REPEAT(T)                                                                                  \
    for (size_t i = 0; i < count; i++) {                                                           \
        T lane = ((const T *)in)[i], *run = (T *)out + i * times;                                  \
        PRAGMA(omp simd)                                                                           \
        for (size_t j = 0; j < times; j++)                                                         \
            run[j] = lane;                                                                         \
    }
    BY_SIZE(size, REPEAT)
}

VECTOR void unzip(void *even, void *odd, const void *in, size_t size, size_t pairs) {
#define UNZIP(T)                                                                                   \
    PRAGMA(omp simd)                                                                               \
    for (size_t i = 0; i < pairs; i++) {                                                           \
        ((T *)even)[i] = ((const T *)in)[2 * i];                                                   \
        ((T *)odd)[i] = ((const T *)in)[2 * i + 1];                                                \
    }
    BY_SIZE(size, UNZIP)
}

// Rows are often a few vectors long, where calling memcpy would cost more than the copy.
VECTOR void copy_rows(u8 *out, ptrdiff_t out_step, const u8 *in, ptrdiff_t in_step, size_t rows,
                      size_t row_bytes) {
    typedef u8 Bytes __attribute__((vector_size(sizeof(Floats)), aligned(1)));
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows; row++) {
        u8 *to = out + row * out_step;
        const u8 *from = in + row * in_step;
        if (row_bytes % sizeof(Bytes) != 0)
            memcpy(to, from, row_bytes);
        else
            for (size_t i = 0; i < row_bytes / sizeof(Bytes); i++)
                ((Bytes *)to)[i] = ((const Bytes *)from)[i];
    }
}

VECTOR bool within(const TtPointerLanes *lanes, u64 last) {
    const u64 *pointers = lanes->pointers;
    const u8 *mask = lanes->mask;
    u64 base = lanes->base, low_bits = lanes->size - 1, wrong = 0;
    size_t count = lanes->count;
#define IS_WRONG ((u64)(pointers[i] - base > last) | (pointers[i] & low_bits))
    if (mask) {
        PRAGMA(omp simd reduction(| : wrong))
        for (size_t i = 0; i < count; i++)
            wrong |= IS_WRONG & -(u64)mask[i];
    } else {
        PRAGMA(omp simd reduction(| : wrong))
        for (size_t i = 0; i < count; i++)
            wrong |= IS_WRONG;
    }
    return wrong == 0;
}

enum { RUN = 32 };

// Whether the RUN lanes from `first` are all active and point at consecutive elements.
INLINE bool is_run(const TtPointerLanes *lanes, size_t first, size_t size) {
    const u64 *pointers = lanes->pointers + first;
    if (lanes->count - first < RUN || pointers[RUN - 1] - pointers[0] != (RUN - 1) * size)
        return false;
    u64 gaps = 0;
    PRAGMA(omp simd reduction(| : gaps))
    for (size_t i = 0; i < RUN; i++)
        gaps |= pointers[i] - pointers[0] - i * size;
    for (size_t i = 0; lanes->mask && i < RUN; i += sizeof(u64)) {
        u64 active;
        memcpy(&active, lanes->mask + first + i, sizeof active);
        gaps |= active ^ UINT64_C(0x0101010101010101);
    }
    return gaps == 0;
}

// `move(lane, memory, bytes)` copies in one direction or the other.
#define MOVE_LANES(T, move)                                                                        \
    for (size_t first = 0; first < at.count; first += RUN) {                                       \
        if (is_run(&at, first, sizeof(T))) {                                                       \
            move(first * sizeof(T), at.data + (at.pointers[first] - at.base), RUN * sizeof(T));    \
            continue;                                                                              \
        }                                                                                          \
        for (size_t i = first; i < first + RUN && i < at.count; i++)                               \
            if (!at.mask || at.mask[i])                                                            \
                move(i * sizeof(T), at.data + (at.pointers[i] - at.base), sizeof(T));              \
    }

VECTOR void gather(const TtPointerLanes *lanes, void *out) {
    const TtPointerLanes at = *lanes;
#define READ(offset, memory, bytes) memcpy((u8 *)out + (offset), memory, bytes)
#define GATHER(T) MOVE_LANES(T, READ)
    BY_SIZE(at.size, GATHER)
}

VECTOR void scatter(const TtPointerLanes *lanes, const void *in) {
    const TtPointerLanes at = *lanes;
#define WRITE(offset, memory, bytes) memcpy(memory, (const u8 *)in + (offset), bytes)
#define SCATTER(T) MOVE_LANES(T, WRITE)
    BY_SIZE(at.size, SCATTER)
}
