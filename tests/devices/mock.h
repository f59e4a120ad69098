// What the mock libraries share. They compute nothing: they record calls for a test to judge, keep
// count of what is still held, and fail on request.
//
//   MOCK_LOG   the file that takes a line for each call, each `violation` and each `leak`
//   MOCK_FAIL  CALL=CODE, CALL=crash, CALL=hang or CALL=slow; CALL#2 spares the first such call
#ifndef TT_TESTS_MOCK_H
#define TT_TESTS_MOCK_H

#include <stdbool.h>
#include <stddef.h>

#include "ir/base/text.h"

// For the tables in gpu/backends/api, so that a mock's definitions have to agree with them.
#define MOCK_DECLARE(result, name, parameters) result name parameters;

void mock_log(const char *format, ...) TT_PRINTF(1, 2);
// Logs the line, whose first word names the call. Returns the code that it is to fail with, or 0.
int mock_call(const char *format, ...) TT_PRINTF(1, 2);
void mock_require(bool condition, const char *rule);

const char *mock_text(const char *variable, const char *usual);
long mock_number(const char *variable, long usual);

// Something that the caller has to give back. It is zeroed memory, aligned as on a device.
void *mock_acquire(const char *kind, size_t bytes);
void mock_release(const char *kind, void *thing);
// Whether the range lies in one live thing of that kind.
bool mock_holds(const char *kind, const void *start, size_t bytes);
// Which thing of that kind the address is in, counting from 0, or -1.
int mock_locate(const char *kind, const void *address, size_t *offset);

#endif
