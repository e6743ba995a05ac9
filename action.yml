# The manual is docs/ci.md. No script here holds an expression: each value reaches its script as a variable.
name: Ramet
description: Run a task file or an objective with Ramet, upload its reports, and resume it when the job is re-run.

inputs:
  tasks:
    description: A task file, or the name of a workflow in .ramet/workflows, for `ramet batch`. Give this or `objective`.
  objective:
    description: What a lead agent is to do, for `ramet run`. Give this or `tasks`.
  args:
    description: More options for that command. Quotes group words as in a shell, but nothing is expanded or run.
  working-directory:
    description: The folder in which Ramet starts.
    default: "."
  timeout-minutes:
    description: After this many minutes, Ramet saves its work and stops. Keep it below the job's own limit.
    default: "350"
  name:
    description: The start of the names of the upload and of the cached checkpoint.
    default: ramet
  upload-artifacts:
    description: Whether the upload also holds the files that the tasks name with `artifacts`.
    default: "false"
  allow-held-back:
    description: Whether the step passes if all that is left are tasks that a limit has kept from starting.
    default: "false"
  set-up-sandbox:
    description: Whether to install bubblewrap and its AppArmor profile, with sudo, unless bubblewrap works already.
    default: "true"

outputs:
  session:
    description: The session's id. It is empty if no session started.
    value: ${{ steps.outcome.outputs.session }}
  status:
    description: The session's status, as `ramet sessions` gives it.
    value: ${{ steps.outcome.outputs.status }}
  branch:
    description: The local branch that holds the result, if there is one.
    value: ${{ steps.outcome.outputs.branch }}
  commit:
    description: The commit of the result, if there is one.
    value: ${{ steps.outcome.outputs.commit }}
  cost-usd:
    description: What the session has cost, in all attempts. It is empty if that is not known.
    value: ${{ steps.outcome.outputs.cost-usd }}
  reports:
    description: The folder that is uploaded.
    value: ${{ steps.plan.outputs.reports }}
  reports-url:
    description: The address of the upload.
    value: ${{ steps.upload.outputs.artifact-url }}

runs:
  using: composite
  steps:
    - name: Check the inputs, and choose the folders
      id: plan
      shell: bash
      env:
        INPUT_TASKS: ${{ inputs.tasks }}
        INPUT_OBJECTIVE: ${{ inputs.objective }}
        INPUT_TIMEOUT: ${{ inputs.timeout-minutes }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_ARTIFACTS: ${{ inputs.upload-artifacts }}
        INPUT_HELD_BACK: ${{ inputs.allow-held-back }}
        INPUT_SANDBOX: ${{ inputs.set-up-sandbox }}
        ALL_INPUTS: ${{ toJSON(inputs) }}
        MATRIX: ${{ toJSON(matrix) }}
      run: |
        refuse() {
          echo "::error title=Ramet::$1"
          exit 2
        }
        if [[ "$RUNNER_OS" != Linux ]]; then
          refuse "This action needs a Linux runner. Use runs-on: ubuntu-24.04."
        elif [[ -z "$INPUT_TASKS" && -z "$INPUT_OBJECTIVE" ]]; then
          refuse "There is nothing to run. Give the input tasks or the input objective."
        elif [[ -n "$INPUT_TASKS" && -n "$INPUT_OBJECTIVE" ]]; then
          refuse "The inputs tasks and objective are both given. Give one of them."
        elif [[ ! "$INPUT_TIMEOUT" =~ ^[0-9]+(\.[0-9]+)?$ || ! "$INPUT_TIMEOUT" =~ [1-9] ]]; then
          refuse "The input timeout-minutes must be a number above 0, such as 110."
        elif [[ ! "$INPUT_NAME" =~ ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$ ]]; then
          refuse "The input name must be 1 to 64 letters, digits, dots, hyphens or underscores, with a letter or digit first."
        elif [[ "$INPUT_ARTIFACTS" != true && "$INPUT_ARTIFACTS" != false ]]; then
          refuse "The input upload-artifacts must be true or false."
        elif [[ "$INPUT_HELD_BACK" != true && "$INPUT_HELD_BACK" != false ]]; then
          refuse "The input allow-held-back must be true or false."
        elif [[ "$INPUT_SANDBOX" != true && "$INPUT_SANDBOX" != false ]]; then
          refuse "The input set-up-sandbox must be true or false."
        fi

        # The id is the same in each attempt, and differs between jobs, cells of a matrix and uses in one job.
        digest=$(printf '%s\0' "$GITHUB_JOB" "$MATRIX" "$ALL_INPUTS" | sha256sum | cut -c 1-12)
        use=1
        while [[ -e "$RUNNER_TEMP/ramet/$INPUT_NAME-$digest-$use" ]]; do
          use=$((use + 1))
        done
        id="$INPUT_NAME-$digest-$use"
        folder="$RUNNER_TEMP/ramet/$id"
        mkdir -p "$folder/reports"

        # A job may use two versions of this action.
        version=$(printf '%s' "$GITHUB_ACTION_PATH" | sha256sum | cut -c 1-12)
        {
          echo "id=$id"
          echo "checkpoint=$folder/checkpoint"
          echo "reports=$folder/reports"
          echo "venv=$RUNNER_TEMP/ramet-$version"
        } >> "$GITHUB_OUTPUT"

    - name: Let bubblewrap, and nothing else, make user namespaces
      id: sandbox
      if: ${{ inputs.set-up-sandbox == 'true' }}
      shell: bash
      run: |
        if bwrap --unshare-all --ro-bind / / true 2> /dev/null; then
          exit 0
        fi
        sudo apt-get update
        sudo apt-get install -y bubblewrap
        # Ubuntu 22.04 has neither this restriction nor the profile.
        if [[ "$(sysctl -n kernel.apparmor_restrict_unprivileged_userns 2> /dev/null)" == 1 ]]; then
          sudo apt-get install -y apparmor-profiles
          sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
          sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict
        fi

    - name: Find a Python for Ramet, and leave the job's own as it is
      id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    - name: Install Ramet
      id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        VENV: ${{ steps.plan.outputs.venv }}
      run: |
        # Later steps get a folder with Ramet alone on their PATH, since bin would hide the job's Python.
        if [[ ! -e "$VENV/path/ramet" ]]; then
          "$PYTHON" -I -m venv "$VENV"
          "$VENV/bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
          mkdir -p "$VENV/path"
          ln -s "$VENV/bin/ramet" "$VENV/path/ramet"
        fi
        echo "$VENV/path" >> "$GITHUB_PATH"

    - name: Fetch the checkpoint of the attempt before
      id: restore
      if: ${{ github.run_attempt != '1' }}
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.plan.outputs.checkpoint }}
        key: ${{ steps.plan.outputs.id }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.plan.outputs.id }}-${{ github.run_id }}-

    - name: Run Ramet
      id: ramet
      shell: bash
      env:
        INPUT_TASKS: ${{ inputs.tasks }}
        INPUT_OBJECTIVE: ${{ inputs.objective }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_ARTIFACTS: ${{ inputs.upload-artifacts }}
        INPUT_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_TIMEOUT: ${{ inputs.timeout-minutes }}
        INPUT_HELD_BACK: ${{ inputs.allow-held-back }}
        ACTION_VENV: ${{ steps.plan.outputs.venv }}
        ACTION_CHECKPOINT: ${{ steps.plan.outputs.checkpoint }}
        ACTION_REPORTS: ${{ steps.plan.outputs.reports }}
      run: |
        files=(--results "$ACTION_REPORTS/results.jsonl" --junit "$ACTION_REPORTS/junit.xml")
        if [[ "$INPUT_ARTIFACTS" == true ]]; then
          files+=(--artifacts "$ACTION_REPORTS/artifacts")
        fi

        words=$(mktemp -p "$RUNNER_TEMP")
        "$ACTION_VENV/bin/python" -I - "${files[@]}" > "$words" <<'PYTHON'
        import os, shlex, sys

        def refuse(message):
            print(f"::error title=Ramet::{message}", file=sys.stderr)
            sys.exit(2)

        try:
            words = shlex.split(os.environ["INPUT_ARGS"].replace("\\\n", ""))
        except ValueError as error:
            refuse(f"The input args cannot be split into words: {error}. Quote it as for a shell.")
        own_flags = ["--checkpoint", *sys.argv[1::2]]
        for word in words:
            flag = word.partition("=")[0]
            if flag in own_flags:
                refuse(f"The action sets {flag} itself. Take it out of the input args.")
            print(word, end="\0")
        PYTHON
        mapfile -d '' options < "$words"

        # Neither the file's name nor the objective, which goes to standard input, can be taken for an option.
        # The options come last, so that one which lacks its value is refused.
        tasks="${INPUT_TASKS/#-/./-}"
        if [[ -f "$ACTION_CHECKPOINT/session.jsonl" ]]; then
          command=(resume --retry --from "$ACTION_CHECKPOINT" "${files[@]}")
        elif [[ -n "$INPUT_TASKS" ]]; then
          command=(batch "$tasks" --checkpoint "$ACTION_CHECKPOINT" "${files[@]}" "${options[@]}")
        else
          command=(run - --checkpoint "$ACTION_CHECKPOINT" "${files[@]}" "${options[@]}")
        fi

        if [[ -n "${GH_TOKEN:-}" ]]; then
          gh auth setup-git
        fi

        # The runner signals only this shell, which passes each signal on to timeout, and that to Ramet.
        # Without job control, a command in the background would ignore SIGINT.
        set -m
        timeout --foreground --preserve-status "${INPUT_TIMEOUT}m" \
          "$ACTION_VENV/bin/ramet" -C "$INPUT_DIRECTORY" "${command[@]}" <<< "$INPUT_OBJECTIVE" &
        job=$!
        set +m
        trap 'kill -INT "$job" || true' INT
        trap 'kill -TERM "$job" || true' TERM HUP
        while kill -0 "$job" 2> /dev/null; do
          wait "$job" || true # A signal ends the wait early.
        done
        code=0
        wait "$job" || code=$?
        if [[ "$code" != 4 || "$INPUT_HELD_BACK" != true ]]; then
          exit "$code"
        fi

        # A pause also gives 4 if a task has failed, or if one that began is waiting.
        listing=$(mktemp -p "$RUNNER_TEMP")
        session=$(< "$ACTION_CHECKPOINT/ramet-checkpoint")
        "$ACTION_VENV/bin/ramet" -C "$INPUT_DIRECTORY" ps --json --session "$session" > "$listing"
        "$ACTION_VENV/bin/python" -I - "$listing" <<'PYTHON'
        import json, sys

        with open(sys.argv[1], "rb") as file:
            tasks = json.load(file)["tasks"]
        left = [task for task in tasks if task["state"] not in ("merged", "unchanged", "skipped", "discarded")]
        held_back = [task for task in left if task["cause"] == "limit" and not task["attempts"]]
        if not left or held_back != left:
            sys.exit(4)
        print(f"::notice title=Ramet::A limit leaves {len(left)} of {len(tasks)} tasks for a later run.")
        PYTHON

    # Also after a success, so that a re-run for the sake of a later step repeats no work.
    - name: Keep the checkpoint for the next attempt
      id: save
      if: ${{ always() && steps.install.outcome == 'success' }}
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.plan.outputs.checkpoint }}
        key: ${{ steps.plan.outputs.id }}-${{ github.run_id }}-${{ github.run_attempt }}

    - name: Set the outputs
      id: outcome
      if: ${{ always() && steps.install.outcome == 'success' }}
      shell: bash
      env:
        INPUT_DIRECTORY: ${{ inputs.working-directory }}
        ACTION_VENV: ${{ steps.plan.outputs.venv }}
        ACTION_CHECKPOINT: ${{ steps.plan.outputs.checkpoint }}
      run: |
        if [[ ! -f "$ACTION_CHECKPOINT/session.jsonl" ]]; then
          exit 0
        fi
        session=$(< "$ACTION_CHECKPOINT/ramet-checkpoint")
        listing=$(mktemp -p "$RUNNER_TEMP")
        "$ACTION_VENV/bin/ramet" -C "$INPUT_DIRECTORY" ps --json --session "$session" > "$listing"
        "$ACTION_VENV/bin/python" -I - "$listing" >> "$GITHUB_OUTPUT" <<'PYTHON'
        import json, sys

        with open(sys.argv[1], "rb") as file:
            listing = json.load(file)
        listing["cost-usd"] = listing["usage"]["cost_usd"]
        for name in ("session", "status", "branch", "commit", "cost-usd"):
            if listing[name] is not None:
                print(f"{name}={listing[name]}")
        PYTHON

    # As a step of its own, this also works after Ramet was killed, and takes none of the seconds that a signal leaves.
    - name: Write the report's page
      id: report
      if: ${{ always() && steps.outcome.outputs.session != '' }}
      shell: bash
      env:
        INPUT_DIRECTORY: ${{ inputs.working-directory }}
        ACTION_VENV: ${{ steps.plan.outputs.venv }}
        ACTION_REPORTS: ${{ steps.plan.outputs.reports }}
        ACTION_SESSION: ${{ steps.outcome.outputs.session }}
      run: |
        "$ACTION_VENV/bin/ramet" -C "$INPUT_DIRECTORY" report --session "$ACTION_SESSION" --out "$ACTION_REPORTS/report.html"

    - name: Upload the reports
      id: upload
      if: ${{ always() && steps.install.outcome == 'success' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.plan.outputs.id }}-attempt-${{ github.run_attempt }}
        path: ${{ steps.plan.outputs.reports }}
        if-no-files-found: ignore
        include-hidden-files: true # a task may name an artifact such as .coverage
