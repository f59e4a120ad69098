// The runs of one launch, and what their results say about it.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/emulate/source/machine.h"

// Unwritten memory is a NaN, and then a large number, for the sake of kernels that ignore a NaN.
static const unsigned char unwritten[] = {0xFF, 0x7B, 0xFF};

TtMachine *tt_machine_new(const TtEmulatedLaunch *launch, TtError *error) {
    TtMachine *machine = calloc(1, sizeof *machine);
    if (!machine) {
        tt_fail_memory(error);
        return NULL;
    }
    const uint32_t *threads = launch->binding->threads;
    machine->launch = launch;
    machine->error = error;
    machine->thread_count = threads[0] * threads[1] * threads[2];
    if (tt_machine_map(machine))
        return machine;
    tt_machine_free(machine);
    return NULL;
}

void tt_machine_free(TtMachine *machine) {
    if (machine)
        tt_machine_unmap(machine);
    free(machine);
}

// ---- One run ----

static void set_arguments(TtMachine *m, const uint8_t *values) {
    const TtSourceBinding *binding = m->launch->binding;
    memcpy(m->private_memory, values, TT_SOURCE_VALUE_BYTES);
    for (uint32_t i = 0; i < binding->argument_count; i++) {
        const struct TtSourceArgument *argument = &binding->arguments[i];
        m->arguments[i] = m->private_memory + argument->slot.offset;
        if (argument->role == TT_TAKES_BUFFER)
            memcpy((void *)&m->arguments[i], values + argument->slot.offset, sizeof(void *));
        else if (argument->role < TT_TAKES_VALUE)
            m->arguments[i] =
                m->private_memory + TT_SOURCE_VALUE_BYTES + sizeof(unsigned[4]) * argument->role;
    }
}

// The library is loaded afresh, so that the kernel's own globals start again.
static bool run_once(TtMachine *m, unsigned number, TtEmulatedOrder order, const char *inputs) {
    const TtEmulatedLaunch *launch = m->launch;
    void *library = dlopen(launch->library, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return tt_fail(m->error, TT_FAILED, "cannot load the emulated kernel: %s", dlerror());
    void *start = dlsym(library, "tt_emulated_start");
    Dl_info place;
    m->host = dlsym(library, "tt_emulated");
    m->failed = !start || !m->host || !dladdr(start, &place);
    if (m->failed) {
        tt_fail(m->error, TT_FAILED, "%s is not an emulated kernel", launch->library);
    } else {
        memcpy((void *)&m->start, (const void *)&start, sizeof start);
        m->library_base = (uintptr_t)place.dli_fbase;
        m->host->machine = m;
        m->host->unwritten = unwritten[number];
        m->order = order;
        m->run = 1U << number;
        m->stopped = m->stuck = false;
        for (const TtEmulatedBuffer *b = launch->buffers;
             b < launch->buffers + launch->buffer_count; b++)
            memcpy(b->address, inputs + b->offset, b->length);
        m->failed = !tt_machine_reset_memory(m);
        if (!m->failed)
            tt_machine_run_guarded(m);
    }
    dlclose(library);
    return !m->failed;
}

// A block may wait for an earlier one, or for a later one, but not for both.
static bool run_unstuck(TtMachine *m, unsigned number, TtEmulatedOrder order, const char *inputs) {
    if (!run_once(m, number, order, inputs))
        return false;
    order.blocks = order.blocks == TT_BACKWARDS ? TT_FORWARDS : TT_BACKWARDS;
    if (m->stuck && !run_once(m, number, order, inputs))
        return false;
    return !m->stuck ||
           tt_fail(m->error, TT_UNSUPPORTED,
                   "a thread spins on memory that its block never changes, and the emulation does "
                   "not support blocks that wait for each other");
}

static bool has_results(const TtMachine *m, const char *memory) {
    const TtEmulatedBuffer *b = m->launch->buffers, *end = b + m->launch->buffer_count;
    while (b < end && memcmp(b->address, memory + b->offset, b->length) == 0)
        b++;
    return b == end;
}

static void append_results(const TtMachine *m, TtText *memory) {
    for (size_t i = 0; i < m->launch->buffer_count; i++)
        tt_text_append(memory, m->launch->buffers[i].address, m->launch->buffers[i].length);
}

// ---- The report ----

static void write_fault(TtText *out, const TtMachine *m) {
    const char *mark = m->fault_sites[1] ? strrchr(m->fault, '@') : NULL;
    tt_machine_write_site(out, m, m->fault_sites[0]);
    tt_text_puts(out, ": ");
    tt_text_append(out, m->fault, mark ? (size_t)(mark - m->fault) : strlen(m->fault));
    if (mark) {
        tt_machine_write_site(out, m, m->fault_sites[1]);
        tt_text_puts(out, mark + 1);
    }
}

static void write_race(TtText *out, const TtMachine *m, const TtClue *clue, const char *verb) {
    bool metal = m->launch->binding->dialect == TT_DIALECT_METAL;
    tt_text_putc(out, '\n');
    tt_machine_write_site(out, m, clue->site);
    tt_text_printf(out, ": a race: thread %u %s %s, which thread %u%s wrote at ", clue->thread,
                   verb, clue->region, clue->writer,
                   clue->across_blocks ? " of another block" : "");
    tt_machine_write_site(out, m, clue->writer_site);
    if (!clue->across_blocks)
        tt_text_printf(out, ", with no %s between them",
                       clue->thread / TT_EMU_LANES != clue->writer / TT_EMU_LANES ? "barrier"
                       : metal ? "barrier or simdgroup_barrier"
                               : "barrier or __syncwarp");
}

static void write_ordering(TtText *out, const TtMachine *m) {
    const TtClue *clues = m->clues, *unwritten_read = &clues[TT_CLUE_UNWRITTEN];
    bool metal = m->launch->binding->dialect == TT_DIALECT_METAL;
    bool races = clues[TT_CLUE_READ_RACE].runs || clues[TT_CLUE_WRITE_RACE].runs;
    m->report->is_race = races && !m->used_atomics;
    tt_text_printf(out, "the results differ when %s run in another order",
                   metal ? "threadgroups, SIMD groups and lanes" : "blocks, warps and lanes");
    tt_text_puts(out, m->used_atomics ? ", as they may with atomics" : "");
    if (clues[TT_CLUE_READ_RACE].runs)
        write_race(out, m, &clues[TT_CLUE_READ_RACE], "reads");
    else if (races)
        write_race(out, m, &clues[TT_CLUE_WRITE_RACE], "writes");
    if (unwritten_read->runs && !races) {
        tt_text_putc(out, '\n');
        tt_machine_write_site(out, m, unwritten_read->site);
        tt_text_printf(out, ": thread %u reads a part of %s that nothing has written",
                       unwritten_read->thread, unwritten_read->region);
    } else if (clues[TT_CLUE_ABSENT_LANE].runs && !races) {
        tt_text_putc(out, '\n');
        tt_machine_write_site(out, m, clues[TT_CLUE_ABSENT_LANE].site);
        tt_text_puts(out, ": a shuffle reads a lane that takes no part in it");
    } else if (clues[TT_CLUE_DIVISION].runs && !races) {
        tt_text_putc(out, '\n');
        tt_machine_write_site(out, m, clues[TT_CLUE_DIVISION].site);
        tt_text_puts(out, ": an integer is divided by zero");
    }
}

static bool write_report(const TtMachine *m, bool differ) {
    TtText text = {0};
    if (m->timed_out) {
        write_fault(&text, m);
        tt_fail(m->error, TT_FAILED, "timed out: %s", tt_text_string(&text));
        tt_error_hint(m->error, "if it needs longer, raise --timeout");
    } else if (m->stopped) {
        write_fault(&text, m);
        snprintf(m->report->fault, sizeof m->report->fault, "%s", tt_text_string(&text));
    } else if (differ) {
        write_ordering(&text, m);
        snprintf(m->report->ordering, sizeof m->report->ordering, "%s", tt_text_string(&text));
    }
    bool ok = text.failed ? tt_fail_memory(m->error) : !m->timed_out;
    tt_text_free(&text);
    return ok;
}

// Forwards and backwards put each pair of threads in both orders. Where they agree although threads
// race, a third order is tried.
bool tt_machine_run(TtMachine *machine, const uint8_t values[TT_SOURCE_VALUE_BYTES], TtText *memory,
                    TtEmulatedReport *report) {
    static const TtEmulatedOrder orders[] = {{TT_FORWARDS, TT_FORWARDS, false},
                                             {TT_BACKWARDS, TT_BACKWARDS, false},
                                             {TT_SHUFFLED, TT_FORWARDS, true}};
    const TtClue *clues = machine->clues;
    TtText results = {0};
    bool ok = true, differ = false;
    machine->report = report;
    set_arguments(machine, values);
    for (unsigned i = 0; i < TT_COUNT(orders) && ok && !differ && !machine->stopped; i++) {
        if (orders[i].threads == TT_SHUFFLED && !clues[TT_CLUE_READ_RACE].runs &&
            !clues[TT_CLUE_WRITE_RACE].runs)
            break;
        ok = run_unstuck(machine, i, orders[i], tt_text_string(memory));
        differ =
            ok && i > 0 && !machine->stopped && !has_results(machine, tt_text_string(&results));
        if (ok && (i == 0 || differ))
            append_results(machine, &results);
        ok = ok && (!results.failed || tt_fail_memory(machine->error));
    }
    tt_text_free(memory);
    *memory = results;
    return ok && write_report(machine, differ);
}
