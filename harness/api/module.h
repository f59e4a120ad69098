// The inside of a TiletestModule.
#ifndef TT_HARNESS_API_MODULE_H
#define TT_HARNESS_API_MODULE_H

#include "harness/tiletest.h"
#include "ir/core/module.h"

struct TiletestModule {
    TtModule *ir; // verified
};

#endif
