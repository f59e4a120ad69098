// In a virtual machine Linux often queues a new thread behind its parent, and leaves it there for
// milliseconds, which OpenMP spends waiting for it. These start on other cores instead. They are
// not pinned there, since other programs run too.
#include "interp/run/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>

typedef struct {
    void (*work)(void *context);
    void *context;
#ifdef __linux__
    bool is_steered;
    cpu_set_t allowed;
#endif
} ThreadStart;

static void start_elsewhere(ThreadStart *start, pthread_attr_t *attributes) {
    (void)start, (void)attributes;
#ifdef __linux__
    int core = sched_getcpu();
    if (core < 0 || core >= CPU_SETSIZE ||
        sched_getaffinity(0, sizeof start->allowed, &start->allowed) != 0)
        return;
    cpu_set_t others = start->allowed;
    CPU_CLR(core, &others);
    start->is_steered = CPU_COUNT(&others) > 0 &&
                        pthread_attr_setaffinity_np(attributes, sizeof others, &others) == 0;
#endif
}

static void *run_thread(void *context) {
    const ThreadStart *start = context;
#ifdef __linux__
    if (start->is_steered)
        sched_setaffinity(0, sizeof start->allowed, &start->allowed);
#endif
    start->work(start->context);
    return NULL;
}

void tt_run_on_threads(int count, void (*work)(void *context), void *context) {
    ThreadStart start = {.work = work, .context = context};
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    pthread_attr_t attributes;
    int started = 0;
    if (threads && pthread_attr_init(&attributes) == 0) {
        start_elsewhere(&start, &attributes);
        while (started < count - 1 &&
               pthread_create(&threads[started], &attributes, run_thread, &start) == 0)
            started++;
        pthread_attr_destroy(&attributes);
    }
    work(context);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    free(threads);
}
