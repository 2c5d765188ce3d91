name: Proofloom bump
description: >-
  Adapts a Lean project to its updated toolchain and dependencies, in the working tree. Run it after
  lean-update, or after any other step that installs elan and runs `lake update`.

inputs:
  lake_package_directory:
    description: The directory of the Lake project.
    default: "."
  seconds:
    description: The time to search for each proof.
    default: "60"
  time_limit:
    description: The seconds after which the run stops and reports what it has found.
    default: "3600"
  lean_history:
    description: Whether to clone Lean's repository, for its expired deprecations.
    default: "true"

outputs:
  builds:
    description: Whether the project builds with the edits, as `true` or `false`.
    value: ${{ steps.bump.outputs.builds }}
  summary_file:
    description: The path of a Markdown summary, for the body of a pull request.
    value: ${{ steps.bump.outputs.summary_file }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install Proofloom
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/proofloom"
        "$RUNNER_TEMP/proofloom/bin/pip" install --quiet \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"

    - name: Clone Lean's history
      if: inputs.lean_history == 'true'
      shell: bash
      run: |
        git clone --quiet --bare --single-branch --shallow-since="2 years ago" \
          https://github.com/leanprover/lean4 "$RUNNER_TEMP/lean4"

    - id: bump
      name: Run proofloom bump
      shell: bash
      env:
        PROJECT: ${{ inputs.lake_package_directory }}
        PROOF_SECONDS: ${{ inputs.seconds }}
        TIME_LIMIT: ${{ inputs.time_limit }}
      run: |
        summary="$RUNNER_TEMP/proofloom-bump.md"
        options=(--write --annotations --summary "$summary")
        options+=(--seconds "$PROOF_SECONDS" --time-limit "$TIME_LIMIT")
        if [ -d "$RUNNER_TEMP/lean4" ]; then options+=(--history "$RUNNER_TEMP/lean4"); fi
        rm -f "$summary"
        builds=true
        PROOFLOOM_HOME="$RUNNER_TEMP/proofloom-home" \
          "$RUNNER_TEMP/proofloom/bin/proofloom" bump "${options[@]}" -- "$PROJECT" || builds=false
        # Without a summary, the run failed before it had a result.
        cat "$summary" >> "$GITHUB_STEP_SUMMARY"
        echo "builds=$builds" >> "$GITHUB_OUTPUT"
        echo "summary_file=$summary" >> "$GITHUB_OUTPUT"
