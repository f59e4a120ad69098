// A hash table from byte strings to pointers.
#ifndef TT_IR_MAP_H
#define TT_IR_MAP_H

#include <stddef.h>

// A zeroed map is empty and ready. It does not copy its keys, so they must outlive it.
typedef struct {
    struct TtMapSlot *slots;
    size_t capacity, count;
} TtMap;

// Returns NULL if the key is absent.
void *tt_map_get(const TtMap *map, const void *key, size_t length);
// Returns where the key's value is kept, adding the key with a NULL value if it is absent. The
// address holds until the next call. Returns NULL if memory runs out.
void **tt_map_put(TtMap *map, const void *key, size_t length);
void tt_map_free(TtMap *map); // leaves it empty and ready

#endif
