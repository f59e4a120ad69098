#include "interp/block/log.h"

// Each is followed by its record.
typedef struct {
    TtAllocation *allocation;
    TtLogAction action;
    size_t bytes; // of both
} LogEntry;

void *tt_log_add(TtBlock *block, TtAllocation *allocation, TtLogAction action, size_t bytes) {
    TtWriteLog *log = block->log;
    bytes += sizeof(LogEntry) + -bytes % sizeof(uint64_t);
    bool fits =
        log->length == 0 || log->length + bytes <= log->limit || log->make_room(log->context);
    size_t end = log->length + bytes;
    if (!fits || (end > log->capacity && !TT_RESERVE(log->data, log->capacity, end))) {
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
