# NOT YET RUN. This passes actionlint, but no runner has executed it, and no wheel has been built for
# arm64 or macOS. After its first success, remove this note and the one in docs/evidence.md.
name: Wheels (not yet run)

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  source:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: source
          path: dist/*.tar.gz

  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # pyproject.toml says what to build, and how to test it.
      - name: Build and test the wheel
        id: build
        run: |
          python -m pip install 'cibuildwheel==4.3.*'
          python -m cibuildwheel --output-dir wheelhouse
          echo "wheel=$(echo wheelhouse/*.whl)" >>"$GITHUB_OUTPUT"

      - name: Run the corpus with it
        uses: ./.github/actions/run
        with:
          wheel: ${{ steps.build.outputs.wheel }}
          cases: corpus
          reports: corpus-${{ matrix.runner }}

      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: wheelhouse/*.whl
