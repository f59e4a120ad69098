// Source files that the build turns into strings, with embed.sh.
#ifndef TT_GPU_EMBEDDED_H
#define TT_GPU_EMBEDDED_H

// gpu/backends
extern const char tt_embedded_triton_compile_py[];

// gpu/generate/prelude
extern const char tt_embedded_dialect_metal[], tt_embedded_dialect_cu[], tt_embedded_dialect_cl[];
extern const char tt_embedded_layout_h[];
extern const char tt_embedded_integers_inc[], tt_embedded_floats_inc[], tt_embedded_memory_inc[];

// gpu/emulate/compat
extern const char tt_embedded_thread_h[], tt_embedded_common_hpp[];
extern const char tt_embedded_metal_hpp[], tt_embedded_cuda_hpp[];

// gpu/emulate/library
extern const char tt_embedded_host_h[], tt_embedded_runtime_hpp[], tt_embedded_numbers_hpp[];
extern const char tt_embedded_metal_types_hpp[], tt_embedded_cuda_types_hpp[];
extern const char tt_embedded_metal_maths_hpp[], tt_embedded_cuda_maths_hpp[];
extern const char tt_embedded_metal_groups_hpp[], tt_embedded_cuda_groups_hpp[];

#endif
