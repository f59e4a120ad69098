// What CUDA's threads do together: barriers, warp functions and atomics.
#define assert(...) ((__VA_ARGS__) ? (void)0 : tt_emu::stop("fails assert(" #__VA_ARGS__ ")", true))

// What a kernel prints is not compared.
template <class... A> int printf(const char *, const A &...) { return 0; }

inline void __trap() { tt_emu::stop("calls __trap()", true); }
inline void __nanosleep(uint) {}
inline void __threadfence() { tt_emu::fence(); }
inline void __threadfence_block() { tt_emu::fence(); }
inline void __threadfence_system() { tt_emu::fence(); }
inline void __syncthreads() { tt_emu::barrier(); }
inline int __syncthreads_count(int vote) { return tt_emu::barrier(vote) & 0xFFFF; }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }

#define TT_LOAD(name) template <class T> T name(const T *at) { T value; value = *at; return value; }
#define TT_STORE(name) template <class T> void name(T *at, tt_emu::Given<T> value) { *at = value; }
TT_LOAD(__ldg) TT_LOAD(__ldca) TT_LOAD(__ldcg) TT_LOAD(__ldcs) TT_LOAD(__ldlu) TT_LOAD(__ldcv)
TT_STORE(__stwb) TT_STORE(__stcg) TT_STORE(__stcs) TT_STORE(__stwt)

// ---- Warps ----

namespace tt_emu {

inline uint with_self(uint mask) {
    if (!(mask >> lane() & 1))
        stop("calls a warp function with a mask that leaves it out");
    return mask;
}

template <class T> TT_RAW void match_lanes(TtEmuHost *, TtEmuLane **lanes, uint active) {
    for (uint i = 0; i < TT_EMU_LANES * TT_EMU_LANES; i++) {
        uint own = i / TT_EMU_LANES, other = i % TT_EMU_LANES;
        if (active >> own & active >> other & 1 && !__builtin_memcmp(lanes[own]->in, lanes[other]->in, sizeof(T)))
            *(uint *)lanes[own]->out |= 1u << other;
    }
}

TT_OPERATION(Increment, a >= b ? 0 : a + 1)
TT_OPERATION(Decrement, a == 0 || a > b ? b : a - 1)

} // namespace tt_emu

inline void __syncwarp(uint mask = ~0u) { tt_emu::meet(tt_emu::with_self(mask)); }
inline uint __activemask() { return tt_emu::meet(0); }
template <class T> uint __ballot_sync(uint mask, T vote) { return tt_emu::ballot(tt_emu::with_self(mask), vote); }
template <class T> int __any_sync(uint mask, T vote) { return __ballot_sync(mask, vote) != 0; }
template <class T> int __all_sync(uint mask, T vote) { return __ballot_sync(mask, !vote) == 0; }

template <class T> TT_RAW uint __match_any_sync(uint mask, T value) {
    uint peers = 0;
    TtEmuLane part = {tt_emu::match_lanes<T>, tt_emu::with_self(mask), 0, 0, &value, &peers};
    tt_emulated.meet(&tt_emulated, &part, TT_FRAME);
    return peers;
}

// A warp is cut into groups of `width` lanes. `own` is the lane's place in its group.
#define TT_SHUFFLE(name, from)                                                                     \
    template <class T> T __##name##_sync(uint mask, T x, uint n, uint width = warpSize) {          \
        uint lane = tt_emu::lane(), own = lane & (width - 1);                                      \
        if (width - 1 >= warpSize || width & (width - 1))                                          \
            tt_emu::stop("shuffles with a width that is not a power of two up to 32");             \
        n %= warpSize;                                                                             \
        return tt_emu::shuffle(tt_emu::with_self(mask), x, from);                                  \
    }
TT_SHUFFLE(shfl, lane - own + (n & (width - 1)))
TT_SHUFFLE(shfl_up, own >= n ? lane - n : lane)
TT_SHUFFLE(shfl_down, own + n < width ? lane + n : lane)
TT_SHUFFLE(shfl_xor, (lane ^ n) < lane - own + width ? lane ^ n : lane)

#define TT_REDUCE(name, Op)                                                                        \
    template <class T> T __reduce_##name##_sync(uint mask, T x) {                                  \
        return tt_emu::fold<tt_emu::Op>(tt_emu::with_self(mask), x);                               \
    }
TT_REDUCE(add, Add) TT_REDUCE(min, Least) TT_REDUCE(max, Greatest)
TT_REDUCE(and, And) TT_REDUCE(or, Or) TT_REDUCE(xor, Xor)

// ---- Atomics ----

#define TT_SCOPES(name)                                                                            \
    template <class T, class... A> T name##_block(T *at, A... a) { return name(at, a...); }        \
    template <class T, class... A> T name##_system(T *at, A... a) { return name(at, a...); }
#define TT_ATOMIC(name, Op, takes_floats)                                                          \
    template <class T, tt_emu::If<takes_floats || tt_emu::rank<T> == tt_emu::INTEGER> = 0>         \
    T name(T *at, tt_emu::Given<T> x) { return tt_emu::update<tt_emu::Op>(at, x); }                \
    TT_SCOPES(name)
TT_ATOMIC(atomicAdd, Add, true) TT_ATOMIC(atomicExch, Second, true) TT_ATOMIC(atomicSub, Subtract, false)
TT_ATOMIC(atomicMin, Least, false) TT_ATOMIC(atomicMax, Greatest, false) TT_ATOMIC(atomicAnd, And, false)
TT_ATOMIC(atomicOr, Or, false) TT_ATOMIC(atomicXor, Xor, false)
TT_ATOMIC(atomicInc, Increment, false) TT_ATOMIC(atomicDec, Decrement, false)

template <class T> T atomicCAS(T *at, tt_emu::Given<T> expected, tt_emu::Given<T> desired) {
    return tt_emu::compare_and_swap(at, expected, desired);
}
TT_SCOPES(atomicCAS)
