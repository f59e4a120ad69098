#include "harness/command/junit.h"

#include <libxml/chvalid.h>
#include <libxml/tree.h>
#include <libxml/xmlstring.h>
#include <stdlib.h>
#include <string.h>

#include "ir/base/file.h"

// Of a longer text, only the two ends are kept: readers refuse very large files.
enum { LONGEST_TEXT = 1 << 18 };

struct TtJunit {
    xmlDocPtr document;
    xmlNodePtr root, suite;
    size_t tests, failures, errors, skipped;
    double seconds;
    bool colour, out_of_memory;
};

// ---- Any bytes as XML text ----

// The length of the character that starts the bytes, or 0 if XML cannot hold it.
static size_t character_length(const char *bytes, size_t left) {
    static const int least[] = {0, 0, 0x80, 0x800, 0x10000}; // below these, a form is overlong
    const unsigned char *start = (const unsigned char *)bytes;
    int length = left < 4 ? (int)left : 4;
    // libxml2 would take a continuation byte for the start of a character.
    int character = (*start & 0xC0) == 0x80 ? -1 : xmlGetUTF8Char(start, &length);
    return character >= 0 && character >= least[length] && xmlIsCharQ(character) ? (size_t)length
                                                                                 : 0;
}

static size_t colour_length(const char *bytes, size_t left) {
    if (left < 3 || bytes[0] != '\033' || bytes[1] != '[')
        return 0;
    size_t length = 2;
    while (length < left &&
           ((bytes[length] >= '0' && bytes[length] <= '9') || bytes[length] == ';'))
        length++;
    return length < left && bytes[length] == 'm' ? length + 1 : 0;
}

static void append_span(const TtJunit *junit, TtText *out, const char *bytes, size_t length) {
    for (size_t i = 0; i < length;) {
        size_t escape = junit->colour ? colour_length(bytes + i, length - i) : 0;
        size_t step = escape ? escape : character_length(bytes + i, length - i);
        if (step == 0)
            tt_text_printf(out, "\\x%02X", (unsigned char)bytes[i++]);
        else if (!escape)
            tt_text_append(out, bytes + i, step);
        i += step;
    }
}

static void append_clean(const TtJunit *junit, TtText *out, const char *bytes, size_t length) {
    size_t end = length > LONGEST_TEXT ? LONGEST_TEXT / 2 : 0;
    if (end) {
        append_span(junit, out, bytes, end);
        tt_text_printf(out, "\n[%zu bytes left out]\n", length - 2 * end);
    }
    append_span(junit, out, end ? bytes + length - end : bytes, end ? end : length);
}

// ---- The tree ----

static void set(TtJunit *junit, xmlNodePtr node, const char *name, const char *format, ...)
    TT_PRINTF(4, 5);
static void set(TtJunit *junit, xmlNodePtr node, const char *name, const char *format, ...) {
    TtText raw = {0}, clean = {0};
    va_list arguments;
    va_start(arguments, format);
    tt_text_vprintf(&raw, format, arguments);
    va_end(arguments);
    append_clean(junit, &clean, tt_text_string(&raw), raw.length);
    junit->out_of_memory |= raw.failed || clean.failed || !node ||
                            !xmlSetProp(node, BAD_CAST name, BAD_CAST tt_text_string(&clean));
    tt_text_free(&raw);
    tt_text_free(&clean);
}

static xmlNodePtr add(TtJunit *junit, xmlNodePtr parent, const char *name, const char *clean) {
    xmlNodePtr node = parent ? xmlNewTextChild(parent, NULL, BAD_CAST name, BAD_CAST clean) : NULL;
    junit->out_of_memory |= !node;
    return node;
}

TtJunit *tt_junit_new(bool colour) {
    TtJunit *junit = calloc(1, sizeof *junit);
    if (!junit)
        return NULL;
    xmlInitParser();
    junit->colour = colour;
    junit->document = xmlNewDoc(BAD_CAST "1.0");
    if (junit->document)
        junit->root = xmlNewDocNode(junit->document, NULL, BAD_CAST "testsuites", NULL);
    if (junit->root)
        xmlDocSetRootElement(junit->document, junit->root);
    junit->suite = add(junit, junit->root, "testsuite", NULL);
    return junit;
}

static const char *launch_field(const TiletestReport *report, const char *name) {
    const char *value = tiletest_report_field(report, TILETEST_LAUNCH, 0, name);
    return value ? value : "";
}

static void write_details(const TtJunit *junit, TtText *out, const TiletestReport *report) {
    for (TiletestText part = TILETEST_OUTPUT; part <= TILETEST_ERROR; part++) {
        size_t length;
        const char *text = tiletest_report_text(report, part, &length);
        append_clean(junit, out, text, length);
    }
    const char *repeat = launch_field(report, "repeat");
    if (*repeat && tiletest_report_status(report) != TILETEST_PASSED) {
        tt_text_puts(out, "  repeat: ");
        append_clean(junit, out, repeat, strlen(repeat));
    }
}

// Counts the test, and names the element that holds its details.
static const char *count(TtJunit *junit, TiletestStatus status) {
    junit->tests++;
    switch (status) {
    case TILETEST_PASSED: return "system-out";
    case TILETEST_FAILED: junit->failures++; return "failure";
    case TILETEST_NOT_COMPARED: junit->skipped++; return "skipped";
    default: junit->errors++; return "error";
    }
}

void tt_junit_add(TtJunit *junit, const TtCasePath *test, const TiletestReport *report,
                  double seconds) {
    TiletestStatus status = tiletest_report_status(report);
    const char *number = launch_field(report, "number"), *entry = launch_field(report, "entry");
    xmlNodePtr node = add(junit, junit->suite, "testcase", NULL);
    set(junit, node, "classname", "%s", test->name);
    set(junit, node, "name", "%s%s%s%s%s", test->path, *number ? " launch " : "", number,
        *entry ? " @" : "", entry);
    set(junit, node, "file", "%s", test->path);
    set(junit, node, "time", "%.3f", seconds);
    junit->seconds += seconds;

    TtText details = {0};
    write_details(junit, &details, report);
    xmlNodePtr outcome = add(junit, node, count(junit, status), tt_text_string(&details));
    if (status != TILETEST_PASSED)
        set(junit, outcome, "message", "%s", launch_field(report, "summary"));
    junit->out_of_memory |= details.failed;
    tt_text_free(&details);
}

static void set_totals(TtJunit *junit, xmlNodePtr node) {
    set(junit, node, "name", "tiletest");
    set(junit, node, "tests", "%zu", junit->tests);
    set(junit, node, "failures", "%zu", junit->failures);
    set(junit, node, "errors", "%zu", junit->errors);
    set(junit, node, "time", "%.3f", junit->seconds);
}

static bool create_folder_of(const char *path, TtError *error) {
    const char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return true;
    char *folder = strndup(path, (size_t)(slash - path));
    bool ok = folder ? tt_folder_create(folder, error) : tt_fail_memory(error);
    free(folder);
    return ok;
}

bool tt_junit_write(TtJunit *junit, const char *path, TtError *error) {
    set_totals(junit, junit->root);
    set_totals(junit, junit->suite);
    set(junit, junit->suite, "skipped", "%zu", junit->skipped);
    xmlChar *bytes = NULL;
    int length = 0;
    if (!junit->out_of_memory)
        xmlDocDumpFormatMemoryEnc(junit->document, &bytes, &length, "UTF-8", 1);
    if (!bytes)
        return tt_fail_memory(error);
    bool ok = create_folder_of(path, error) && tt_file_write(path, bytes, (size_t)length, error);
    xmlFree(bytes);
    return ok;
}

void tt_junit_free(TtJunit *junit) {
    if (junit)
        xmlFreeDoc(junit->document);
    free(junit);
}
