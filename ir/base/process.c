#include "ir/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ir/base/clock.h"
#include "ir/base/memory.h"

#ifdef __APPLE__
#include <crt_externs.h>
#include <mach-o/dyld.h>
#define environ (*_NSGetEnviron())
#endif

enum { POLL_MILLISECONDS = 20, FIRST_NAP_MICROSECONDS = 50 };
// A process that is stuck in a driver may never die.
#define SECONDS_TO_DIE 5.0

typedef struct {
    const TtCommand *command;
    TtProcessResult *result;
    pid_t id;
    struct pollfd pipes[3]; // from its stdout and stderr, and its socket; -1 when closed
    bool serves, has_answered;
} Child;

enum { SOCKET = 2 };

static Child child_of(const TtCommand *command, TtProcessResult *result, TtProcess process) {
    return (Child){
        .command = command,
        .result = result,
        .id = process.id,
        .pipes = {{process.out, POLLIN, 0}, {process.err, POLLIN, 0}, {process.socket, POLLIN, 0}}};
}

static TtProcess process_of(const Child *child) {
    return (TtProcess){child->id, child->pipes[0].fd, child->pipes[1].fd, child->pipes[SOCKET].fd};
}

static bool leads_group(const TtCommand *command) {
    return !command->interactive && !command->same_group;
}

static bool is_changed(const char *variable, const char *const *changes) {
    size_t length = strcspn(variable, "=");
    for (; changes && *changes; changes++)
        if (strcspn(*changes, "=") == length && memcmp(*changes, variable, length) == 0)
            return true;
    return false;
}

static size_t count_strings(const char *const *strings) {
    size_t count = 0;
    while (strings && strings[count])
        count++;
    return count;
}

// The array is new, and the strings are shared.
static const char **changed_environment(const char *const *changes) {
    const char *const *own = (const char *const *)environ;
    const char **all = calloc(count_strings(own) + count_strings(changes) + 1, sizeof *all);
    size_t count = 0;
    for (; all && own && *own; own++)
        if (!is_changed(*own, changes))
            all[count++] = *own;
    for (; all && changes && *changes; changes++)
        if (strchr(*changes, '='))
            all[count++] = *changes;
    return all;
}

static void close_end(int *end) {
    if (*end >= 0)
        close(*end);
    *end = -1;
}

static void close_ends(Child *child) {
    for (size_t i = 0; i < TT_COUNT(child->pipes); i++)
        close_end(&child->pipes[i].fd);
}

// Returns an errno. Neither end is inherited, and neither stands in for a closed standard stream.
static int open_pipe(bool is_socket, int *ours, int *theirs) {
    int ends[2];
#ifdef __APPLE__
    if (is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends))
        return errno;
#else
    if (is_socket ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                  : pipe2(ends, O_CLOEXEC))
        return errno;
#endif
    *ours = fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    *theirs = fcntl(ends[1], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(ends[0]);
    close(ends[1]);
    return *ours < 0 || *theirs < 0 ? EMFILE : 0;
}

static int redirect_input(Child *child, posix_spawn_file_actions_t *actions, int *theirs) {
    const char *input = child->command->input;
    if (!child->serves)
        return posix_spawn_file_actions_addopen(actions, STDIN_FILENO, input ? input : "/dev/null",
                                                O_RDONLY, 0);
    int status = open_pipe(true, &child->pipes[SOCKET].fd, theirs);
    return status ? status : posix_spawn_file_actions_adddup2(actions, *theirs, STDIN_FILENO);
}

static int redirect(Child *child, posix_spawn_file_actions_t *actions, int theirs[3]) {
    bool merge = child->command->merge_output;
    int status = open_pipe(false, &child->pipes[0].fd, &theirs[0]);
    if (!status && !merge)
        status = open_pipe(false, &child->pipes[1].fd, &theirs[1]);
    if (!status)
        status = redirect_input(child, actions, &theirs[SOCKET]);
    if (!status)
        status = posix_spawn_file_actions_adddup2(actions, theirs[0], STDOUT_FILENO);
    if (!status)
        status = posix_spawn_file_actions_adddup2(actions, theirs[merge ? 0 : 1], STDERR_FILENO);
    return status;
}

// The child starts with default signals, whatever the program around this library has set.
static int set_attributes(const TtCommand *command, posix_spawnattr_t *attributes) {
    int flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
    if (leads_group(command))
        flags |= POSIX_SPAWN_SETPGROUP;
#ifdef __APPLE__
    if (!command->interactive)
        flags |=
            POSIX_SPAWN_CLOEXEC_DEFAULT; // there is no pipe2() to keep other threads' pipes out
#endif
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    sigdelset(&all, SIGKILL);
    sigdelset(&all, SIGSTOP);
    int status = posix_spawnattr_setsigmask(attributes, &none);
    if (!status)
        status = posix_spawnattr_setsigdefault(attributes, &all);
    return status ? status : posix_spawnattr_setflags(attributes, (short)flags);
}

static int spawn(Child *child, const posix_spawn_file_actions_t *actions) {
    const TtCommand *command = child->command;
    posix_spawnattr_t attributes;
    int status = posix_spawnattr_init(&attributes);
    if (status)
        return status;
    const char **environment = changed_environment(command->environment);
    status = environment ? set_attributes(command, &attributes) : ENOMEM;
    if (!status)
        status = posix_spawnp(&child->id, command->arguments[0], actions, &attributes,
                              (char *const *)command->arguments, (char *const *)environment);
    free((void *)environment);
    posix_spawnattr_destroy(&attributes);
    return status;
}

static int redirect_and_spawn(Child *child) {
    posix_spawn_file_actions_t actions;
    int theirs[3] = {-1, -1, -1};
    int status = posix_spawn_file_actions_init(&actions);
    if (status)
        return status;
    if (!child->command->interactive)
        status = redirect(child, &actions, theirs);
    if (!status)
        status = spawn(child, &actions);
    for (size_t i = 0; i < TT_COUNT(theirs); i++)
        close_end(&theirs[i]);
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

static bool start(Child *child, TtError *error) {
    int status = redirect_and_spawn(child);
    if (!status)
        return true;
    close_ends(child);
    return tt_fail(error, TT_FAILED, "cannot start %s: %s", child->command->arguments[0],
                   strerror(status));
}

static void read_some(int *reader, TtText *text, bool *truncated) {
    char bytes[16384];
    ssize_t count = read(*reader, bytes, sizeof bytes);
    if (count == 0 || (count < 0 && errno != EINTR))
        close_end(reader);
    if (count <= 0)
        return;
    size_t room = TT_MAX_PROCESS_OUTPUT - text->length;
    *truncated |= (size_t)count > room;
    tt_text_append(text, bytes, (size_t)count > room ? room : (size_t)count);
}

static void read_answer(Child *child) {
    ssize_t count = read(child->pipes[SOCKET].fd, &(char){0}, 1);
    child->has_answered |= count > 0;
    if (count == 0 || (count < 0 && errno != EINTR))
        close_end(&child->pipes[SOCKET].fd);
}

// Returns whether a pipe had news.
static bool read_output(Child *child, int milliseconds) {
    if (poll(child->pipes, TT_COUNT(child->pipes), milliseconds) <= 0)
        return false;
    TtText *texts[] = {&child->result->out, &child->result->err};
    for (int i = 0; i < 2; i++)
        if (child->pipes[i].fd >= 0 && child->pipes[i].revents)
            read_some(&child->pipes[i].fd, texts[i], &child->result->truncated);
    if (child->pipes[SOCKET].fd >= 0 && child->pipes[SOCKET].revents)
        read_answer(child);
    return true;
}

// What is still running, or has escaped the group, could write for ever.
static void drain_output(Child *child) {
    double deadline = tt_clock() + SECONDS_TO_DIE;
    while (read_output(child, 0) && tt_clock() < deadline)
        continue;
}

// An ended child is left unreaped, so that its id still names its group and no other.
static bool has_ended(const Child *child) {
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)child->id, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
        return errno != EINTR;
    return info.si_pid != 0;
}

static bool is_interrupted(const Child *child) {
    return child->command->interrupted && atomic_load(child->command->interrupted);
}

// An answer counts as an end. Returns false if the time ran out first, or if `heed_interrupt` and
// there was one.
static bool await_end(Child *child, double seconds, bool heed_interrupt) {
    double deadline = tt_clock() + seconds;
    long nap = FIRST_NAP_MICROSECONDS;
    while (!child->has_answered && !has_ended(child)) {
        if ((heed_interrupt && is_interrupted(child)) || (seconds > 0 && tt_clock() > deadline))
            return false;
        if (child->pipes[0].fd >= 0 || child->pipes[1].fd >= 0) {
            read_output(child, POLL_MILLISECONDS);
            continue;
        }
        nanosleep(&(struct timespec){.tv_nsec = nap * 1000}, NULL);
        if (nap < POLL_MILLISECONDS * 1000L)
            nap += nap / 2;
    }
    return true;
}

// Returns whether the child's status is known.
static bool reap(Child *child, bool ended) {
    close_end(&child->pipes[SOCKET].fd);
    child->has_answered = false;
    if (leads_group(child->command))
        kill(-child->id, SIGKILL);
    if (!ended) {
        kill(child->id, SIGKILL);
        await_end(child, SECONDS_TO_DIE, false);
    }
    drain_output(child);
    int status = 0;
    if (waitpid(child->id, &status, WNOHANG) != child->id)
        return false;
    child->result->end = WIFSIGNALED(status) ? TT_PROCESS_SIGNALLED : TT_PROCESS_EXITED;
    child->result->code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}

// Leaves the child running only if it has answered.
static bool supervise(Child *child, TtError *error) {
    bool ended = await_end(child, child->command->timeout, true), known = true;
    if (child->has_answered) {
        drain_output(child);
        child->result->end = TT_PROCESS_ANSWERED;
    } else {
        known = reap(child, ended);
        close_ends(child);
        child->id = 0;
    }
    if (is_interrupted(child))
        return tt_fail(error, TT_INTERRUPTED, "interrupted");
    if (child->result->out.failed || child->result->err.failed)
        return tt_fail_memory(error);
    if (!ended)
        child->result->end = TT_PROCESS_TIMED_OUT;
    return known || !ended ||
           tt_fail(error, TT_FAILED, "cannot learn how %s ended, because SIGCHLD is ignored",
                   child->command->arguments[0]);
}

bool tt_process_run(const TtCommand *command, TtProcessResult *result, TtError *error) {
    *result = (TtProcessResult){0};
    Child child = child_of(command, result, (TtProcess){0, -1, -1, -1});
    return start(&child, error) && supervise(&child, error);
}

bool tt_process_start(const TtCommand *command, TtProcess *process, TtError *error) {
    Child child = child_of(command, NULL, (TtProcess){0, -1, -1, -1});
    child.serves = true;
    bool ok = start(&child, error);
    *process = ok ? process_of(&child) : (TtProcess){0};
    return ok;
}

// The program around this library may have reaped an idle child long ago, and its id be another's.
static bool is_reaped(const Child *child) {
    siginfo_t info;
    return waitid(P_PID, (id_t)child->id, &info, WEXITED | WNOHANG | WNOWAIT) != 0 &&
           errno == ECHILD;
}

// A child that cannot be reached has ended, or soon times out.
static bool send_request(Child *child, const char *request, TtError *error) {
    if (is_reaped(child)) {
        close_ends(child);
        child->id = 0;
        return tt_fail(error, TT_FAILED, "the child process is gone");
    }
    for (size_t left = strlen(request) + 1; left > 0;) {
        ssize_t count = send(child->pipes[SOCKET].fd, request, left, MSG_NOSIGNAL);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            break;
        request += count;
        left -= (size_t)count;
    }
    return true;
}

bool tt_process_ask(TtProcess *process, const TtCommand *command, const char *request,
                    TtProcessResult *result, TtError *error) {
    *result = (TtProcessResult){0};
    Child child = child_of(command, result, *process);
    bool ok = send_request(&child, request, error) && supervise(&child, error);
    *process = process_of(&child);
    return ok;
}

void tt_process_stop(TtProcess *process, const char *request, double seconds) {
    TtProcessResult result = {0};
    Child child = child_of(&(TtCommand){0}, &result, *process);
    TtError ignored;
    if (send_request(&child, request, &ignored))
        reap(&child, await_end(&child, seconds, false) && !child.has_answered);
    close_ends(&child);
    tt_process_result_free(&result);
    *process = (TtProcess){0};
}

void tt_process_result_free(TtProcessResult *result) {
    tt_text_free(&result->out);
    tt_text_free(&result->err);
}

void tt_process_describe_end(TtText *out, const TtProcessResult *result) {
    static const struct {
        int number;
        const char *name;
    } signals[] = {{SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},  {SIGABRT, "SIGABRT"},
                   {SIGILL, "SIGILL"},   {SIGFPE, "SIGFPE"},  {SIGKILL, "SIGKILL"},
                   {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}};
    if (result->end == TT_PROCESS_TIMED_OUT) {
        tt_text_puts(out, "timed out");
    } else if (result->end == TT_PROCESS_EXITED) {
        tt_text_printf(out, "exited with status %d", result->code);
    } else {
        tt_text_printf(out, "was ended by signal %d", result->code);
        for (size_t i = 0; i < TT_COUNT(signals); i++)
            if (signals[i].number == result->code)
                tt_text_printf(out, " (%s)", signals[i].name);
    }
}

static bool try_program(TtText *path, const char *folder, size_t length, const char *name) {
    tt_text_clear(path);
    if (length) {
        tt_text_append(path, folder, length);
        tt_text_putc(path, '/');
    }
    tt_text_puts(path, name);
    struct stat file;
    if (!path->failed && stat(tt_text_string(path), &file) == 0 && S_ISREG(file.st_mode) &&
        access(tt_text_string(path), X_OK) == 0)
        return true;
    tt_text_clear(path);
    return false;
}

bool tt_program_find(const char *name, TtText *path) {
    if (strchr(name, '/'))
        return try_program(path, "", 0, name);
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : "/usr/bin:/bin"; *at;) {
        size_t length = strcspn(at, ":");
        if (length && try_program(path, at, length, name))
            return true;
        at += length + (at[length] == ':');
    }
    return false;
}

static bool set_real_path(TtText *path, const char *name) {
    char real[PATH_MAX];
    if (!realpath(name, real))
        return false;
    tt_text_clear(path);
    tt_text_puts(path, real);
    return !path->failed;
}

bool tt_program_self(TtText *path) {
#ifdef __APPLE__
    char name[PATH_MAX];
    uint32_t size = sizeof name;
    return _NSGetExecutablePath(name, &size) == 0 && set_real_path(path, name);
#else
    return set_real_path(path, "/proc/self/exe");
#endif
}

bool tt_scratch_create(TtText *path, TtError *error) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    bool found = set_real_path(path, parent);
    if (found)
        tt_text_puts(path, "/tiletest-XXXXXX");
    if (found && !path->failed && mkdtemp(path->data))
        return true;
    tt_fail(error, TT_FAILED, "cannot create a temporary folder in %s: %s", parent,
            strerror(errno));
    tt_text_free(path);
    return tt_error_hint(error, "set TMPDIR to a folder that you can write to");
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place) {
    (void)file, (void)kind, (void)place;
    (void)remove(path);
    return 0;
}

void tt_scratch_remove(TtText *path) {
    if (path->length)
        nftw(path->data, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    tt_text_free(path);
}

const char *tt_setting(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}
