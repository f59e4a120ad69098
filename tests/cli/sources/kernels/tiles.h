#pragma once

#define UNROLL _Pragma("clang loop unroll(full)")

namespace tiles {

template <typename T, short TILE, short THREADS = 128> struct Loader {
    static constant constexpr const short count = TILE * TILE;
    const device T *from;
    const int2 shape;
    const short first;

    Loader(const device T *from, int2 shape, ushort t) : from(from), shape(shape), first(t) {
    }

    void load(threadgroup T *to, int2 corner) const thread {
        for (short i = first; i < count; i += THREADS) {
            int2 at = corner;
            at.yx += int2(i % TILE, i / TILE);
            to[i] =
                at.x < shape.x && at.y < shape.y ? from[at.x * shape.y + at.y] : static_cast<T>(0);
        }
    }
};

} // namespace tiles
