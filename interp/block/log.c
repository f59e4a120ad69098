#include "interp/block/log.h"

enum { MOST_LOGGED_BYTES = 4 << 20 };

// Each is followed by its record.
typedef struct {
    TtAllocation *allocation;
    TtLogAction action;
    size_t bytes; // of both
} LogEntry;

void *tt_log_add(TtBlock *block, TtAllocation *allocation, TtLogAction action, size_t bytes) {
    TtWriteLog *log = block->log;
    bytes += sizeof(LogEntry) + -bytes % sizeof(uint64_t);
    size_t end = log->length + bytes;
    if (end > MOST_LOGGED_BYTES ||
        (end > log->capacity && !TT_RESERVE(log->data, log->capacity, end))) {
        block->status = TT_BLOCK_ABANDONED;
        return NULL;
    }
    LogEntry *entry = (LogEntry *)(log->data + log->length);
    *entry = (LogEntry){allocation, action, bytes};
    log->length = end;
    block->changes++;
    return entry + 1;
}

void tt_log_apply(const TtInterpreter *run, TtWriteLog *log) {
    for (size_t at = 0; at < log->length;) {
        const LogEntry *entry = (const LogEntry *)(log->data + at);
        entry->action(run, entry + 1);
        entry->allocation->written = true;
        at += entry->bytes;
    }
    log->length = 0;
}
