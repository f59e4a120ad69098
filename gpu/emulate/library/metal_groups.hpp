// What Metal's threads do together: barriers, SIMD-group functions and matrices, and atomics.
#define assert(condition) ((void)0) // as in a build without Metal's validation

namespace metal {

enum class mem_flags { mem_none = 0, mem_device = 1, mem_threadgroup = 2, mem_texture = 4 };
constexpr mem_flags operator|(mem_flags a, mem_flags b) { return mem_flags(int(a) | int(b)); }
enum memory_order { memory_order_relaxed, memory_order_acquire, memory_order_release, memory_order_acq_rel, memory_order_seq_cst };
enum thread_scope { thread_scope_thread, thread_scope_simdgroup, thread_scope_threadgroup, thread_scope_device };

inline void threadgroup_barrier(mem_flags) { tt_emu::barrier(); }
inline void simdgroup_barrier(mem_flags) { tt_emu::meet(0); }
inline void atomic_thread_fence(mem_flags, memory_order, thread_scope = thread_scope_device) { tt_emu::fence(); }

// What a kernel prints is not compared.
constexpr struct os_log {
    template <class... A> void log(const A &...) const {}
    template <class... A> void log_debug(const A &...) const {}
    template <class... A> void log_info(const A &...) const {}
    template <class... A> void log_error(const A &...) const {}
} os_log_default = {};

// ---- SIMD groups, and quads, which are their groups of four ----

struct simd_vote {
    typedef ulong vote_t;
    vote_t bits;
    explicit operator vote_t() const { return bits; }
    bool all() const { return bits == ~0u; }
    bool any() const { return bits != 0; }
};
constexpr uint get_simdgroup_size(ushort = 0) { return TT_EMU_LANES; }
template <class T> simd_vote simd_ballot(T vote) { return {tt_emu::ballot(0, vote)}; }
inline simd_vote simd_active_threads_mask() { return {tt_emu::meet(0)}; }

namespace tt_groups {
using namespace tt_emu;
TT_OPERATION(Min, metal::min(a, b))
TT_OPERATION(Max, metal::max(a, b))
template <uint size> uint members() { return (~0u >> (32 - size)) << (lane() & -size); }
inline uint before() { return (1u << lane()) - 1; }
} // namespace tt_groups

#define TT_SHUFFLE(name, size, from)                                                               \
    template <class T> T name(const T &x, ushort n) {                                              \
        uint lane = tt_emu::lane(), own = lane % size;                                             \
        return tt_emu::shuffle(0, x, lane - own + (from));                                         \
    }
#define TT_FOLD(name, size, Op, among, if_none)                                                    \
    template <class T> T name(const T &x) {                                                        \
        return tt_emu::fold<tt_groups::Op>(0, x, tt_groups::members<size>() & (among), T(if_none)); \
    }
#define TT_GROUP(group, size)                                                                      \
    TT_SHUFFLE(group##_shuffle, size, n % size)                                                    \
    TT_SHUFFLE(group##_broadcast, size, n % size)                                                  \
    TT_SHUFFLE(group##_shuffle_xor, size, (own ^ n) % size)                                        \
    TT_SHUFFLE(group##_shuffle_up, size, own >= n ? own - n : own)                                 \
    TT_SHUFFLE(group##_shuffle_down, size, own + n < size ? own + n : own)                         \
    TT_SHUFFLE(group##_shuffle_rotate_up, size, (own - n) % size)                                  \
    TT_SHUFFLE(group##_shuffle_rotate_down, size, (own + n) % size)                                \
    TT_FOLD(group##_broadcast_first, size, First, ~0u, 0)                                          \
    TT_FOLD(group##_sum, size, Add, ~0u, 0)                                                        \
    TT_FOLD(group##_product, size, Multiply, ~0u, 0)                                               \
    TT_FOLD(group##_min, size, Min, ~0u, 0)                                                        \
    TT_FOLD(group##_max, size, Max, ~0u, 0)                                                        \
    TT_FOLD(group##_and, size, And, ~0u, 0)                                                        \
    TT_FOLD(group##_or, size, Or, ~0u, 0)                                                          \
    TT_FOLD(group##_xor, size, Xor, ~0u, 0)                                                        \
    TT_FOLD(group##_prefix_exclusive_sum, size, Add, tt_groups::before(), 0)                       \
    TT_FOLD(group##_prefix_inclusive_sum, size, Add, tt_groups::before() * 2 + 1, 0)               \
    TT_FOLD(group##_prefix_exclusive_product, size, Multiply, tt_groups::before(), 1)              \
    TT_FOLD(group##_prefix_inclusive_product, size, Multiply, tt_groups::before() * 2 + 1, 1)      \
    template <class T> bool group##_all(T vote) { return group##_and(bool(vote)); }                \
    template <class T> bool group##_any(T vote) { return group##_or(bool(vote)); }                 \
    template <class T = uint> bool group##_is_first() {                                            \
        return group##_min(T(tt_emu::lane())) == tt_emu::lane();                                   \
    }
TT_GROUP(simd, 32)
TT_GROUP(quad, 4)

template <class T> T simd_shuffle_and_fill_up(const T &x, const T &fill, ushort delta, ushort modulo = 32) {
    uint own = tt_emu::lane() % modulo, from = tt_emu::lane() - own + (own - delta) % modulo;
    return tt_emu::shuffle(0, own + delta < modulo ? x : fill, from);
}
template <class T> T simd_shuffle_and_fill_down(const T &x, const T &fill, ushort delta, ushort modulo = 32) {
    uint own = tt_emu::lane() % modulo, from = tt_emu::lane() - own + (own + delta) % modulo;
    return tt_emu::shuffle(0, own >= delta ? x : fill, from);
}

// ---- SIMD-group matrices ----

template <class T, int C, int R = C> struct simdgroup_matrix {
    static_assert(C == 8 && R == 8, "a simdgroup_matrix is 8 x 8");
    vec<T, 2> elements;

    simdgroup_matrix() = default;
    template <class S, tt_emu::If<tt_emu::rank<S> != 0> = 0> simdgroup_matrix(S diagonal) {
        uint lane = tt_emu::lane(), row = TT_EMU_MATRIX_ROW(lane), column = TT_EMU_MATRIX_COLUMN(lane);
        elements.x = row == column ? T(diagonal) : T(0);
        elements.y = row == column + 1 ? T(diagonal) : T(0);
    }
    vec<T, 2> &thread_elements() { return elements; }
    const vec<T, 2> &thread_elements() const { return elements; }
};
typedef simdgroup_matrix<half, 8> simdgroup_half8x8;
typedef simdgroup_matrix<bfloat, 8> simdgroup_bfloat8x8;
typedef simdgroup_matrix<float, 8> simdgroup_float8x8;

template <class T, int C, int R = C, class S> simdgroup_matrix<T, C, R> make_filled_simdgroup_matrix(S x) {
    simdgroup_matrix<T, C, R> m;
    m.elements.x = m.elements.y = T(x);
    return m;
}

namespace tt_groups {

TT_RAW inline ulong first_element(ulong stride, ulong x, ulong y, bool transposed) {
    uint row = TT_EMU_MATRIX_ROW(tt_emulated.lane), column = TT_EMU_MATRIX_COLUMN(tt_emulated.lane);
    return transposed ? (y + column) * stride + x + row : (y + row) * stride + x + column;
}

inline void need_all(uint active) {
    if (active != ~0u)
        stop("uses a simdgroup_matrix without the rest of its SIMD group");
}

template <class D, class A, class B, class C>
TT_RAW void multiply(vec<D, 2> &d, const vec<A, 2> &a, const vec<B, 2> &b, const vec<C, 2> &c) {
    float in[] = {float(a.x), float(a.y), float(b.x), float(b.y), float(c.x), float(c.y)}, out[2];
    TtEmuLane part = {tt_emulated.multiply, 0, 0, 0, in, out};
    need_all(tt_emulated.meet(&tt_emulated, &part, TT_FRAME));
    d.x = D(out[0]);
    d.y = D(out[1]);
}

} // namespace tt_groups

template <class T> void simdgroup_load(simdgroup_matrix<T, 8> &m, const T *from, ulong stride,
                                       const ulong2 &origin, bool transposed = false) {
    from += tt_groups::first_element(stride, origin.x, origin.y, transposed);
    m.elements.x = from[0];
    m.elements.y = from[transposed ? stride : 1];
}
template <class T> void simdgroup_load(simdgroup_matrix<T, 8> &m, const T *from, ulong stride = 8) {
    from += tt_groups::first_element(stride, 0, 0, false);
    m.elements.x = from[0];
    m.elements.y = from[1];
}

// The lanes store as one, after each has done with what was there.
template <class T> void simdgroup_store(const simdgroup_matrix<T, 8> &m, T *to, ulong stride = 8,
                                        const ulong2 &origin = 0, bool transposed = false) {
    tt_groups::need_all(tt_emu::meet(0));
    to += tt_groups::first_element(stride, origin.x, origin.y, transposed);
    to[0] = m.elements.x;
    to[transposed ? stride : 1] = m.elements.y;
    tt_emu::meet(0);
}

#define TT_MATRIX(T) simdgroup_matrix<T, 8>
template <class D, class A, class B, class C>
void simdgroup_multiply_accumulate(TT_MATRIX(D) &d, const TT_MATRIX(A) &a, const TT_MATRIX(B) &b, const TT_MATRIX(C) &c) {
    tt_groups::multiply(d.elements, a.elements, b.elements, c.elements);
}
template <class D, class A, class B>
void simdgroup_multiply(TT_MATRIX(D) &d, const TT_MATRIX(A) &a, const TT_MATRIX(B) &b) {
    tt_groups::multiply(d.elements, a.elements, b.elements, vec<D, 2>(-0.0f));
}
template <class T> TT_MATRIX(T) operator*(const TT_MATRIX(T) &a, const TT_MATRIX(T) &b) {
    TT_MATRIX(T) product;
    simdgroup_multiply(product, a, b);
    return product;
}

// ---- Atomics ----

template <class T> struct atomic {
    T value;
    void operator=(const atomic &) = delete;
};
typedef atomic<int> atomic_int;
typedef atomic<uint> atomic_uint;
typedef atomic<bool> atomic_bool;
typedef atomic<ulong> atomic_ulong;
typedef atomic<float> atomic_float;

#define TT_ATOMIC(Result, name, Op)                                                                \
    template <class T, class... Order>                                                             \
    Result atomic_##name##_explicit(volatile atomic<T> *at, tt_emu::Given<T> x, memory_order, Order...) { \
        return (Result)tt_emu::update<tt_emu::Op>(&at->value, x);                                  \
    }
TT_ATOMIC(T, fetch_add, Add) TT_ATOMIC(T, fetch_sub, Subtract) TT_ATOMIC(T, fetch_and, And)
TT_ATOMIC(T, fetch_or, Or) TT_ATOMIC(T, fetch_xor, Xor) TT_ATOMIC(T, fetch_min, Least)
TT_ATOMIC(T, fetch_max, Greatest) TT_ATOMIC(T, exchange, Second) TT_ATOMIC(void, store, Second)
TT_ATOMIC(void, min, Least) TT_ATOMIC(void, max, Greatest)

template <class T, class... Order> T atomic_load_explicit(const volatile atomic<T> *at, memory_order, Order...) {
    return tt_emu::load_atomic(&at->value);
}

template <class T, class... Order>
bool atomic_compare_exchange_weak_explicit(volatile atomic<T> *at, T *expected, tt_emu::Given<T> desired, memory_order, Order...) {
    T wanted = *expected;
    *expected = tt_emu::compare_and_swap(&at->value, wanted, desired);
    return __builtin_memcmp(expected, &wanted, sizeof wanted) == 0;
}

} // namespace metal

#pragma GCC poison double goto
