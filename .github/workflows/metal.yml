# NOT YET RUN. This passes actionlint, but no runner has executed it, and tiletest has never run on
# a Mac. After its first success, remove this note and update what the manual says has run.
name: Metal (not yet run)

on:
  workflow_dispatch:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  metal:
    # GitHub's arm64 runners have an "Apple Paravirtual device", behind Apple's real compiler.
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Build
        id: build
        run: ./bootstrap && build/tiletest --list-backends

      # Without a device this exits with 77, which fails the job.
      - name: Check each op on the device
        shell: bash
        run: build/tiletest --self-test --backend metal --verbose | tee self-test.txt

      # Here 77 also stands for the cases that need f64 or 64-bit atomics, which Metal lacks.
      - name: Compare the corpus
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: |
          build/tiletest corpus --backend metal --flush-denormals --allow-atomic-reorder \
            --junit corpus.xml || test $? = 77

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: metal-results
          path: |
            self-test.txt
            corpus.xml
