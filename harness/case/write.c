#include "harness/case/write.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "harness/case/line.h"
#include "harness/case/npy.h"
#include "harness/case/signature.h"
#include "ir/base/file.h"
#include "ir/bytecode/bytecode.h"
#include "ir/text/text.h"

// ---- Pieces of a case file ----

bool tt_case_write_quoted(TtText *out, const char *text, TtError *error) {
    char quote = strchr(text, '"') ? '\'' : '"';
    if (strchr(text, quote) || strpbrk(text, "\r\n")) {
        tt_fail(error, TT_BAD_INPUT, "a case file cannot name `%s`", text);
        return tt_error_hint(error, "rename it without line breaks, and with one kind of quote");
    }
    tt_text_printf(out, "%c%s%c", quote, text, quote);
    return true;
}

bool tt_case_write_launch(TtText *out, const TtModule *module, const TtEntry *entry,
                          const uint32_t grid[3], TtError *error) {
    tt_text_puts(out, "//! launch ");
    if (module->entry_count > 1) {
        if (tt_case_name_is_valid(entry->name))
            tt_text_puts(out, entry->name);
        else if (!tt_case_write_quoted(out, entry->name, error))
            return false;
        tt_text_putc(out, ' ');
    }
    int axes = grid[2] != 1 ? 3 : 1 + (grid[1] != 1);
    for (int axis = 0; axis < axes; axis++)
        tt_text_printf(out, "%s%u", axis ? "," : "grid=", grid[axis]);
    return true;
}

void tt_case_write_comment(TtText *out, const char *text) {
    while (*text) {
        size_t length = strcspn(text, "\r\n");
        tt_text_puts(out, length ? "// " : "//");
        tt_text_append(out, text, length);
        tt_text_putc(out, '\n');
        text += length + (text[length] == '\r');
        text += *text == '\n';
    }
}

// ---- Names that a case file can hold ----

#define NO_OWNER UINT32_MAX

// No two are alike, even as names of files on a disk that ignores case, and as `arg` lines they
// bind in the order of the parameters.
typedef struct {
    const char **parameters, **buffers;
    // For each buffer, the parameter whose `arg` line makes it and whose name it has.
    uint32_t *owners;
} CaseNames;

enum { LONGEST_NAME = 100 };

typedef struct {
    const TtLaunch *launch;
    bool as_text;
    TtArena *arena;
    const char **taken;
    size_t taken_count;
} NameChooser;

static const char *own_name(const NameChooser *namer, uint32_t index, TtImplicitName *implicit) {
    const char *name = namer->launch->entry->body.arguments[index].name;
    return tt_parameter_name(namer->as_text ? name : NULL, index, implicit);
}

static bool is_free(const NameChooser *namer, const char *name, bool avoid_parameters) {
    for (size_t i = 0; i < namer->taken_count; i++)
        if (strcasecmp(namer->taken[i], name) == 0)
            return false;
    TtImplicitName implicit;
    for (uint32_t i = 0; avoid_parameters && i < namer->launch->entry->body.argument_count; i++)
        if (strcmp(own_name(namer, i, &implicit), name) == 0)
            return false;
    return true;
}

static const char *take(NameChooser *namer, const char *wanted, bool avoid_parameters) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    char name[LONGEST_NAME + 24];
    snprintf(name, LONGEST_NAME, "%s", wanted && *wanted ? wanted : "data");
    for (char *at = name; *(at += strspn(at, allowed));)
        *at = '_';
    size_t length = strlen(name);
    for (size_t number = 2; !is_free(namer, name, avoid_parameters); number++)
        snprintf(name + length, sizeof name - length, "_%zu", number);
    const char *copy = tt_arena_string(namer->arena, name, strlen(name));
    if (copy)
        namer->taken[namer->taken_count++] = copy;
    return copy;
}

// A parameter owns the buffer whose start it points at, if it is the first to and the types agree.
static void find_owners(const TtLaunch *launch, uint32_t *owners) {
    for (size_t i = 0; i < launch->buffer_count; i++)
        owners[i] = NO_OWNER;
    for (uint32_t i = 0; i < launch->entry->body.argument_count; i++) {
        const TtType *type = launch->entry->body.arguments[i].type;
        uint64_t buffer = tt_window_of(launch->arguments[i]) - 1;
        if (type->element == TT_PTR && buffer < launch->buffer_count &&
            owners[buffer] == NO_OWNER && launch->buffers[buffer].element == type->pointee &&
            launch->arguments[i] == tt_buffer_address(launch, buffer))
            owners[buffer] = i;
    }
}

static bool name_parameters(NameChooser *namer, const TtCaseNotes *notes, bool avoid_parameters,
                            CaseNames *names) {
    const TtLaunch *launch = namer->launch;
    namer->taken_count = 0;
    for (uint32_t i = 0; i < launch->entry->body.argument_count; i++) {
        const char *wanted = launch->entry->body.arguments[i].name;
        uint64_t buffer = tt_window_of(launch->arguments[i]) - 1;
        if (notes->parameter_names && notes->parameter_names[i])
            wanted = notes->parameter_names[i];
        else if (buffer < launch->buffer_count && names->owners[buffer] == i)
            wanted = launch->buffers[buffer].name;
        TtImplicitName implicit;
        names->parameters[i] =
            take(namer, tt_parameter_name(wanted, i, &implicit), avoid_parameters);
        if (!names->parameters[i])
            return false;
    }
    return true;
}

// One line with the name of a parameter would make all of them bind by name.
static bool bind_in_order(const NameChooser *namer, const CaseNames *names) {
    bool all_own = true, any_own = false;
    for (uint32_t i = 0; i < namer->launch->entry->body.argument_count; i++) {
        TtImplicitName implicit;
        const char *own = own_name(namer, i, &implicit);
        all_own &= strcmp(own, names->parameters[i]) == 0;
        any_own |= !is_free(namer, own, false) &&
                   (namer->as_text || strcmp(own, names->parameters[i]) != 0);
    }
    return all_own || !any_own;
}

// `as_text` says that the IR will be text, which unlike bytecode names its parameters. Returns
// false if memory runs out.
static bool choose_names(const TtLaunch *launch, const TtCaseNotes *notes, bool as_text,
                         TtArena *arena, CaseNames *names) {
    size_t count = launch->entry->body.argument_count;
    NameChooser namer = {launch, as_text, arena,
                         TT_NEW(arena, const char *, count + launch->buffer_count), 0};
    names->parameters = TT_NEW(arena, const char *, count);
    names->buffers = TT_NEW(arena, const char *, launch->buffer_count);
    names->owners = TT_NEW(arena, uint32_t, launch->buffer_count);
    if (!namer.taken || !names->parameters || !names->buffers || !names->owners)
        return false;
    find_owners(launch, names->owners);
    if (!name_parameters(&namer, notes, false, names) ||
        (!bind_in_order(&namer, names) && !name_parameters(&namer, notes, true, names)))
        return false;
    for (size_t i = 0; i < launch->buffer_count; i++) {
        uint32_t owner = names->owners[i];
        names->buffers[i] = owner != NO_OWNER ? names->parameters[owner]
                                              : take(&namer, launch->buffers[i].name, false);
        if (!names->buffers[i])
            return false;
    }
    return true;
}

// ---- A launch ----

enum { WRAP_COLUMN = 88, LONGEST_LIST_IN_FOLDER = 16 };

typedef struct {
    const TtLaunch *launch;
    const TtCaseNotes *notes;
    const char *folder; // NULL for a self-contained file
    CaseNames names;
    TtText *out;
    size_t line_start; // in `out`
    TtError *error;
} CaseWriter;

static void start_line(CaseWriter *writer, const char *keyword, const char *name) {
    writer->line_start = writer->out->length;
    tt_text_printf(writer->out, "//! %s %s = ", keyword, name);
}

// The byte of an i1 may hold more than its value.
static uint64_t stored_bits(const TtBuffer *buffer, size_t index) {
    return buffer->element == TT_I1 ? buffer->data[index] : tt_buffer_get(buffer, index);
}

// A decimal, unless that would lose bits, as it does the payload of a NaN.
static void write_number(TtText *out, TtElement element, uint64_t bits) {
    TtText number = {0};
    tt_element_print(&number, element, bits);
    uint64_t read = element == TT_I1 ? bits != 0 : bits;
    bool overflowed;
    if (tt_is_float(element) &&
        !tt_float_parse(element, tt_text_string(&number), number.length, &read, &overflowed))
        read = ~bits;
    if (read == bits)
        tt_text_puts(out, tt_text_string(&number));
    else
        tt_text_printf(out, "bits(0x%" PRIX64 ")", bits);
    out->failed |= number.failed;
    tt_text_free(&number);
}

// Returns false, and writes nothing, if it points into no buffer.
static bool write_address(const CaseWriter *writer, uint64_t address) {
    const TtLaunch *launch = writer->launch;
    uint64_t buffer = tt_window_of(address) - 1;
    if (buffer >= launch->buffer_count)
        return false;
    uint64_t base = tt_buffer_address(launch, buffer);
    uint64_t distance = address < base ? base - address : address - base;
    if (distance >> (TT_WINDOW_BITS - 2) != 0)
        return false;
    tt_text_printf(writer->out, "&%s", writer->names.buffers[buffer]);
    if (distance != 0)
        tt_text_printf(writer->out, "%c%" PRIu64, address < base ? '-' : '+', distance);
    return true;
}

static void write_separator(CaseWriter *writer) {
    tt_text_putc(writer->out, ',');
    if (writer->out->length - writer->line_start >= WRAP_COLUMN) {
        tt_text_putc(writer->out, '\n');
        writer->line_start = writer->out->length;
        tt_text_puts(writer->out, "//!  ");
    }
    tt_text_putc(writer->out, ' ');
}

static void write_list(CaseWriter *writer, const TtBuffer *buffer, bool has_pointers, int axis,
                       size_t *next) {
    tt_text_putc(writer->out, '[');
    for (int64_t i = 0; i < (buffer->rank ? buffer->shape[axis] : 1); i++) {
        if (i > 0)
            write_separator(writer);
        if (axis + 1 < buffer->rank) {
            write_list(writer, buffer, has_pointers, axis + 1, next);
            continue;
        }
        uint64_t bits = stored_bits(buffer, (*next)++);
        if (!has_pointers || !write_address(writer, bits))
            write_number(writer->out, buffer->element == TT_PTR ? TT_I64 : buffer->element, bits);
    }
    tt_text_putc(writer->out, ']');
}

static bool is_uniform(const TtBuffer *buffer) {
    for (size_t i = 1; i < buffer->count; i++)
        if (stored_bits(buffer, i) != stored_bits(buffer, 0))
            return false;
    return true;
}

static void write_uniform(const CaseWriter *writer, const TtBuffer *buffer) {
    if (buffer->uninitialised) {
        tt_text_puts(writer->out, "empty");
    } else if (buffer->count == 0 || stored_bits(buffer, 0) == 0) {
        tt_text_puts(writer->out, "zeros");
    } else {
        tt_text_puts(writer->out, "fill(");
        write_number(writer->out, buffer->element, stored_bits(buffer, 0));
        tt_text_putc(writer->out, ')');
    }
    tt_buffer_print_shape(writer->out, buffer);
}

static bool write_npy(const CaseWriter *writer, const TtBuffer *buffer, const char *name,
                      const char *suffix) {
    TtText path = {0};
    tt_path_join(&path, writer->folder, "%s%s.npy", name, suffix);
    tt_text_printf(writer->out, "\"%s%s.npy\"", name, suffix);
    bool written = path.failed ? tt_fail_memory(writer->error)
                               : tt_npy_write(path.data, buffer, writer->error);
    tt_text_free(&path);
    return written;
}

// Writes `values`, which are the launch's buffer `index` or what is expected of it.
static bool write_values(CaseWriter *writer, const TtBuffer *values, size_t index,
                         const char *suffix) {
    bool has_pointers = writer->launch->buffers[index].pointer_count > 0;
    if (values->uninitialised || (!has_pointers && is_uniform(values))) {
        write_uniform(writer, values);
        return true;
    }
    if (writer->folder && !has_pointers && values->count > LONGEST_LIST_IN_FOLDER)
        return write_npy(writer, values, writer->names.buffers[index], suffix);
    write_list(writer, values, has_pointers, 0, &(size_t){0});
    return true;
}

static bool write_buffer(CaseWriter *writer, size_t index) {
    const TtBuffer *buffer = &writer->launch->buffers[index];
    bool holds_words = buffer->element == TT_I64 || buffer->element == TT_PTR;
    for (size_t i = 0; i < buffer->pointer_count; i++)
        if (!holds_words || buffer->pointers[i] % sizeof(uint64_t) != 0)
            return tt_fail(
                writer->error, TT_UNSUPPORTED,
                "`%s` holds an address that is not an i64 element, so no case can say it",
                buffer->name);
    if (!write_values(writer, buffer, index, ""))
        return false;
    if (buffer->skew != 0)
        tt_text_printf(writer->out, " skew=%u", buffer->skew);
    return true;
}

static bool write_argument(CaseWriter *writer, uint32_t index) {
    const TtLaunch *launch = writer->launch;
    TtElement element = launch->entry->body.arguments[index].type->element;
    uint64_t bits = launch->arguments[index], buffer = tt_window_of(bits) - 1;
    bool near_buffer = buffer < launch->buffer_count;
    start_line(writer, "arg", writer->names.parameters[index]);
    if (near_buffer && writer->names.owners[buffer] == index)
        return write_buffer(writer, buffer);
    bool points =
        element == TT_PTR || (near_buffer && launch->buffers[buffer].argument == (int)index);
    if (points && write_address(writer, bits))
        return true;
    if (element != TT_PTR)
        write_number(writer->out, element, bits);
    else if (bits == 0)
        tt_text_puts(writer->out, "null");
    else
        tt_text_printf(writer->out, "bits(0x%" PRIX64 ")", bits);
    return true;
}

static bool write_inputs(CaseWriter *writer) {
    const TtLaunch *launch = writer->launch;
    for (uint32_t i = 0; i < launch->entry->body.argument_count; i++) {
        if (!write_argument(writer, i))
            return false;
        tt_text_putc(writer->out, '\n');
    }
    for (size_t i = 0; i < launch->buffer_count; i++) {
        if (writer->names.owners[i] != NO_OWNER)
            continue;
        start_line(writer, "buffer", writer->names.buffers[i]);
        tt_text_printf(writer->out, "%s ", tt_format(launch->buffers[i].element)->name);
        if (!write_buffer(writer, i))
            return false;
        tt_text_putc(writer->out, '\n');
    }
    return true;
}

static bool write_expectations(CaseWriter *writer) {
    const TtCaseNotes *notes = writer->notes;
    for (size_t i = 0; i < notes->expectation_count; i++) {
        const TtExpectation *expectation = &notes->expectations[i];
        char suffix[32] = ".expected";
        for (size_t earlier = 0; earlier < i; earlier++)
            if (notes->expectations[earlier].buffer == expectation->buffer)
                snprintf(suffix, sizeof suffix, ".expected%zu", i);
        start_line(writer, "expect", writer->names.buffers[expectation->buffer]);
        if (!write_values(writer, &expectation->want, expectation->buffer, suffix))
            return false;
        tt_tolerance_print(writer->out, &expectation->tolerance);
        tt_text_putc(writer->out, '\n');
    }
    if (notes->expects_error)
        tt_text_printf(writer->out, "//! expect error %s\n",
                       tt_finding_name(notes->expected_error));
    return true;
}

// A lowered kernel is kept in its own language, unless it has been changed since.
static const char *module_file(const TtModule *module) {
    bool is_changed = module->language != TT_TILE_IR && !module->origin.data;
    return is_changed ? "kernel.mlir" : tt_language_info(module->language)->kernel_file;
}

static const char *marked_file(const TtModule *module) {
    return tt_language_info(module->language)->markers_file;
}

static bool write_module(TtText *out, const TtModule *module, TtError *error) {
    if (module->language == TT_TILE_IR)
        return tt_bytecode_write(out, module, module->version, error);
    if (module->origin.data)
        tt_text_append(out, module->origin.data, module->origin.length);
    else
        tt_text_write(out, module, &(TtPrintOptions){.locations = true});
    return true;
}

static bool write_heading(const CaseWriter *writer) {
    const TtCaseNotes *notes = writer->notes;
    const TtLaunch *launch = writer->launch;
    if (notes->comment)
        tt_case_write_comment(writer->out, notes->comment);
    if (writer->folder) {
        tt_text_printf(writer->out, "//! module \"%s\"", module_file(launch->module));
        if (notes->marked)
            tt_text_printf(writer->out, " markers \"%s\"", marked_file(notes->marked));
        tt_text_putc(writer->out, '\n');
    }
    if (notes->options && strpbrk(notes->options, "\r\n"))
        return tt_fail(writer->error, TT_BAD_INPUT, "the options of a case must fit on one line");
    if (notes->options && *notes->options)
        tt_text_printf(writer->out, "//! options %s\n", notes->options);
    if (!tt_case_write_launch(writer->out, launch->module, launch->entry, launch->grid,
                              writer->error))
        return false;
    tt_text_putc(writer->out, '\n');
    return true;
}

static bool write_directives(CaseWriter *writer) {
    bool as_text = !writer->folder || writer->launch->module->language != TT_TILE_IR;
    TtArena arena = {0};
    bool written = (choose_names(writer->launch, writer->notes, as_text, &arena, &writer->names) ||
                    tt_fail_memory(writer->error)) &&
                   write_heading(writer) && write_inputs(writer) && write_expectations(writer);
    tt_arena_free(&arena);
    return written;
}

bool tt_case_write(TtText *out, const TtLaunch *launch, const TtCaseNotes *notes, TtError *error) {
    CaseWriter writer = {.launch = launch, .notes = notes, .out = out, .error = error};
    if (!write_directives(&writer))
        return false;
    tt_text_write(out, launch->module, &(TtPrintOptions){.locations = notes->locations});
    return !out->failed || tt_fail_memory(error);
}

static bool write_into(const char *folder, const char *name, const TtText *contents,
                       TtError *error) {
    TtText path = {0};
    tt_path_join(&path, folder, "%s", name);
    bool written = path.failed || contents->failed
                       ? tt_fail_memory(error)
                       : tt_file_write(path.data, contents->data, contents->length, error);
    tt_text_free(&path);
    return written;
}

bool tt_case_write_folder(const char *folder, const TtLaunch *launch, const TtCaseNotes *notes,
                          TtError *error) {
    TtText module = {0}, marked = {0}, text = {0};
    CaseWriter writer = {
        .launch = launch, .notes = notes, .folder = folder, .out = &text, .error = error};
    bool written =
        write_module(&module, launch->module, error) && tt_folder_create(folder, error) &&
        write_directives(&writer) &&
        write_into(folder, module_file(launch->module), &module, error) &&
        (!notes->marked || (write_module(&marked, notes->marked, error) &&
                            write_into(folder, marked_file(notes->marked), &marked, error))) &&
        write_into(folder, "kernel.tile", &text, error);
    tt_text_free(&module);
    tt_text_free(&marked);
    tt_text_free(&text);
    return written;
}
