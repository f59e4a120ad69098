#!/bin/sh
# Writes a C file that holds each given file as a string: a/b.cl becomes tt_embedded_b_cl.
set -eu

echo '#include "gpu/generate/embedded.h"'
for file; do
    test -r "$file"
    echo "const char tt_embedded_$(basename "$file" | tr . _)[] = {"
    od -An -v -to1 "$file" | sed "s/[0-7][0-7]*/'\\\\&',/g"
    echo '0};'
done
