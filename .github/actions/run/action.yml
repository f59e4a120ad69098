# NOT YET RUN by a GitHub runner. tests/python/installed_package.py runs run.py, which does the work.
name: tiletest
description: Run case files or a pytest suite on tiletest, with annotations, JUnit XML and a page

# It installs into `python3`, so run actions/setup-python first.
inputs:
  cases:
    description: Arguments of the tiletest command, such as `corpus --strict`
    default: ""
  pytest:
    description: Arguments of `pytest --tiletest`, such as `tests -k attention`
    default: ""
  extras:
    description: Front ends to install, from cutile, triton and enceladus, with commas between
    default: ""
  wheel:
    description: A wheel of tiletest. Without one, the action builds its own source.
    default: ""
  reports:
    description: The folder for the reports, and the name of their artifact
    default: tiletest-reports

runs:
  using: composite
  steps:
    - name: Install tiletest
      shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        package=${WHEEL:-$(cd "$GITHUB_ACTION_PATH/../../.." && pwd)}
        python3 -m pip install "$package${EXTRAS:+[$EXTRAS]}" pytest

    - name: Run tiletest
      shell: bash
      env:
        CASES: ${{ inputs.cases }}
        PYTEST: ${{ inputs.pytest }}
        REPORTS: ${{ inputs.reports }}
      run: python3 "$GITHUB_ACTION_PATH/run.py" "$REPORTS" "$CASES" "$PYTEST"

    - name: Keep the reports
      if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.reports }}
        path: ${{ inputs.reports }}
