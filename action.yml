name: Signal Reactor
description: Judges a pull request's commits and description, and runs the base branch's checks.
branding:
  icon: check-circle
  color: green

inputs:
  checks:
    description: The names of the checks to run, one on each line. The default is all in the base's .reactor.toml.
    default: ""
  paths:
    description: Files that must change, one on each line. They may be files that decide how a check runs.
    default: ""
  request:
    description: What was asked for. It can permit a flaw, so never take it from the pull request's author.
    default: ""
  reply:
    description: The text whose claims are tested.
    default: ${{ github.event.pull_request.body }}
  base:
    description: The commit or branch to compare with.
    default: ${{ github.event.pull_request.base.sha }}
  workspace:
    description: The project's folder.
    default: .

outputs:
  summary-file:
    description: The file that holds the summary, in Markdown.
    value: ${{ steps.verify.outputs.summary-file }}

runs:
  using: composite
  steps:
    # -I keeps Python from importing the branch's files.
    - name: Install Signal Reactor
      shell: bash
      run: |
        python3 -I -m venv "$RUNNER_TEMP/signal-reactor"
        "$RUNNER_TEMP/signal-reactor/bin/python" -I -m pip install --quiet \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"

    # Every input arrives as a variable. In the script itself, it would be run as code.
    - name: Judge the branch
      id: verify
      shell: bash
      env:
        GATE_BASE: ${{ inputs.base }}
        GATE_CHECKS: ${{ inputs.checks }}
        GATE_PATHS: ${{ inputs.paths }}
        GATE_REPLY: ${{ inputs.reply }}
        GATE_REQUEST: ${{ inputs.request }}
        GATE_WORKSPACE: ${{ inputs.workspace }}
      run: |
        folder=$(mktemp -d "$RUNNER_TEMP/verify.XXXXXX")
        printf '%s' "$GATE_REPLY" > "$folder/reply.md"
        options=("--base=$GATE_BASE" "--workspace=$GATE_WORKSPACE" "--reply=$folder/reply.md")
        if [[ $GATE_REQUEST ]]; then options+=("--request=$GATE_REQUEST"); fi
        while read -r name; do
          if [[ $name ]]; then options+=("--check=$name"); fi
        done <<< "$GATE_CHECKS"
        while read -r name; do
          if [[ $name ]]; then options+=("--path=$name"); fi
        done <<< "$GATE_PATHS"

        # The runner would obey a line of the summary that starts with two colons.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$token"
        code=0
        "$RUNNER_TEMP/signal-reactor/bin/reactor" verify --approve-base "${options[@]}" \
          > "$folder/summary.md" || code=$?
        tee -a "$GITHUB_STEP_SUMMARY" < "$folder/summary.md"
        echo "::$token::"
        echo "summary-file=$folder/summary.md" >> "$GITHUB_OUTPUT"
        exit "$code"
