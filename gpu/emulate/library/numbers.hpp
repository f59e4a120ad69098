// Scalars: the 16-bit floats, conversions as GPUs do them, limits and type traits.
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VALF INFINITY
#define FLT_MAX __FLT_MAX__
#define FLT_MIN __FLT_MIN__
#define FLT_EPSILON __FLT_EPSILON__
#define CHAR_BIT 8
#define CHAR_MAX 127
#define CHAR_MIN (-128)
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX (~0u)
#define LONG_MAX __LONG_MAX__
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX (~0ul)
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX LONG_MAX
#define INT64_MIN LONG_MIN
#define UINT64_MAX ULONG_MAX
#define NULL nullptr

namespace tt_emu {

template <int fraction_bits> struct Narrow;

// In mixed arithmetic the higher rank wins. What is no number has none.
constexpr int NO_NUMBER = 0, INTEGER = 1, NARROW = 2, SINGLE = 3, DOUBLE = 4;
template <class T> constexpr int rank = __is_enum(T) ? INTEGER : NO_NUMBER;
template <class T> constexpr int rank<const T> = rank<T>;
template <class T> constexpr int rank<volatile T> = rank<T>;
template <class T> constexpr int rank<const volatile T> = rank<T>;
template <int bits> constexpr int rank<Narrow<bits>> = NARROW;
#define TT_RANK(T, value) template <> constexpr int rank<T> = value;
TT_RANK(bool, INTEGER) TT_RANK(char, INTEGER) TT_RANK(signed char, INTEGER) TT_RANK(uchar, INTEGER)
TT_RANK(short, INTEGER) TT_RANK(ushort, INTEGER) TT_RANK(int, INTEGER) TT_RANK(uint, INTEGER)
TT_RANK(long, INTEGER) TT_RANK(ulong, INTEGER) TT_RANK(long long, INTEGER)
TT_RANK(unsigned long long, INTEGER) TT_RANK(float, SINGLE) TT_RANK(double, DOUBLE)

// Only a built-in type lets `c ? half : float` compile, as it does in Metal.
#if defined TT_METAL && defined __FLT16_MAX__
typedef _Float16 Half;
TT_RANK(Half, NARROW)
#else
typedef Narrow<10> Half;
#endif
typedef Narrow<7> Brain;

template <class A, class B, int a = rank<A>, int b = rank<B>, bool = a && b> struct Mixed {};
template <class A, class B, int a, int b> struct Mixed<A, B, a, b, true> {
    typedef Either<(a > b || same<A, B>), A, Either<(b > a), B, float>> Type;
};
template <class A, class B> struct Mixed<A, B, INTEGER, INTEGER, true> {
    typedef Either<same<A, B>, A, decltype(A() + B())> Type;
};
template <class A, class B> using Common = typename Mixed<A, B>::Type;

// ---- From a float to an integer ----

template <class I> constexpr bool is_signed_type = I(-1) < I(0);
template <class I> constexpr I highest = I(~0ul >> (64 - 8 * sizeof(I) + is_signed_type<I>));
template <class I> constexpr I lowest_of = is_signed_type<I> ? I(-highest<I> - 1) : I(0);

template <class I> TT_RAW constexpr I saturate(double x) {
    return x != x ? 0 : x <= lowest_of<I> ? lowest_of<I> : x >= highest<I> ? highest<I> : I(x);
}

// As the language's own conversion does it, which C++ leaves undefined out of range.
template <class I> TT_RAW constexpr I to_integer(double x) {
#ifdef TT_METAL
    if (sizeof(I) < 8 || !is_signed_type<I>)
        return saturate<I>(x);
    double size = x < 0 ? -x : x;
    ulong low = size < 0x1p64 ? ulong(size) : size < 0x1p128 ? ulong((unsigned __int128)size) : 0;
    return I(x < 0 ? -low : low);
#else
    if (sizeof(I) < 4)
        return I(saturate<Either<is_signed_type<I>, int, uint>>(x));
    return sizeof(I) == 8 && x != x ? I(1ul << 63) : saturate<I>(x);
#endif
}

template <class T> struct Referent { typedef T Type; };
template <class T> struct Referent<T &> { typedef T Type; };
template <class T> using Bare = typename Referent<T>::Type;

// The user's casts to T go through this, which leaves all but floats to integers alone.
template <class T, class From, If<rank<From> != 0> = 0>
TT_RAW TT_INLINE constexpr auto operand_for(From x) {
    if constexpr (rank<T> == INTEGER && rank<From> > INTEGER && !same<T, bool> && !__is_enum(T))
        return to_integer<T>(Either<rank<From> == DOUBLE, double, float>(x));
    else
        return x;
}

// What is no number is not copied.
template <class T, class From, If<!rank<Bare<From>>> = 0> TT_RAW TT_INLINE constexpr From &&operand_for(From &&x) {
    return static_cast<From &&>(x);
}

// The same for `(T)x`, where the end of x is not known.
template <class T> struct Converted {
    T value;
    template <class From> TT_RAW TT_INLINE constexpr Converted(From x) : value((T)operand_for<T>(x)) {}
    TT_RAW TT_INLINE constexpr operator T() const { return value; }
};
template <class T> using Through = Either<rank<T> == INTEGER && !__is_enum(T), Converted<T>, T>;

// ---- 16-bit floats ----

// The nearest float whose last bit is set, unless it is exact. That can be rounded again.
template <class T> TT_RAW constexpr float to_odd(T x) {
    if constexpr (rank<T> == NARROW || rank<T> == SINGLE) {
        return float(x);
    } else {
        typedef Either<rank<T> == INTEGER, __int128, double> Exact;
        float near = float(x);
        uint bits = __builtin_bit_cast(uint, near);
        if (near != near || Exact(near) == Exact(x))
            return near;
        bool overshot = near < 0 ? Exact(near) < Exact(x) : Exact(near) > Exact(x);
        return __builtin_bit_cast(float, (bits - overshot) | 1);
    }
}

template <int fraction_bits> TT_RAW constexpr ushort narrow_bits(float x) {
    uint bits = __builtin_bit_cast(uint, x), sign = bits >> 16 & 0x8000, size = bits & 0x7FFFFFFF;
    uint dropped = 23 - fraction_bits;
    if (size > 0x7F800000)
        return 0x7FFF;
    if (fraction_bits == 10) {
        uint exponent = size >> 23;
        if (exponent > 142 || exponent < 102)
            return sign | (exponent > 142 ? 0x7C00 : 0);
        dropped += exponent < 113 ? 113 - exponent : 0;
        size = exponent < 113 ? (size & 0x7FFFFF) | 0x800000 : size - (112 << 23);
    }
    return sign | (size + (1u << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
}

template <int fraction_bits> TT_RAW constexpr float widen_bits(uint bits) {
    if (fraction_bits == 7)
        return __builtin_bit_cast(float, bits << 16);
    uint size = bits & 0x7FFF;
    uint wide = size < 0x400 ? __builtin_bit_cast(uint, size * 0x1p-24f)
                             : (size << 13) + ((size < 0x7C00 ? 112 : 224) << 23);
    return __builtin_bit_cast(float, wide | (bits & 0x8000) << 16);
}

template <int fraction_bits> struct Narrow {
    // The implicit conversions. In Metal none may go both ways, or `c ? x : 0` would not compile.
#ifdef TT_METAL
    template <class T> static constexpr bool takes = rank<T> == INTEGER || fraction_bits == 10;
    template <class T> static constexpr bool gives = same<T, float>;
#else
    template <class T> static constexpr bool takes = rank<T> != NARROW;
    template <class T> static constexpr bool gives = true;
#endif
    ushort bits;

    Narrow() = default;
    Narrow(const Narrow &) = default;
    template <class T, If<rank<T> && takes<T>> = 0>
    TT_RAW constexpr Narrow(T x) : bits(narrow_bits<fraction_bits>(to_odd(x))) {}
    template <class T, If<rank<T> && !takes<T>> = 0>
    TT_RAW constexpr explicit Narrow(T x) : bits(narrow_bits<fraction_bits>(to_odd(x))) {}

    template <class T, If<rank<T> && !__is_class(T) && gives<T>> = 0> constexpr operator T() const {
        return T(operand_for<T>(widen_bits<fraction_bits>(bits)));
    }
    template <class T, If<rank<T> && !__is_class(T) && !gives<T>> = 0>
    constexpr explicit operator T() const {
        return T(operand_for<T>(widen_bits<fraction_bits>(bits)));
    }

    Narrow &operator=(const Narrow &x) { return assign(this, &x), *this; }
    template <class T, If<rank<T> != 0> = 0> Narrow &operator=(T x) { return *this = Narrow(x); }
    constexpr Narrow operator+() const { return *this; }
    constexpr Narrow operator-() const {
        Narrow negated = *this;
        negated.bits ^= 0x8000;
        return negated;
    }
};

template <class A, class B, If<__is_class(A) || __is_class(B)> = 0> using WithNarrow = Common<A, B>;
// A float has over twice their digits, so rounding to it first changes no result.
template <class A, class B> using Computed = Either<rank<Common<A, B>> == DOUBLE, double, float>;
#define TT_NARROW_OPERATOR(op, Result)                                                             \
    template <class A, class B, class C = WithNarrow<A, B>, class W = Computed<A, B>>              \
    constexpr Result operator op(const A &a, const B &b) {                                         \
        return Result(W(C(a)) op W(C(b)));                                                         \
    }
#define TT_NARROW_ARITHMETIC(op)                                                                   \
    TT_NARROW_OPERATOR(op, C)                                                                      \
    template <class A, class B, class = WithNarrow<A, B>> A &operator op##=(A &a, const B &b) {    \
        return a = A(a op b);                                                                      \
    }
TT_NARROW_ARITHMETIC(+) TT_NARROW_ARITHMETIC(-) TT_NARROW_ARITHMETIC(*) TT_NARROW_ARITHMETIC(/)
TT_NARROW_OPERATOR(==, bool) TT_NARROW_OPERATOR(!=, bool) TT_NARROW_OPERATOR(<, bool)
TT_NARROW_OPERATOR(<=, bool) TT_NARROW_OPERATOR(>, bool) TT_NARROW_OPERATOR(>=, bool)

// ---- What `metal` and `std` both have ----

namespace traits {

template <class T, T v> struct integral_constant {
    static constexpr T value = v;
    constexpr operator T() const { return v; }
};
template <bool v> using bool_constant = integral_constant<bool, v>;
typedef bool_constant<true> true_type;
typedef bool_constant<false> false_type;

#define TT_PREDICATE(name, ...)                                                                    \
    template <class T> constexpr bool name##_v = __VA_ARGS__;                                      \
    template <class T> struct name : bool_constant<name##_v<T>> {};
TT_PREDICATE(is_integral, rank<T> == INTEGER && !__is_enum(T))
TT_PREDICATE(is_floating_point, rank<T> > INTEGER)
TT_PREDICATE(is_arithmetic, rank<T> && !__is_enum(T))
TT_PREDICATE(is_signed, is_signed_type<Either<is_arithmetic_v<T>, T, uint>>)
TT_PREDICATE(is_unsigned, is_arithmetic_v<T> && !is_signed_v<T>)
template <class A, class B> constexpr bool is_same_v = same<A, B>;
template <class A, class B> struct is_same : bool_constant<same<A, B>> {};

template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { typedef T type; };
template <bool c, class T = void> using enable_if_t = typename enable_if<c, T>::type;
template <bool c, class A, class B> struct conditional { typedef Either<c, A, B> type; };
template <bool c, class A, class B> using conditional_t = Either<c, A, B>;
template <class...> using void_t = void;
#define TT_REMOVE(name, Pattern)                                                                   \
    template <class T> struct name { typedef T type; };                                            \
    template <class T> struct name<Pattern> { typedef T type; };                                   \
    template <class T> using name##_t = typename name<T>::type;
TT_REMOVE(remove_const, const T) TT_REMOVE(remove_volatile, volatile T)
TT_REMOVE(remove_reference, T &) TT_REMOVE(remove_pointer, T *)
template <class T> struct remove_cv : remove_const<remove_volatile_t<T>> {};
template <class T> using remove_cv_t = typename remove_cv<T>::type;

template <class T> struct decay : remove_cv<remove_reference_t<T>> {};
template <class T> using decay_t = typename decay<T>::type;

template <class T> T &&declval();
template <class T> void tt_take(T);
template <class From, class To, class = void> constexpr bool is_convertible_v = false;
template <class From, class To>
constexpr bool is_convertible_v<From, To, decltype(tt_take<To>(declval<From>()))> = true;
template <class From, class To> struct is_convertible : bool_constant<is_convertible_v<From, To>> {};
template <class... B> struct conjunction : bool_constant<(B::value && ...)> {};
template <class... B> struct disjunction : bool_constant<(B::value || ...)> {};

template <class T> struct make_unsigned {
    typedef Either<(sizeof(T) < 4), Either<sizeof(T) == 1, uchar, ushort>, Either<sizeof(T) == 4, uint, ulong>> type;
};
template <class T> using make_unsigned_t = typename make_unsigned<T>::type;

template <class T, bool = rank<T> == INTEGER> struct TtLimits {
    static constexpr bool has_infinity = false, has_quiet_NaN = false;
    static constexpr int digits = 8 * sizeof(T) - is_signed_type<T>;
    static constexpr T min() { return lowest_of<T>; }
    static constexpr T lowest() { return lowest_of<T>; }
    static constexpr T max() { return highest<T>; }
    static constexpr T infinity() { return 0; }
};
template <class T> struct TtLimits<T, false> {
    static constexpr T of(double half, double brain, double single, double wide) {
        return T(same<T, Half> ? half : same<T, Brain> ? brain : same<T, float> ? single : wide);
    }
    static constexpr bool has_infinity = true, has_quiet_NaN = true;
    static constexpr int digits = int(of(11, 8, 24, 53));
    static constexpr T min() { return of(0x1p-14, FLT_MIN, FLT_MIN, __DBL_MIN__); }
    static constexpr T max() { return of(65504, 0x1.FEp127, FLT_MAX, __DBL_MAX__); }
    static constexpr T lowest() { return -max(); }
    static constexpr T epsilon() { return of(0x1p-10, 0x1p-7, FLT_EPSILON, __DBL_EPSILON__); }
    static constexpr T infinity() { return T(INFINITY); }
    static constexpr T quiet_NaN() { return T(NAN); }
};
template <class T> struct numeric_limits : TtLimits<T> {};

template <class T, size_t count> struct array {
    T items[count];
    constexpr T &operator[](size_t i) { return items[i]; }
    constexpr const T &operator[](size_t i) const { return items[i]; }
    constexpr size_t size() const { return count; }
    constexpr T *data() { return items; }
    constexpr const T *data() const { return items; }
};

} // namespace traits

template <class T> constexpr ulong bits_of(T x) {
    return ulong(x) & ~0ul >> (64 - 8 * sizeof x);
}

template <class T> int leading_zeros(T x) {
    return x ? __builtin_clzl(bits_of(x)) - (64 - 8 * sizeof x) : 8 * sizeof x;
}

template <class T> T reversed(T x) {
    ulong result = 0;
    for (uint i = 0; i < 8 * sizeof x; i++)
        result = result << 1 | (bits_of(x) >> i & 1);
    return T(result);
}

template <class T> T high_product(T a, T b) {
    typedef Either<is_signed_type<T>, __int128, unsigned __int128> Wide;
    return T(Wide(a) * Wide(b) >> 8 * sizeof a);
}

} // namespace tt_emu
