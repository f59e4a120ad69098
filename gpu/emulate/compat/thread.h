// What an emulated kernel and the fiber runtime know of each other.
#ifndef TT_GPU_THREAD_H
#define TT_GPU_THREAD_H

#define TT_EMULATED_GROUP_MEMORY 49152

typedef struct TtThread {
    unsigned thread, group;
    unsigned char *image;
    unsigned long first;
    // Returns once every thread of the group waits at a barrier, which must be on the same line.
    void (*barrier)(struct TtThread *self, int line);
    // Lets other groups run, from this group's next barrier on.
    void (*pause)(struct TtThread *self);
    void *(*group_memory)(struct TtThread *self, unsigned long bytes);
} TtThread;

#endif
