// A kernel's side of host.h. No system header is included, which keeps a compile short.
//
// The kernel is compiled as for ThreadSanitizer, so that it calls a hook before each access to
// memory. The hooks are ours.
#define TT_RAW __attribute__((no_sanitize("thread")))
#define TT_INLINE inline __attribute__((always_inline))
#define TT_EXPORT __attribute__((visibility("default")))
#define TT_FRAME __builtin_frame_address(0)

typedef unsigned char uchar, uint8_t;
typedef unsigned short ushort, uint16_t;
typedef unsigned int uint, uint32_t;
typedef unsigned long ulong, uint64_t, size_t, uintptr_t;
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t, ptrdiff_t, intptr_t;

static char tt_shared_memory[(TT_EMU_SHARED_SLOTS + TT_EMU_GLOBALS) * TT_EMU_SLOT_BYTES] __attribute__((aligned(256)));
extern "C" {
TT_EXPORT TtEmuHost tt_emulated = {tt_shared_memory, 0, ~0ul};
}

#define TT_ACCESS(at, bytes, how)                                                                  \
    if ((ulong)(at) - tt_emulated.private_start >= tt_emulated.private_bytes)                      \
    tt_emulated.access(&tt_emulated, (const void *)(at), bytes, how, TT_FRAME)
#define TT_HOOK(name, bytes, how)                                                                  \
    extern "C" TT_RAW void __tsan_##name(void *at) {                                               \
        TT_ACCESS(at, bytes, how);                                                                 \
    }
#define TT_HOOKS(kind, bytes, how)                                                                 \
    TT_HOOK(kind##read##bytes, bytes, how) TT_HOOK(kind##write##bytes, bytes, how | TT_EMU_WRITE)
#define TT_WIDE_HOOKS(kind, how, aligned)                                                          \
    TT_HOOKS(kind, 2, how | 2 * aligned)                                                           \
    TT_HOOKS(kind, 4, how | 4 * aligned)                                                           \
    TT_HOOKS(kind, 8, how | 8 * aligned) TT_HOOKS(kind, 16, how | 16 * aligned)
TT_HOOKS(, 1, 0)
TT_WIDE_HOOKS(, 0, 1)
#ifdef TT_USES_VOLATILE
TT_HOOKS(volatile_, 1, TT_EMU_VOLATILE)
TT_WIDE_HOOKS(volatile_, TT_EMU_VOLATILE, 1)
#endif
#ifdef __clang__
TT_WIDE_HOOKS(unaligned_, 0, 0)
TT_WIDE_HOOKS(unaligned_volatile_, TT_EMU_VOLATILE, 0)
#endif

extern "C" {
void __tsan_init() {
}
TT_RAW void __tsan_read_range(void *at, long bytes) {
    TT_ACCESS(at, bytes, 0);
}
TT_RAW void __tsan_write_range(void *at, long bytes) {
    TT_ACCESS(at, bytes, TT_EMU_WRITE);
}
TT_RAW void *memcpy(void *to, const void *from, size_t bytes) {
    TT_ACCESS(from, bytes, 0);
    TT_ACCESS(to, bytes, TT_EMU_WRITE);
    return __builtin_memmove(to, from, bytes);
}
TT_RAW void *memset(void *to, int byte, size_t bytes) {
    TT_ACCESS(to, bytes, TT_EMU_WRITE);
    if (bytes)
        *(char *)to = byte;
    for (size_t done = 1; done < bytes; done *= 2)
        __builtin_memmove((char *)to + done, to, done < bytes - done ? done : bytes - done);
    return to;
}
#ifdef __clang__
TT_RAW void *__tsan_memcpy(void *to, const void *from, size_t bytes) {
    return memcpy(to, from, bytes);
}
TT_RAW void *__tsan_memset(void *to, int byte, size_t bytes) {
    return memset(to, byte, bytes);
}
#endif
}

namespace tt_emu {

template <bool> struct Enable {};
template <> struct Enable<true> { typedef int Type; };
template <bool condition> using If = typename Enable<condition>::Type;
template <bool, class A, class B> struct Pick { typedef A Type; };
template <class A, class B> struct Pick<false, A, B> { typedef B Type; };
template <bool condition, class A, class B> using Either = typename Pick<condition, A, B>::Type;
template <class T> using Given = Either<true, T, T>; // keeps a parameter out of deduction
template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;

template <class To, class From> To cast_bits(const From &from) {
    static_assert(sizeof(To) == sizeof(From), "a cast of bits needs equal sizes");
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

// gcc leaves unchecked a struct that a call's result is assigned to, so ours assign with this.
template <class T> TT_RAW void assign(volatile T *to, const volatile T *from) {
    TT_ACCESS(from, sizeof(T), alignof(T) > 16 ? 16 : alignof(T));
    TT_ACCESS(to, sizeof(T), TT_EMU_WRITE | (alignof(T) > 16 ? 16 : alignof(T)));
    __builtin_memmove((void *)to, (const void *)from, sizeof(T));
}

TT_RAW inline void stop(const char *what, bool is_assert = false) {
    tt_emulated.stop(&tt_emulated, what, is_assert, TT_FRAME);
}

TT_RAW inline void reach_end() {
    tt_emulated.reach_end(&tt_emulated);
}

// ---- Shared memory ----

TT_RAW inline char *share_dynamic(const char *name) {
    tt_emulated.shared[0].name = name;
    return tt_shared_memory + TT_EMU_SLOT_MARGIN;
}

TT_RAW inline char *share(const char *name, size_t bytes) {
    uint slot = TT_EMU_DYNAMIC_SLOTS + tt_emulated.shared_count++;
    if (slot >= TT_EMU_SHARED_SLOTS) // the machine refuses that at the next access
        slot = TT_EMU_SHARED_SLOTS - 1;
    tt_emulated.shared[slot] = {name, bytes};
    return tt_shared_memory + slot * TT_EMU_SLOT_BYTES + TT_EMU_SLOT_MARGIN;
}

// For a global variable, as the library is loaded. Returns where it is from then on.
template <class T> TT_RAW T &watch(const char *name, T &variable, bool moves) {
    uint index = tt_emulated.global_count;
    if (index == TT_EMU_GLOBALS)
        return variable;
    void *address = (void *)&variable;
    char *slot = tt_shared_memory + (TT_EMU_SHARED_SLOTS + index) * TT_EMU_SLOT_BYTES;
    if (moves && sizeof variable <= TT_EMU_SLOT_MARGIN)
        address = __builtin_memmove(slot + TT_EMU_SLOT_MARGIN, address, sizeof variable);
    tt_emulated.globals[tt_emulated.global_count++] = {name, address, sizeof variable};
    return *(T *)address;
}

// ---- Threads together ----

TT_RAW inline void limit_threads(uint most, uint = 0, uint = 0) {
    if (tt_emulated.threads[0] * tt_emulated.threads[1] * tt_emulated.threads[2] > most)
        stop("cannot start: --threads asks for more than the kernel declares that it can have");
}

TT_RAW inline uint barrier(bool vote = false) {
    return tt_emulated.barrier(&tt_emulated, vote, TT_FRAME);
}

TT_RAW inline void fence() {
    tt_emulated.fence(&tt_emulated);
}

TT_RAW inline uint lane() {
    return tt_emulated.lane;
}

TT_RAW inline uint meet(uint mask) {
    TtEmuLane part = {nullptr, mask};
    return tt_emulated.meet(&tt_emulated, &part, TT_FRAME);
}

// Ends each round of a loop in which lanes may part ways.
TT_RAW inline void rejoin() {
    meet(0);
}

template <class T> TT_RAW T shuffle(uint mask, T value, uint from) {
    T result;
    TtEmuLane part = {tt_emulated.shuffle, mask, from, sizeof value, &value, &result};
    tt_emulated.meet(&tt_emulated, &part, TT_FRAME);
    return result;
}

// Each lane's result folds the lanes that are in its `detail`. Neighbours mostly share that, or add
// one lane to it, so the work is not done again.
template <class T, class Op> TT_RAW void fold_lanes(TtEmuHost *, TtEmuLane **lanes, uint active) {
    T total{};
    uint folded = 0;
    for (uint i = 0; i < TT_EMU_LANES; i++) {
        uint wanted = active >> i & 1 ? lanes[i]->detail & active : 0;
        if (!wanted)
            continue;
        if (folded & ~wanted)
            folded = 0;
        for (uint rest = wanted & ~folded; rest; folded |= rest & -rest, rest &= rest - 1) {
            const T &next = *(const T *)lanes[__builtin_ctz(rest)]->in;
            total = folded ? T(Op::of(total, next)) : next;
        }
        *(T *)lanes[i]->out = total;
    }
}

template <class Op, class T> TT_RAW T fold(uint mask, T value, uint among = ~0u, T if_none = T()) {
    TtEmuLane part = {fold_lanes<T, Op>, mask, among, 0, &value, &if_none};
    tt_emulated.meet(&tt_emulated, &part, TT_FRAME);
    return if_none;
}

#define TT_OPERATION(Name, expression)                                                             \
    struct Name {                                                                                  \
        template <class T> static T of(const T &a, const T &b) { return T(expression); }           \
    };
TT_OPERATION(Add, a + b)
TT_OPERATION(Subtract, a - b)
TT_OPERATION(Multiply, a * b)
TT_OPERATION(And, a & b)
TT_OPERATION(Or, a | b)
TT_OPERATION(Xor, a ^ b)
TT_OPERATION(Least, b < a || a != a ? b : a)
TT_OPERATION(Greatest, b > a || a != a ? b : a)
TT_OPERATION(First, a)
TT_OPERATION(Second, b)

template <class T> uint ballot(uint mask, T vote) {
    return fold<Or>(mask, vote ? 1u << lane() : 0u);
}

// ---- Atomics. One thread runs at a time, so they need no lock ----

template <class T> TT_RAW T load_atomic(const volatile T *at) {
    TT_ACCESS(at, sizeof(T), TT_EMU_ATOMIC | sizeof(T));
    T value;
    __builtin_memmove(&value, (const void *)at, sizeof value);
    return value;
}

template <class Op, class T> TT_RAW T update(volatile T *at, T operand) {
    constexpr uint reads = same<Op, Second> ? 0 : TT_EMU_UPDATE;
    TT_ACCESS(at, sizeof(T), TT_EMU_ATOMIC | TT_EMU_WRITE | reads | sizeof(T));
    T old;
    __builtin_memmove(&old, (const void *)at, sizeof old);
    T value = Op::of(old, operand);
    __builtin_memmove((void *)at, &value, sizeof value);
    return old;
}

template <class T> TT_RAW T compare_and_swap(volatile T *at, T expected, T desired) {
    TT_ACCESS(at, sizeof(T), TT_EMU_ATOMIC | TT_EMU_WRITE | sizeof(T));
    T old = *at;
    if (__builtin_memcmp(&old, &expected, sizeof old) == 0)
        *at = desired;
    return old;
}

// ---- The call of the kernel ----

template <class Parameter> struct Argument; // each language says how it is passed
template <int...> struct Indices {};
template <int count, int... done> struct Count : Count<count - 1, count - 1, done...> {};
template <int... done> struct Count<0, done...> { typedef Indices<done...> Type; };

template <class... P, int... i> TT_RAW void call(void (*kernel)(P...), void **at, Indices<i...>) {
    kernel(Argument<P>::from(at[i])...);
}

template <class... P> TT_RAW void call(void (*kernel)(P...), void **at) {
    call(kernel, at, typename Count<sizeof...(P)>::Type());
}

} // namespace tt_emu
