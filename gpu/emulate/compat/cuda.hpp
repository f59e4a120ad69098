// As much of CUDA C as generated kernels use.
#define TT_EMU_GROUP_LIMIT TT_EMULATED_GROUP_MEMORY
#define TT_EMU_CALL tt_kernel(tt_emu_self->image, tt_emu_self->first)

#define __global__
#define __device__

struct TtEmuIndex {
    unsigned x, y, z;
};
#define threadIdx (TtEmuIndex{tt_emu_self->thread, 0, 0})
#define blockIdx (TtEmuIndex{tt_emu_self->group, 0, 0})

#define __syncthreads() tt_emu_barrier(__LINE__)
#define __threadfence() ((void)0)
#define __nanosleep(nanoseconds) tt_emu_self->pause(tt_emu_self)

#define __uint_as_float tt_emu_cast<float, unsigned>
#define __float_as_uint tt_emu_cast<unsigned, float>
#define __longlong_as_double tt_emu_cast<double, long long>
#define __double_as_longlong tt_emu_cast<long long, double>
#define atomicAdd tt_emu_add
#define atomicCAS tt_emu_cas

static inline int __clzll(long long x) {
    return x == 0 ? 64 : __builtin_clzll(x);
}

namespace tt_emu {

#define TT_EMU_DEFINE(name, parameters, arguments, f64)                                            \
    inline float name parameters(float) {                                                          \
        return __builtin_##name##f arguments;                                                      \
    }                                                                                              \
    inline double name parameters(double) {                                                        \
        return (double)__builtin_##f64 arguments;                                                  \
    }
TT_EMU_MATHS(TT_EMU_DEFINE)

inline float rsqrt(float x) {
    return 1 / __builtin_sqrtf(x);
}

inline double rsqrt(double x) {
    return (double)(1 / __builtin_sqrtl(x));
}

} // namespace tt_emu
using namespace tt_emu;
