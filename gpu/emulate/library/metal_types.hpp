// Metal's scalars, vectors and matrices, and how a kernel gets its arguments.
typedef tt_emu::Half half;
typedef tt_emu::Brain bfloat;

namespace metal {
using namespace tt_emu::traits;
template <class T, int N, bool packed = false> struct vec;
} // namespace metal

namespace tt_emu {

template <class T> constexpr int lanes_in = rank<T> ? 1 : 0;
template <class T, int N, bool p> constexpr int lanes_in<metal::vec<T, N, p>> = N;

template <class T> constexpr const T &lane_of(const T &x, int) { return x; }
template <class T, int N, bool p> constexpr const T &lane_of(const metal::vec<T, N, p> &v, int i) {
    return v[i];
}

// Lane `i` of its arguments, laid end to end.
template <class T, class A, class... Rest> constexpr T nth(int i, const A &a, const Rest &...rest) {
    if constexpr (sizeof...(Rest) > 0)
        if (i >= lanes_in<A>)
            return nth<T>(i - lanes_in<A>, rest...);
    return T(operand_for<T>(lane_of(a, i)));
}

template <class T, int N> struct Lanes;
#define TT_LANE(first, second) union { T first, second; };
template <class T> struct Lanes<T, 2> {
    TT_LANE(x, r) TT_LANE(y, g)
    Lanes() = default;
    template <class... A> constexpr Lanes(int step, const A &...a)
        : x(nth<T>(0, a...)), y(nth<T>(step, a...)) {}
    constexpr const T &at(int i) const { return i ? y : x; }
};
template <class T> struct Lanes<T, 3> {
    TT_LANE(x, r) TT_LANE(y, g) TT_LANE(z, b)
    Lanes() = default;
    template <class... A> constexpr Lanes(int step, const A &...a)
        : x(nth<T>(0, a...)), y(nth<T>(step, a...)), z(nth<T>(2 * step, a...)) {}
    constexpr const T &at(int i) const { return i == 0 ? x : i == 1 ? y : z; }
};
template <class T> struct Lanes<T, 4> {
    TT_LANE(x, r) TT_LANE(y, g) TT_LANE(z, b) TT_LANE(w, a)
    Lanes() = default;
    template <class... A> constexpr Lanes(int step, const A &...a)
        : x(nth<T>(0, a...)), y(nth<T>(step, a...)), z(nth<T>(2 * step, a...)),
          w(nth<T>(3 * step, a...)) {}
    constexpr const T &at(int i) const { return i == 0 ? x : i == 1 ? y : i == 2 ? z : w; }
};

// `v.zx` on the left of an assignment.
template <class T, int... from> struct Swizzle {
    typedef metal::vec<T, sizeof...(from)> Value;
    T *lanes;
    Value operator=(Value value) {
        int i = 0;
        ((lanes[from] = value[i++]), ...);
        return value;
    }
#define TT_UPDATE(op) Value operator op##=(Value b) { return *this = Value(lanes[from]...) op b; }
    TT_UPDATE(+) TT_UPDATE(-) TT_UPDATE(*) TT_UPDATE(/) TT_UPDATE(%) TT_UPDATE(&) TT_UPDATE(|)
    TT_UPDATE(^) TT_UPDATE(<<) TT_UPDATE(>>)
#undef TT_UPDATE
};

} // namespace tt_emu

namespace metal {

template <class T, int N, bool packed>
struct alignas(sizeof(T) * (packed ? 1 : N == 3 ? 4 : N)) vec : tt_emu::Lanes<T, N> {
    typedef tt_emu::Lanes<T, N> Lanes;
    typedef vec<T, N> Value;
    typedef vec<bool, N> Mask;

    vec() = default;
    vec(const vec &) = default;
    template <class S, tt_emu::If<tt_emu::rank<S> != 0> = 0> constexpr vec(S x) : Lanes(0, x) {}
    constexpr vec(const vec<T, N, !packed> &v) : Lanes(1, v) {}
    template <class U, bool p, tt_emu::If<!tt_emu::same<U, T>> = 0>
    constexpr explicit vec(const vec<U, N, p> &v) : Lanes(1, v) {}
    template <class A, class B, class... C,
              tt_emu::If<(tt_emu::lanes_in<A> + ... + tt_emu::lanes_in<C>) + tt_emu::lanes_in<B> == N> = 0>
    constexpr vec(const A &a, const B &b, const C &...c) : Lanes(1, a, b, c...) {}
    // Braces may leave lanes out, which are then zero.
    template <class... A, tt_emu::If<(sizeof...(A) > 1 && sizeof...(A) < N && (tt_emu::rank<A> && ...))> = 0, class = void>
    constexpr vec(const A &...a) : Lanes(1, a..., 0, 0) {}

    vec &operator=(const vec &v) { return tt_emu::assign(this, &v), *this; }
    T &operator[](int i) { return (&this->x)[i]; }
    constexpr const T &operator[](int i) const { return this->at(i); }

    // What the source's swizzles are rewritten to.
    template <int... from> constexpr const vec<T, sizeof...(from)> tt_read(tt_emu::Indices<from...>) const {
        static_assert(((from < N) && ...), "the swizzle names a lane that the vector lacks");
        return {this->at(from)...};
    }
    template <int... from> tt_emu::Swizzle<T, from...> tt_write(tt_emu::Indices<from...>) {
        static_assert(((from < N) && ...), "the swizzle names a lane that the vector lacks");
        return {&this->x};
    }

#define TT_EACH(Result, Lane, expression)                                                          \
    Result result;                                                                                 \
    for (int i = 0; i < N; i++)                                                                    \
        result[i] = Lane(expression);                                                              \
    return result;
#define TT_ARITHMETIC(op)                                                                          \
    friend Value operator op(const vec &a, const vec &b) { TT_EACH(Value, T, a[i] op b[i]) }       \
    vec &operator op##=(const vec &b) { return *this = *this op b; }
#define TT_COMPARISON(op)                                                                          \
    friend Mask operator op(const vec &a, const vec &b) { TT_EACH(Mask, bool, a[i] op b[i]) }
    TT_ARITHMETIC(+) TT_ARITHMETIC(-) TT_ARITHMETIC(*) TT_ARITHMETIC(/) TT_ARITHMETIC(%)
    TT_ARITHMETIC(&) TT_ARITHMETIC(|) TT_ARITHMETIC(^) TT_ARITHMETIC(<<) TT_ARITHMETIC(>>)
    TT_COMPARISON(==) TT_COMPARISON(!=) TT_COMPARISON(<) TT_COMPARISON(<=) TT_COMPARISON(>)
    TT_COMPARISON(>=) TT_COMPARISON(&&) TT_COMPARISON(||)
    Value operator+() const { return *this; }
    Value operator-() const { TT_EACH(Value, T, -(*this)[i]) }
    Value operator~() const { TT_EACH(Value, T, ~(*this)[i]) }
    Mask operator!() const { TT_EACH(Mask, bool, !(*this)[i]) }
    vec &operator++() { return *this += 1; }
    vec &operator--() { return *this -= 1; }
};
template <class T, int N> using packed_vec = vec<T, N, true>;
template <class T> using uniform = T;
template <class T> constexpr T make_uniform(const T &x) { return x; }

// A packed vector and a plain one convert to each other, so each operator would match twice.
#define TT_MIXED(op)                                                                               \
    template <class T, int N, bool p> auto operator op(const vec<T, N, p> &a, const vec<T, N, !p> &b) { \
        return vec<T, N>(a) op vec<T, N>(b);                                                       \
    }
TT_MIXED(+) TT_MIXED(-) TT_MIXED(*) TT_MIXED(/)

template <class T, int C, int R = C> struct matrix {
    typedef vec<T, R> Column;
    Column columns[C];

    matrix() = default;
    template <class S, tt_emu::If<tt_emu::rank<S> != 0> = 0> matrix(S diagonal) : columns{} {
        for (int i = 0; i < C && i < R; i++)
            columns[i][i] = T(diagonal);
    }
    template <class... A, tt_emu::If<(0 + ... + tt_emu::lanes_in<A>) == C * R> = 0>
    matrix(const A &...a) {
        for (int i = 0; i < C * R; i++)
            columns[i / R][i % R] = tt_emu::nth<T>(i, a...);
    }
    template <class U> explicit matrix(const matrix<U, C, R> &m) {
        for (int i = 0; i < C; i++)
            columns[i] = Column(m[i]);
    }
    Column &operator[](int i) { return columns[i]; }
    const Column &operator[](int i) const { return columns[i]; }

#define TT_COLUMNS(op, Operand, of_column)                                                         \
    matrix &operator op##=(const Operand &b) {                                                     \
        for (int i = 0; i < C; i++)                                                                \
            columns[i] op##= of_column;                                                            \
        return *this;                                                                              \
    }                                                                                              \
    friend matrix operator op(matrix a, const Operand &b) { return a op##= b; }
    TT_COLUMNS(+, matrix, b[i]) TT_COLUMNS(-, matrix, b[i]) TT_COLUMNS(*, T, b) TT_COLUMNS(/, T, b)
    friend matrix operator*(T a, matrix b) { return b *= a; }
};

template <class T, int C, int R> vec<T, R> operator*(const matrix<T, C, R> &m, const vec<T, C> &v) {
    vec<T, R> result = m[0] * v[0];
    for (int i = 1; i < C; i++)
        result += m[i] * v[i];
    return result;
}

template <class T, int C, int R> matrix<T, R, C> transpose(const matrix<T, C, R> &m) {
    matrix<T, R, C> result;
    for (int i = 0; i < C * R; i++)
        result[i % R][i / R] = m[i / R][i % R];
    return result;
}

template <class T, int C, int R> vec<T, C> operator*(const vec<T, R> &v, const matrix<T, C, R> &m) {
    return transpose(m) * v;
}

template <class T, int C, int K, int R>
matrix<T, C, R> operator*(const matrix<T, K, R> &a, const matrix<T, C, K> &b) {
    matrix<T, C, R> result;
    for (int i = 0; i < C; i++)
        result[i] = a * b[i];
    return result;
}

#define TT_MATRICES(T, C)                                                                          \
    typedef matrix<T, C, 2> T##C##x2; typedef matrix<T, C, 3> T##C##x3; typedef matrix<T, C, 4> T##C##x4;
TT_MATRICES(float, 2) TT_MATRICES(float, 3) TT_MATRICES(float, 4)
TT_MATRICES(half, 2) TT_MATRICES(half, 3) TT_MATRICES(half, 4)

} // namespace metal

using metal::vec;
#define TT_NAME(name, ...) typedef __VA_ARGS__ name; namespace metal { using ::name; }
#define TT_VECTOR(T, N) TT_NAME(T##N, vec<T, N>) TT_NAME(packed_##T##N, vec<T, N, true>)
#define TT_VECTORS(T) TT_VECTOR(T, 2) TT_VECTOR(T, 3) TT_VECTOR(T, 4)
TT_VECTORS(bool) TT_VECTORS(char) TT_VECTORS(uchar) TT_VECTORS(short) TT_VECTORS(ushort)
TT_VECTORS(int) TT_VECTORS(uint) TT_VECTORS(long) TT_VECTORS(ulong) TT_VECTORS(half)
TT_VECTORS(bfloat) TT_VECTORS(float)
template <class To, class From> To as_type(const From &from) { return tt_emu::cast_bits<To>(from); }
namespace metal { using ::as_type, ::half, ::bfloat, ::uchar, ::ushort, ::uint, ::ulong, ::size_t; }

namespace tt_emu {

// A buffer comes as its address, and a built-in input as three uints.
template <class T> struct Argument<T *> { static T *from(void *at) { return (T *)at; } };
template <class T> struct Argument<T &> { static T &from(void *at) { return *(T *)at; } };
template <class T> struct Argument { static T from(void *at) { return T(*(uint *)at); } };
template <class T, int N> struct Argument<vec<T, N>> {
    static vec<T, N> from(void *at) { TT_EACH(Given<decltype(from(at))>, T, ((uint *)at)[i]) }
};

} // namespace tt_emu
