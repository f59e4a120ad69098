// Writes a launch as a case that makes the same launch again.
#include "harness/case/write.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "harness/case/npy.h"
#include "harness/case/shape.h"
#include "harness/case/write/names.h"
#include "harness/case/write/syntax.h"
#include "ir/base/file.h"
#include "ir/bytecode/bytecode.h"
#include "ir/text/text.h"

enum { WRAP_COLUMN = 88, LONGEST_LIST_IN_FOLDER = 16 };

typedef struct {
    const TtLaunch *launch;
    const TtCaseNotes *notes;
    const char *folder; // NULL for a self-contained file
    TtCaseNames names;
    TtText *out;
    size_t line_start; // in `out`
    TtError *error;
} Writer;

static void start_line(Writer *writer, const char *keyword, const char *name) {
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
static bool write_address(const Writer *writer, uint64_t address) {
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

static void write_separator(Writer *writer) {
    tt_text_putc(writer->out, ',');
    if (writer->out->length - writer->line_start >= WRAP_COLUMN) {
        tt_text_putc(writer->out, '\n');
        writer->line_start = writer->out->length;
        tt_text_puts(writer->out, "//!  ");
    }
    tt_text_putc(writer->out, ' ');
}

static void write_list(Writer *writer, const TtBuffer *buffer, bool has_pointers, int axis,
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

static void write_uniform(const Writer *writer, const TtBuffer *buffer) {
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

static bool write_npy(const Writer *writer, const TtBuffer *buffer, const char *name,
                      const char *suffix) {
    TtText path = {0};
    tt_text_printf(&path, "%s/%s%s.npy", writer->folder, name, suffix);
    tt_text_printf(writer->out, "\"%s%s.npy\"", name, suffix);
    bool written = path.failed ? tt_fail_memory(writer->error)
                               : tt_npy_write(path.data, buffer, writer->error);
    tt_text_free(&path);
    return written;
}

// Writes `values`, which are the launch's buffer `index` or what is expected of it.
static bool write_values(Writer *writer, const TtBuffer *values, size_t index, const char *suffix) {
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

static bool write_buffer(Writer *writer, size_t index) {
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

static bool write_argument(Writer *writer, uint32_t index) {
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

static bool write_inputs(Writer *writer) {
    const TtLaunch *launch = writer->launch;
    for (uint32_t i = 0; i < launch->entry->body.argument_count; i++) {
        if (!write_argument(writer, i))
            return false;
        tt_text_putc(writer->out, '\n');
    }
    for (size_t i = 0; i < launch->buffer_count; i++) {
        if (writer->names.owners[i] != TT_NO_OWNER)
            continue;
        start_line(writer, "buffer", writer->names.buffers[i]);
        tt_text_printf(writer->out, "%s ", tt_format(launch->buffers[i].element)->name);
        if (!write_buffer(writer, i))
            return false;
        tt_text_putc(writer->out, '\n');
    }
    return true;
}

static bool write_expectations(Writer *writer) {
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

static bool write_heading(const Writer *writer) {
    const TtCaseNotes *notes = writer->notes;
    const TtLaunch *launch = writer->launch;
    if (notes->comment)
        tt_case_write_comment(writer->out, notes->comment);
    if (writer->folder)
        tt_text_puts(writer->out, "//! module \"kernel.tilebc\"\n");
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

static bool write_directives(Writer *writer) {
    TtArena arena = {0};
    bool written = (tt_case_choose_names(writer->launch, writer->notes, !writer->folder, &arena,
                                         &writer->names) ||
                    tt_fail_memory(writer->error)) &&
                   write_heading(writer) && write_inputs(writer) && write_expectations(writer);
    tt_arena_free(&arena);
    return written;
}

bool tt_case_write(TtText *out, const TtLaunch *launch, const TtCaseNotes *notes, TtError *error) {
    Writer writer = {.launch = launch, .notes = notes, .out = out, .error = error};
    if (!write_directives(&writer))
        return false;
    tt_text_write(out, launch->module, &(TtPrintOptions){.locations = notes->locations});
    return !out->failed || tt_fail_memory(error);
}

static bool write_into(const char *folder, const char *name, const TtText *contents,
                       TtError *error) {
    TtText path = {0};
    tt_text_printf(&path, "%s/%s", folder, name);
    bool written = path.failed || contents->failed
                       ? tt_fail_memory(error)
                       : tt_file_write(path.data, contents->data, contents->length, error);
    tt_text_free(&path);
    return written;
}

bool tt_case_write_folder(const char *folder, const TtLaunch *launch, const TtCaseNotes *notes,
                          TtError *error) {
    TtText bytecode = {0}, text = {0};
    Writer writer = {
        .launch = launch, .notes = notes, .folder = folder, .out = &text, .error = error};
    bool written = tt_bytecode_write(&bytecode, launch->module, launch->module->version, error) &&
                   tt_folder_create(folder, error) && write_directives(&writer) &&
                   write_into(folder, "kernel.tilebc", &bytecode, error) &&
                   write_into(folder, "kernel.tile", &text, error);
    tt_text_free(&bytecode);
    tt_text_free(&text);
    return written;
}
