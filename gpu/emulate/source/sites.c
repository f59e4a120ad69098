// Places in a running kernel: found by its frame pointers, and named by addr2line.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/emulate/source/machine.h"
#include "gpu/emulate/source/translate.h"
#include "ir/base/file.h"
#include "ir/base/process.h"

#define MOST_CODE_BYTES ((uintptr_t)64 << 20) // less than the library's shared memory alone

bool tt_machine_has_code(const TtMachine *machine, uintptr_t address) {
    return address - machine->library_base < MOST_CODE_BYTES;
}

// On both processors a frame starts with the caller's frame address, and then the return address.
// The frames are the kernel's, of which a sanitizer in our own build knows nothing.
__attribute__((no_sanitize("address"))) TtCallSite
tt_machine_site(TtMachine *machine, uintptr_t inner, const void *frame) {
    TtCallChain chain;
    chain.depth = 0;
    if (tt_machine_has_code(machine, inner))
        chain.returns[chain.depth++] = (uint32_t)(inner + 1 - machine->library_base);
    uint32_t hash = (uint32_t)(inner ? inner - machine->library_base : 0);
    const void *const *at = frame;
    while (chain.depth < TT_CALL_DEPTH && (uintptr_t)at % sizeof *at == 0 &&
           (uintptr_t)at - (uintptr_t)machine->private_memory < machine->private_bytes - 16) {
        uintptr_t offset = (uintptr_t)at[1] - machine->library_base;
        if (offset >= MOST_CODE_BYTES)
            break;
        chain.returns[chain.depth++] = (uint32_t)offset;
        hash = (hash ^ (uint32_t)offset) * 0x9E3779B1U;
        at = (const void *const *)at[0];
    }
    for (TtCallSite site = (TtCallSite)(hash >> 16); chain.depth; site++) {
        TtCallChain *known = &machine->sites[site];
        uint32_t same = 0;
        while (same < chain.depth && known->returns[same] == chain.returns[same])
            same++;
        if (same == chain.depth && known->depth == same)
            return site;
        if (site == 0 || known->depth)
            continue;
        if (machine->site_count == TT_CALL_SITES * 3 / 4)
            break;
        machine->site_count++;
        for (known->depth = 0; known->depth < chain.depth; known->depth++)
            known->returns[known->depth] = chain.returns[known->depth];
        return site;
    }
    return 0;
}

// The compiler is asked for no optimisation that moves code about.
bool tt_machine_site_precedes(const TtMachine *machine, TtCallSite a, TtCallSite b) {
    const TtCallChain *first = &machine->sites[a], *second = &machine->sites[b];
    for (uint32_t i = first->depth, j = second->depth; i-- > 0 && j-- > 0;)
        if (first->returns[i] != second->returns[j])
            return first->returns[i] < second->returns[j];
    return false;
}

static void look_up(const TtMachine *m, const TtCallChain *chain, TtProcessResult *result) {
    enum { FIXED = 5 };
    char addresses[TT_CALL_DEPTH][16];
    const char *arguments[FIXED + TT_CALL_DEPTH + 1] = {"addr2line", "-i", "-s", "-e",
                                                        m->launch->library};
    for (uint32_t i = 0; i < chain->depth; i++) {
        snprintf(addresses[i], sizeof addresses[i], "%" PRIx32, chain->returns[i] - 1);
        arguments[FIXED + i] = addresses[i];
    }
    TtError ignored;
    tt_process_run(&(TtCommand){.arguments = arguments, .same_group = true}, result, &ignored);
}

// The kernel is called from its own first line, which is no news, so the last line is left out.
void tt_machine_write_site(TtText *out, const TtMachine *machine, TtCallSite site) {
    const char *path = machine->launch->source_path, *name = tt_path_name(path);
    TtProcessResult result = {0};
    if (site)
        look_up(machine, &machine->sites[site], &result);
    size_t written = 0;
    char *rest = NULL, *held = NULL;
    for (char *line = result.out.data ? strtok_r(result.out.data, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        char *colon = strrchr(line, ':');
        unsigned long number = colon ? strtoul(colon + 1, NULL, 10) : 0;
        if (number == 0 || strstr(line, TT_LIBRARY_FILE))
            continue;
        if (held) {
            *strrchr(held, ':') = '\0';
            tt_text_printf(out, "%s%s:%lu", written++ ? ", from " : "",
                           strcmp(held, name) == 0 ? path : held,
                           strtoul(held + strlen(held) + 1, NULL, 10));
        }
        held = line;
    }
    if (!written)
        tt_text_puts(out, path);
    tt_process_result_free(&result);
}
