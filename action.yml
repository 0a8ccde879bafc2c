name: Headroom
description: Fails a pull request that breaks a benchmark, uses more memory, runs slower or brings a cliff closer.

inputs:
  command:
    description: >
      A shell command that measures one revision. It writes a result file to {out}, or else it is recorded, which
      needs a GPU.
    required: true
  build:
    description: A shell command that builds one revision.
    default: ''
  base:
    description: The revision to compare with. The default is the target that the pull request was merged into.
    default: HEAD^1
  new:
    description: The revision to judge.
    default: HEAD
  options:
    description: More arguments of `headroom ab`, one on each line, such as --threshold=5%.
    default: ''
  headroom:
    description: An installed `headroom`. If it is empty, one is built without CUDA, which cannot record.
    default: ''

outputs:
  results:
    description: A folder with each side's runs, summary.md and report.html.
    value: ${{ steps.gate.outputs.results }}

runs:
  using: composite
  steps:
    # The inputs reach the script as variables, so that no text of theirs becomes part of it.
    - id: gate
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_NEW: ${{ inputs.new }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_HEADROOM: ${{ inputs.headroom }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action.sh"
