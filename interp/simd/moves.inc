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

static void repeat(void *out, const void *in, size_t size, size_t count, size_t times) {
#define REPEAT(T)                                                                                  \
    for (size_t i = 0; i < count; i++) {                                                           \
        T lane = ((const T *)in)[i], *run = (T *)out + i * times;                                  \
        PRAGMA(omp simd)                                                                           \
        for (size_t j = 0; j < times; j++)                                                         \
            run[j] = lane;                                                                         \
    }
    BY_SIZE(size, REPEAT)
}

// Small squares of 16-bit or 32-bit elements turn over in registers, by zipping rows together.
typedef u16 Row16 __attribute__((vector_size(16), aligned(1)));
typedef u32 Row32 __attribute__((vector_size(16), aligned(1)));
#ifdef __clang__
#define SHUFFLE(Row, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(Row, a, b, ...) __builtin_shuffle(a, b, (Row){__VA_ARGS__})
#endif
#define ZIP_LOW_16(a, b) SHUFFLE(Row16, a, b, 0, 8, 1, 9, 2, 10, 3, 11)
#define ZIP_HIGH_16(a, b) SHUFFLE(Row16, a, b, 4, 12, 5, 13, 6, 14, 7, 15)
#define ZIP_LOW_32(a, b) SHUFFLE(Row32, a, b, 0, 4, 1, 5)
#define ZIP_HIGH_32(a, b) SHUFFLE(Row32, a, b, 2, 6, 3, 7)

#define TURN_SQUARE(w, side)                                                                       \
    INLINE void turn_square_##w(u8 *out, ptrdiff_t out_step, const u8 *in, ptrdiff_t in_step) {    \
        Row##w rows[side], zipped[side];                                                           \
        PRAGMA(GCC unroll 8) for (int i = 0; i < (side); i++)                                      \
            rows[i] = *(const Row##w *)(in + i * in_step);                                         \
        PRAGMA(GCC unroll 3) for (int round = 1; round < (side); round *= 2) {                     \
            PRAGMA(GCC unroll 4) for (size_t i = 0; i < (side) / 2; i++) {                         \
                zipped[2 * i] = ZIP_LOW_##w(rows[i], rows[i + (side) / 2]);                        \
                zipped[2 * i + 1] = ZIP_HIGH_##w(rows[i], rows[i + (side) / 2]);                   \
            }                                                                                      \
            PRAGMA(GCC unroll 8) for (int i = 0; i < (side); i++)                                  \
                rows[i] = zipped[i];                                                               \
        }                                                                                          \
        PRAGMA(GCC unroll 8) for (int i = 0; i < (side); i++)                                      \
            *(Row##w *)(out + i * out_step) = rows[i];                                             \
    }
TURN_SQUARE(16, 8)
TURN_SQUARE(32, 4)

static bool transpose(u8 *out, ptrdiff_t out_step, const u8 *in, ptrdiff_t in_step, ptrdiff_t rows,
                      ptrdiff_t columns, ptrdiff_t size) {
    ptrdiff_t side = size == 2 ? 8 : 4;
    if ((size != 2 && size != 4) || rows % side != 0 || columns % side != 0)
        return false;
    for (ptrdiff_t j = 0; j < columns; j += side) {
        for (ptrdiff_t i = 0; i < rows; i += side) {
            if (size == 2)
                turn_square_16(out + i * out_step + j * 2, out_step, in + j * in_step + i * 2, in_step);
            else
                turn_square_32(out + i * out_step + j * 4, out_step, in + j * in_step + i * 4, in_step);
        }
    }
    return true;
}

// The address is only a guess, so it is not made by arithmetic on pointers.
INLINE void fetch_ahead(const u8 *memory, ptrdiff_t ahead) {
    tt_prefetch((uintptr_t)memory + (uintptr_t)ahead);
}

// Rows are often a few vectors long, where calling memcpy would cost more than the copy.
static void copy_rows(const TtRows *copy) {
    typedef u8 Line __attribute__((vector_size(64), aligned(1)));
    typedef u8 Bytes __attribute__((vector_size(sizeof(Floats) < 32 ? 16 : 32), aligned(1)));
    const TtRows rows = *copy;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows.count; row++) {
        u8 *to = rows.out + row * rows.out_step;
        const u8 *from = rows.in + row * rows.in_step, *memory = rows.stores ? to : from;
        if (rows.bytes % sizeof(Line) != 0) {
            memcpy(to, from, rows.bytes);
            fetch_ahead(memory, rows.ahead);
            continue;
        }
        for (size_t at = 0; at < rows.bytes; at += sizeof(Line)) {
            PRAGMA(GCC unroll 4) for (size_t i = 0; i < sizeof(Line) / sizeof(Bytes); i++)
                ((Bytes *)(to + at))[i] = ((const Bytes *)(from + at))[i];
            fetch_ahead(memory + at, rows.ahead);
        }
    }
}

static void stream(void *out, const void *in, size_t bytes) {
    for (size_t v = 0; v < bytes / sizeof(Floats); v++) {
        Floats lanes;
        memcpy(&lanes, (const u8 *)in + v * sizeof lanes, sizeof lanes);
        STREAM_FLOATS((f32 *)out + v * FLOAT_LANES, lanes);
    }
}

// Runs the macro `body` with the type of the lanes' places.
#define BY_PLACE(lanes, body)                                                                      \
    if ((lanes)->narrow) {                                                                         \
        body(u32)                                                                                  \
    } else {                                                                                       \
        body(u64)                                                                                  \
    }

static bool within(const TtPointerLanes *lanes, u64 last) {
    const u8 *mask = lanes->mask;
    size_t count = lanes->count;
#define WITHIN(Place)                                                                              \
    const Place *places = lanes->places;                                                           \
    Place base = (Place)lanes->base, low_bits = lanes->scale == 1 ? (Place)lanes->size - 1 : 0;    \
    Place farthest = 0, bits = 0;                                                                  \
    if (mask) {                                                                                    \
        for (size_t i = 0; i < count; i++) {                                                       \
            Place offset = (places[i] - base) & -(Place)mask[i];                                   \
            farthest |= (Place)last - offset;                                                      \
            farthest |= offset;                                                                    \
            bits |= places[i] & -(Place)mask[i];                                                   \
        }                                                                                          \
    } else {                                                                                       \
        for (size_t i = 0; i < count; i++) {                                                       \
            farthest |= ((Place)last - (places[i] - base)) | (places[i] - base);                   \
            bits |= places[i];                                                                     \
        }                                                                                          \
    }                                                                                              \
    return !(farthest >> (8 * sizeof(Place) - 1)) && !(bits & low_bits);
    BY_PLACE(lanes, WITHIN)
}

enum { RUN = 32 };

// Whether the RUN lanes from `first` are all active and point at consecutive elements.
#define IS_RUN(Place)                                                                              \
    INLINE bool is_run_##Place(const TtPointerLanes *lanes, size_t first, Place step) {            \
        const Place *places = (const Place *)lanes->places + first;                                \
        if (lanes->count - first < RUN || places[RUN - 1] - places[0] != (RUN - 1) * step)         \
            return false;                                                                          \
        Place gaps = 0;                                                                            \
        for (Place i = 0; i < RUN; i++)                                                            \
            gaps |= places[i] - places[0] - i * step;                                              \
        for (size_t i = 0; lanes->mask && i < RUN; i += sizeof(u64)) {                             \
            u64 active;                                                                            \
            memcpy(&active, lanes->mask + first + i, sizeof active);                               \
            gaps |= active != UINT64_C(0x0101010101010101);                                        \
        }                                                                                          \
        return gaps == 0;                                                                          \
    }
IS_RUN(u32)
IS_RUN(u64)

// `MOVE(lane, memory, bytes)` copies in one direction or the other.
#define ELEMENT_AT(Place, i)                                                                       \
    (at.data + (size_t)(Place)(((const Place *)at.places)[i] - (Place)at.base) * at.scale)
#define MOVE_LANES(T, Place)                                                                       \
    for (size_t first = 0; first < at.count; first += RUN) {                                       \
        if (at.scale == 1 ? is_run_##Place(&at, first, sizeof(T)) : is_run_##Place(&at, first, 1)) { \
            MOVE(first * sizeof(T), ELEMENT_AT(Place, first), RUN * sizeof(T));                    \
            continue;                                                                              \
        }                                                                                          \
        for (size_t i = first; i < first + RUN && i < at.count; i++)                               \
            if (!at.mask || at.mask[i])                                                            \
                MOVE(i * sizeof(T), ELEMENT_AT(Place, i), sizeof(T));                              \
    }
#define MOVE_BY_PLACE(T)                                                                           \
    if (at.narrow)                                                                                 \
        MOVE_LANES(T, u32)                                                                         \
    else                                                                                           \
        MOVE_LANES(T, u64)

// Rows that lie far apart arrive sooner if they are all asked for at once.
static void gather(const TtPointerLanes *lanes, void *out) {
    const TtPointerLanes at = *lanes;
    for (size_t i = 0, step = 64 / at.size; i < at.count; i += step)
        if (!at.mask || at.mask[i])
            __builtin_prefetch(at.narrow ? ELEMENT_AT(u32, i) : ELEMENT_AT(u64, i));
#define MOVE(offset, memory, bytes) memcpy((u8 *)out + (offset), memory, bytes)
    BY_SIZE(at.size, MOVE_BY_PLACE)
#undef MOVE
}

static void scatter(const TtPointerLanes *lanes, const void *in) {
    const TtPointerLanes at = *lanes;
#define MOVE(offset, memory, bytes) memcpy(memory, (const u8 *)in + (offset), bytes)
    BY_SIZE(at.size, MOVE_BY_PLACE)
#undef MOVE
}
