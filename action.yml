name: ppaflow
description: Wait until a Launchpad PPA has published a version, or promote it to another PPA or series.
branding: {icon: package, color: orange}

inputs:
  command:
    description: wait or promote.
    default: wait
  archive:
    description: The PPA, such as ppa:acme/nightly.
    required: true
  packages:
    description: >-
      PACKAGE, PACKAGE=VERSION, or .changes files and globs of them, separated by spaces or lines. A path that has
      spaces needs a line of its own. With none, wait takes the whole PPA.
  series:
    description: Only these series.
  series-suffix:
    description: A glob for the end of the version that differs between series.
  arch:
    description: Globs of architectures. One that starts with ! excludes.
  exclude:
    description: Globs of packages to leave out of the whole PPA.
  timeout:
    description: When to give up. By default 5h for wait and 3h for promote.
  interval:
    description: The longest pause between two looks at Launchpad. By default 30s.
  credentials:
    description: What `ppaflow login -o credentials` prints, as text or base64. Keep it in a secret.
  until:
    description: For wait. accepted, built, or by default published.
  appear-timeout:
    description: For wait. When to give up if no upload appears. By default 30m.
  retry:
    description: For wait. How often to retry each failed build.
  log-lines:
    description: For wait. How many lines to show of a failed build's log. By default 30.
  to:
    description: For promote. The PPA to copy to.
  to-series:
    description: For promote. The series to copy to, or Supported.
  assume:
    description: For promote. Globs of packages that users get elsewhere.
  all:
    description: For promote. true takes the newest version of every package.
  force:
    description: For promote. true copies without checking dependencies.
  dry-run:
    description: For promote. true checks the copies, and makes none.
  wait:
    description: For promote. false returns once the copies are requested.
  install:
    description: false uses the ppaflow that is on the PATH.
    default: "true"

outputs:
  exit-code:
    description: The command's exit code.
    value: ${{ steps.run.outputs.exit-code }}
  result:
    description: success, failed, usage, never-appeared, timed-out, removed or would-break.
    value: ${{ steps.run.outputs.result }}
  message:
    description: The outcome in words. It may hold text from Launchpad, so hand it to a script through env.
    value: ${{ steps.run.outputs.message }}
  packages:
    description: The releases found or copied, each as PACKAGE=VERSION/SERIES, for the packages of a later step.
    value: ${{ steps.run.outputs.packages }}
  json:
    description: What the command prints with -o json, on one line. It is left empty if it is over 256 KiB.
    value: ${{ steps.run.outputs.json }}

# No expression goes into a script. Inputs reach the steps through their environment alone.
runs:
  using: composite
  steps:
    - id: python
      if: inputs.install != 'false'
      uses: actions/setup-python@v6
      with: {python-version: "3.12", update-environment: false}
    - id: install
      if: inputs.install != 'false'
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        venv="$RUNNER_TEMP/ppaflow"
        "${PYTHON:-python3}" -I -m venv "$venv"
        pip=("$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check)
        "${pip[@]}" --require-hashes --requirement "$GITHUB_ACTION_PATH/requirements.txt"
        "${pip[@]}" --no-deps "$GITHUB_ACTION_PATH"
    - id: run
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ARCHIVE: ${{ inputs.archive }}
        INPUT_PACKAGES: ${{ inputs.packages }}
        INPUT_SERIES: ${{ inputs.series }}
        INPUT_SERIES_SUFFIX: ${{ inputs.series-suffix }}
        INPUT_ARCH: ${{ inputs.arch }}
        INPUT_EXCLUDE: ${{ inputs.exclude }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_INTERVAL: ${{ inputs.interval }}
        INPUT_CREDENTIALS: ${{ inputs.credentials }}
        INPUT_UNTIL: ${{ inputs.until }}
        INPUT_APPEAR_TIMEOUT: ${{ inputs.appear-timeout }}
        INPUT_RETRY: ${{ inputs.retry }}
        INPUT_LOG_LINES: ${{ inputs.log-lines }}
        INPUT_TO: ${{ inputs.to }}
        INPUT_TO_SERIES: ${{ inputs.to-series }}
        INPUT_ASSUME: ${{ inputs.assume }}
        INPUT_ALL: ${{ inputs.all }}
        INPUT_FORCE: ${{ inputs.force }}
        INPUT_DRY_RUN: ${{ inputs.dry-run }}
        INPUT_WAIT: ${{ inputs.wait }}
        INPUT_INSTALL: ${{ inputs.install }}
      run: |
        [[ $INPUT_INSTALL == [Ff][Aa][Ll][Ss][Ee] ]] || PATH="$RUNNER_TEMP/ppaflow/bin:$PATH"
        exec python3 -I "$GITHUB_ACTION_PATH/action/run.py"
