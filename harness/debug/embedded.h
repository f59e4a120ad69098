// Files that the build turns into strings.
#ifndef TT_DEBUG_EMBEDDED_H
#define TT_DEBUG_EMBEDDED_H

// harness/debug/driver
extern const char tt_embedded_hooks_h[], tt_embedded_hooks_cpp[], tt_embedded_types_hpp[];
// harness/debug/scripts
extern const char tt_embedded_tiletest_values_py[];
extern const char tt_embedded_tiletest_gdb_py[], tt_embedded_tiletest_lldb_py[];

#endif
