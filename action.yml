name: gatekeeper
description: Run gates, tear their hosts down whatever happens, and keep the evidence.

# Inputs reach the scripts as variables, never as script text.
inputs:
  path:
    description: The gate file, or the folder of a gate.hcl.
    default: .
  gates:
    description: The gates to run, one a line. By default, all.
    default: ""
  vars:
    description: Variables, one name=value a line.
    default: ""
  args:
    description: More arguments of "gatekeeper apply", one a line, such as --parallelism=8.
    default: ""
  sudo:
    description: Whether a local host may use the job's passwordless sudo ("true" or "false").
    default: "true"
  artifact:
    description: The name of the artifact that holds the evidence. Each use in one workflow run needs its own.
    default: gatekeeper-evidence

outputs:
  evidence:
    description: The folder that holds the evidence, with a folder per gate.
    value: ${{ steps.build.outputs.evidence }}

runs:
  using: composite
  steps:
    # With the job's own Go, which fetches a newer toolchain if it must: setting
    # one up here would change the Go that the gates and later steps see.
    - name: Build gatekeeper
      id: build
      shell: bash
      run: |
        if ! command -v go >/dev/null; then
          echo "::error::gatekeeper is built from source, and there is no go: run actions/setup-go first"
          exit 2
        fi
        dir=$(mktemp -d "$RUNNER_TEMP/gatekeeper.XXXXXX")
        GOTOOLCHAIN=auto GOFLAGS='' GOWORK=off GOOS='' GOARCH='' CGO_ENABLED=0 \
          go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -ldflags='-s -w' -o "$dir/bin/" ./cmd/...
        echo "$dir/bin" >>"$GITHUB_PATH"
        echo "evidence=$dir/evidence" >>"$GITHUB_OUTPUT"

    - name: Run the gates
      shell: bash
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_GATES: ${{ inputs.gates }}
        INPUT_VARS: ${{ inputs.vars }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_SUDO: ${{ inputs.sudo }}
        EVIDENCE: ${{ steps.build.outputs.evidence }}
      run: |
        args=("--out=$EVIDENCE" "--sudo=$INPUT_SUDO")
        add() {
          while IFS= read -r line; do
            line=${line%$'\r'}
            if [[ -n $line ]]; then args+=("$1$line"); fi
          done <<<"$2"
        }
        add --gate= "$INPUT_GATES"
        add --var= "$INPUT_VARS"
        add '' "$INPUT_ARGS"
        # exec, so that a cancelled job's signal reaches gatekeeper.
        exec gatekeeper apply "${args[@]}" -- "$INPUT_PATH"

    - name: Destroy what is left
      if: always() && steps.build.outcome == 'success'
      shell: bash
      run: gatekeeper destroy

    - name: Keep the evidence
      if: always() && steps.build.outcome == 'success'
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.build.outputs.evidence }}
        if-no-files-found: ignore
