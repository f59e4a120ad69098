#include "harness/report/annotation.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "harness/report/terminal.h"

// A raw newline would start another command.
static void write_escaped(TtText *out, const char *text, const char *special) {
    for (; *text; text++) {
        if (strchr(special, *text))
            tt_text_printf(out, "%%%02X", (unsigned char)*text);
        else
            tt_text_putc(out, *text);
    }
}

static void write_property(TtText *out, const char *text) {
    write_escaped(out, text, "%\r\n:,");
}

// GitHub finds a file by its path in the repository.
static void write_file(TtText *out, const char *file, const char *workspace) {
    char path[PATH_MAX], root[PATH_MAX];
    bool exists = realpath(file, path) && realpath(workspace ? workspace : ".", root);
    size_t length = exists ? strlen(root) : 0;
    bool is_inside = exists && strncmp(path, root, length) == 0 && path[length] == '/';
    write_property(out, is_inside ? path + length + 1 : file);
}

void tt_write_annotation(TtText *out, const TtResult *result, const TtFindingResult *finding) {
    const char *on_github = getenv("GITHUB_ACTIONS");
    if (!on_github || strcmp(on_github, "true") != 0 || finding->is_known || finding->expected)
        return;
    tt_text_printf(out, "::%s file=", tt_severity_name(finding));
    write_file(out, finding->at.file, getenv("GITHUB_WORKSPACE"));
    if (finding->at.position.line)
        tt_text_printf(out, ",line=%u", finding->at.position.line);
    if (finding->at.position.line && finding->at.position.column)
        tt_text_printf(out, ",col=%u", finding->at.position.column);
    tt_text_printf(out, ",title=%s in ", tt_finding_name(finding->kind));
    write_property(out, finding->kernel);
    tt_text_puts(out, "::");
    TtText message = {0};
    tt_write_finding_body(&message, finding, tt_finding_buffer(result, finding), false);
    if (message.length)
        message.data[message.length - 1] = '\0';
    write_escaped(out, tt_text_string(&message), "%\r\n");
    tt_text_putc(out, '\n');
    out->failed |= message.failed;
    tt_text_free(&message);
}
