# Copy this to .github/workflows/headroom.yml. The first job gates any project's own benchmark. The others are
# for Headroom's kernels: `plans` gates launch limits and memory on a hosted runner, and `measurements` gates time
# as well, on a runner of your own with a GPU.
name: Headroom
on: pull_request
permissions:
  contents: read

# HEAD is the pull request merged into its target, and HEAD^1 is the commit of the target that it was merged
# into. The two differ by this pull request alone, however far the target has moved since it was opened.
jobs:
  benchmark:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 2}
      - uses: OWNER/headroom@main  # The copy of Headroom that you use.
        with:
          build: cmake -B build && cmake --build build
          command: build/bench --benchmark_out={out}
          options: --threshold=5%

  plans:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 2}
      - name: Build
        run: |
          sudo apt-get update
          sudo apt-get install -y libfmt-dev rapidjson-dev libfccp-dev libcli11-dev libboost-math-dev
          cmake -B build -DHEADROOM_CUDA=OFF -DHEADROOM_TESTS=OFF
          cmake --build build --parallel "$(nproc)"
      - name: Compare the plans for a B200
        run: |
          build/bin/headroom ab HEAD^1 HEAD --gpu b200 --suite examples/suite.json \
            --budgets examples/budgets.json --format markdown >> "$GITHUB_STEP_SUMMARY"

  measurements:
    # A fork's code must not run on your own machine.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux]
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 2}
      - name: Build
        run: |
          cmake -B build -DHEADROOM_TESTS=OFF
          cmake --build build --parallel "$(nproc)" --target headroom
      - name: Run both revisions in turn
        run: build/bin/headroom ab HEAD^1 HEAD --suite quick -o runs --format markdown > comment.md
      - name: Comment and draw the report
        if: ${{ !cancelled() && hashFiles('runs/new/*.json') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          build/bin/headroom report runs/base runs/new -o runs/report.html
          gh pr comment "$NUMBER" --body-file comment.md
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: headroom, path: runs}
