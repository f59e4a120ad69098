#include "gpu/device/parent.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WATCH_MILLISECONDS = 100 };

// A worker lives long, and a pipe or a lock of the parent's must not stay open with it.
static void close_inherited(void) {
    DIR *list = opendir("/dev/fd");
    if (!list)
        return;
    for (const struct dirent *entry; (entry = readdir(list));) {
        int file = (int)strtol(entry->d_name, NULL, 10);
        if (file > STDERR_FILENO && file != dirfd(list) && fcntl(file, F_GETFD) == 0)
            close(file);
    }
    closedir(list);
}

// The socket hangs up at once, unless a fork of the parent still holds it. Linux's signal for a
// parent's death would not do: it comes when the thread that started us ends.
static void *watch(void *context) {
    const TtParent parent = *(TtParent *)context;
    free(context);
    while (poll(&(struct pollfd){.fd = parent.socket}, 1, WATCH_MILLISECONDS) <= 0 &&
           getppid() == parent.id)
        continue;
    kill(getpgrp() == getpid() ? 0 : getpid(), SIGKILL);
    return NULL;
}

// Returns an errno. Signals are left to the thread that does the work.
static int start_watching(const TtParent *parent) {
    TtParent *copy = malloc(sizeof *copy);
    if (!copy)
        return ENOMEM;
    *copy = *parent;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int status = pthread_create(&thread, NULL, watch, copy);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status)
        free(copy);
    return status ? status : pthread_detach(thread);
}

bool tt_parent_attach(TtParent *parent, TtError *error) {
    close_inherited();
    parent->id = getppid();
    parent->socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int status =
        parent->socket >= 0 && freopen("/dev/null", "r", stdin) ? start_watching(parent) : errno;
    return status == 0 ||
           tt_fail(error, TT_FAILED, "a worker cannot watch its parent: %s", strerror(status));
}

bool tt_parent_request(const TtParent *parent, int seconds, TtText *folder) {
    struct pollfd socket = {.fd = parent->socket, .events = POLLIN};
    tt_text_clear(folder);
    for (;;) {
        char bytes[PATH_MAX];
        ssize_t count = poll(&socket, 1, seconds ? seconds * 1000 : -1);
        if (count > 0)
            count = read(parent->socket, bytes, sizeof bytes);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return false;
        bool is_whole = bytes[count - 1] == '\0';
        tt_text_append(folder, bytes, (size_t)count - is_whole);
        if (is_whole)
            return folder->length > 0 && !folder->failed;
    }
}

bool tt_parent_answer(const TtParent *parent) {
    return write(parent->socket, "", 1) == 1;
}
