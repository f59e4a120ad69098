#include "interp/block/finding.h"

#include <stdio.h>
#include <string.h>

#include "ir/base/ambient.h"

// Later warnings are dropped, as nobody would read them.
enum { MOST_WARNINGS = 200 };

static const struct {
    const char *name;
    TtSeverity usual, strict;
    TtSearch search;
} kinds[TT_FINDING_KIND_COUNT] = {
#define FINDING(id, name, usual, strict, search)                                                   \
    {name, TT_SEVERITY_##usual, TT_SEVERITY_##strict, TT_SEARCH_##search},
#include "interp/findings.def"
#undef FINDING
};

const char *tt_finding_name(TtFindingKind kind) {
    return kinds[kind].name;
}

bool tt_finding_named(const char *name, TtFindingKind *kind) {
    for (TtFindingKind candidate = 0; candidate < TT_FINDING_KIND_COUNT; candidate++) {
        if (strcmp(name, kinds[candidate].name) == 0) {
            *kind = candidate;
            return true;
        }
    }
    return false;
}

TtSeverity tt_finding_severity(TtFindingKind kind, bool strict) {
    return strict ? kinds[kind].strict : kinds[kind].usual;
}

TtSearch tt_finding_search(TtFindingKind kind) {
    return kinds[kind].search;
}

// A fault that the launch has gone past.
typedef struct TtSeenFault {
    TtFindingKind kind;
    const TtOp *other_op;
    size_t finding; // its index, or SIZE_MAX if it is not reported
    struct TtSeenFault *next;
} TtSeenFault;

// The list of an op's faults, or NULL if memory runs out. The last list is the launch's own.
static TtSeenFault **faults_at(TtInterpreter *run, const TtOp *op) {
    size_t op_count = run->launch->entry->op_count;
    if (!run->seen_faults)
        run->seen_faults = TT_NEW(&run->arena, TtSeenFault *, op_count + 1);
    return run->seen_faults ? &run->seen_faults[op ? op->id : op_count] : NULL;
}

static bool may_record(TtBlock *block) {
    if (block->speculative)
        block->status = TT_BLOCK_ABANDONED;
    return !block->speculative && block->status != TT_BLOCK_FAILED && !block->run->result->stopped;
}

// False if the block has stopped.
static bool weigh(TtBlock *block, const TtFinding *finding, TtSeverity *severity) {
    const TtGate *gate = &block->run->options->gate;
    return !gate->weigh || gate->weigh(gate->context, block->run->launch, finding, severity) ||
           tt_block_out_of_memory(block);
}

static TtFinding *append(TtBlock *block, TtFinding finding, bool stops) {
    TtRunResult *result = block->run->result;
    if (!TT_RESERVE(result->findings, block->run->finding_capacity, result->finding_count + 1)) {
        tt_block_out_of_memory(block);
        return NULL;
    }
    finding.lane = finding.buffer = finding.parameter = -1;
    finding.position = result->finding_count;
    memcpy(finding.block, block->id, sizeof block->id);
    memcpy(finding.other_block, block->id, sizeof block->id);
    result->findings[result->finding_count++] = finding;
    if (stops) {
        block->status = TT_BLOCK_FAULTED;
        result->stopped = true;
    }
    return &result->findings[finding.position];
}

TtFinding *tt_finding_add(TtBlock *block, TtFindingKind kind, const TtOp *op, const TtOp *other_op,
                          uint64_t count) {
    TtInterpreter *run = block->run;
    if (!may_record(block))
        return NULL;
    TtSeenFault **faults = faults_at(run, op), *seen = faults ? *faults : NULL;
    while (seen && (seen->kind != kind || seen->other_op != other_op))
        seen = seen->next;
    if (seen) {
        if (seen->finding != SIZE_MAX)
            run->result->findings[seen->finding].count += count;
        return NULL;
    }
    seen = faults ? TT_NEW(&run->arena, TtSeenFault, 1) : NULL;
    if (!seen) {
        tt_block_out_of_memory(block);
        return NULL;
    }
    *seen = (TtSeenFault){kind, other_op, SIZE_MAX, *faults};
    *faults = seen;
    TtFinding finding = {.kind = kind, .op = op, .other_op = other_op, .count = count};
    bool strict = run->options->strict && !run->options->keeps_warnings;
    TtSeverity severity = tt_finding_severity(kind, strict);
    if (!weigh(block, &finding, &severity))
        return NULL;
    run->result->is_undefined |= kind == TT_FINDING_OUT_OF_BOUNDS ||
                                 kind == TT_FINDING_MISALIGNED || kind == TT_FINDING_ASSERT;
    if (severity == TT_SEVERITY_IGNORED ||
        (severity == TT_SEVERITY_WARNING && run->warning_count++ >= MOST_WARNINGS))
        return NULL;
    finding.is_error = severity == TT_SEVERITY_ERROR;
    finding.is_known = severity == TT_SEVERITY_KNOWN;
    TtFinding *added = append(block, finding, finding.is_error && !run->options->keeps_going);
    if (added)
        seen->finding = added->position;
    return added;
}

bool tt_finding_is_let_pass(TtBlock *block, TtFindingKind kind, const TtOp *op,
                            const TtOp *other_op) {
    TtFinding finding = {.kind = kind, .op = op, .other_op = other_op};
    TtSeverity severity = TT_SEVERITY_ERROR;
    return block->run->options->keeps_going ||
           (weigh(block, &finding, &severity) && severity != TT_SEVERITY_ERROR);
}

TtFinding *tt_finding_add_fatal(TtBlock *block, TtFindingKind kind, const TtOp *op,
                                const TtOp *other_op, uint64_t count) {
    if (!may_record(block))
        return NULL;
    TtFinding finding = {
        .kind = kind, .is_error = true, .op = op, .other_op = other_op, .count = count};
    finding.cut_short = tt_finding_is_let_pass(block, kind, op, other_op);
    return may_record(block) ? append(block, finding, true) : NULL;
}

void tt_findings_finish(TtRunResult *result) {
    size_t errors_end = result->stopped ? 0 : result->finding_count;
    while (errors_end > 0 && !result->findings[errors_end - 1].is_error)
        errors_end--;
    if (errors_end == 0)
        return;
    TtFinding *place = &result->findings[errors_end - 1], error = *place;
    memmove(place, place + 1, (result->finding_count - errors_end) * sizeof *place);
    result->findings[result->finding_count - 1] = error;
    result->stopped = true;
}

void tt_say(char *field, size_t size, const char *format, ...) {
    TtAmbient ambient;
    bool is_suspended = tt_ambient_suspend(&ambient);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(field, size, format, arguments);
    va_end(arguments);
    if (is_suspended)
        tt_ambient_restore(&ambient);
}
