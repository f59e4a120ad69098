// The start of every driver. The scripts know a format by the name of its type.
#define TT_HOOK_DECLARATION(result, name, parameters, arguments)                                   \
    extern "C" __attribute__((visibility("hidden"))) result tt_debug_##name parameters;
TT_DEBUG_HOOKS(TT_HOOK_DECLARATION)

#define TT_AT(name, address) (*(__typeof__(&name))(address))
#define TT_VALUE(name, id) TT_AT(name, tt_debug_value(id))

// A trap in line leaves the debugger in the kernel's own frame.
#if defined __x86_64__
#define TT_STOP __asm__ volatile("int3\n nop")
#elif defined __APPLE__
#define TT_STOP __builtin_debugtrap()
#else
extern "C" int raise(int);
#define TT_STOP raise(5)
#endif

typedef unsigned char tt_byte;
typedef bool tt_i1;
typedef signed char tt_i8;
typedef short tt_i16;
typedef int tt_i32;
typedef long long tt_i64;
typedef float tt_tf32;
typedef float tt_f32;
typedef double tt_f64;

// A format that C++ lacks. Its methods can be called from the debugger.
#define TT_SMALL_NUMBER(name, Bits, element)                                                       \
    struct name {                                                                                  \
        unsigned Bits bits;                                                                        \
        __attribute__((used)) double value() const {                                               \
            return tt_debug_decode(element, bits);                                                 \
        }                                                                                          \
        __attribute__((used)) void set(double number) {                                            \
            bits = (unsigned Bits)tt_debug_encode(element, number);                                \
        }                                                                                          \
    };

#if defined __clang__ || defined __aarch64__
typedef __fp16 tt_f16;
#elif __GNUC__ >= 12
typedef _Float16 tt_f16;
#else
TT_SMALL_NUMBER(tt_f16, short, TT_F16)
#endif

template <typename Element> struct tt_ptr {
    unsigned long long address;
};

template <typename Element, int rank> struct tt_view {
    tt_ptr<Element> base;
    struct {
        long long size, stride;
    } axes[rank];
};

static unsigned tt_block[3];
