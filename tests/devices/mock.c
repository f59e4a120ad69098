#include "tests/devices/mock.h"

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const int tiletest_mock = 1;

enum { MAX_THINGS = 4096, ALIGNMENT = 256, SLOW_MICROSECONDS = 300000 };

static struct {
    const char *kind;
    void *start; // NULL once it is released
    size_t bytes;
} things[MAX_THINGS];
static size_t thing_count;

const char *mock_text(const char *variable, const char *usual) {
    const char *value = getenv(variable);
    return value ? value : usual;
}

long mock_number(const char *variable, long usual) {
    const char *value = getenv(variable);
    return value ? strtol(value, NULL, 0) : usual;
}

void mock_log(const char *format, ...) {
    FILE *log = fopen(mock_text("MOCK_LOG", "/dev/null"), "a");
    if (!log)
        abort();
    va_list arguments;
    va_start(arguments, format);
    vfprintf(log, format, arguments);
    va_end(arguments);
    fputc('\n', log);
    fclose(log);
}

static int failure_of(const char *call, size_t length) {
    static long seen;
    const char *plan = mock_text("MOCK_FAIL", "");
    if (strcspn(plan, "#=") != length || strncmp(plan, call, length) != 0)
        return 0;
    if (plan[length] == '#' && ++seen < strtol(plan + length + 1, NULL, 10))
        return 0;
    const char *how = strchr(plan, '=') + 1;
    if (strcmp(how, "crash") == 0) {
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    while (strcmp(how, "hang") == 0) {
        mock_log("hanging %ld", (long)getpid());
        pause();
    }
    if (strcmp(how, "slow") == 0)
        usleep(SLOW_MICROSECONDS);
    return (int)strtol(how, NULL, 10);
}

int mock_call(const char *format, ...) {
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    mock_log("%s", line);
    return failure_of(line, strcspn(line, " "));
}

void mock_require(bool condition, const char *rule) {
    if (!condition)
        mock_log("violation: %s", rule);
}

void *mock_acquire(const char *kind, size_t bytes) {
    void *start = aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 1) * ALIGNMENT);
    if (!start || thing_count == MAX_THINGS)
        abort();
    things[thing_count].kind = kind;
    things[thing_count].bytes = bytes;
    things[thing_count++].start = start;
    return memset(start, 0, bytes);
}

void mock_release(const char *kind, void *thing) {
    for (size_t i = 0; thing && i < thing_count; i++) {
        if (things[i].start == thing && strcmp(things[i].kind, kind) == 0) {
            free(thing);
            things[i].start = NULL;
            while (thing_count > 0 && !things[thing_count - 1].start)
                thing_count--;
            return;
        }
    }
    mock_log("violation: released a %s that is not held", kind);
}

int mock_locate(const char *kind, const void *address, size_t *offset) {
    int index = 0;
    for (size_t i = 0; i < thing_count; i++) {
        if (strcmp(things[i].kind, kind) != 0)
            continue;
        *offset = (uintptr_t)address - (uintptr_t)things[i].start;
        if (things[i].start && *offset < things[i].bytes)
            return index;
        index++;
    }
    return -1;
}

bool mock_holds(const char *kind, const void *start, size_t bytes) {
    size_t offset;
    int first = mock_locate(kind, start, &offset);
    return first >= 0 && bytes > 0 &&
           first == mock_locate(kind, (const char *)start + bytes - 1, &offset);
}

__attribute__((destructor)) static void report_leaks(void) {
    for (size_t i = 0; i < thing_count; i++)
        if (things[i].start)
            mock_log("leak: %s", things[i].kind);
}
