# Copy to .github/workflows/. It expects a test crate named perf-tests, and the repository variables
# CHPERF_GIT and CHPERF_REV: the URL and the commit of chperf that your Cargo.lock names.
name: Performance

on: pull_request

permissions:
  contents: read

concurrency:
  group: performance-${{ github.ref }}
  cancel-in-progress: true

jobs:
  measure:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        batch: [1, 2, 3, 4]
    env:
      PERF_BATCH: ${{ matrix.batch }}/${{ strategy.job-total }}
      PERF_PR_NUMBER: ${{ github.event.pull_request.number }}
      # The checkout is the pull request merged into its base, so its first parent is the base.
      PERF_REFERENCE_REV: HEAD^1
      # Name the release that you run in production, on both sides.
      PERF_REFERENCE: embedded:26.7
      PERF_TESTED: embedded:26.7
      PERF_OUT: ${{ github.workspace }}/perf-report
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          # The pull request's code runs next.
          persist-credentials: false
      - uses: actions/cache@v5
        with:
          path: ~/.cache/chperf
          key: chperf-engines-${{ runner.os }}-${{ runner.arch }}-${{ env.PERF_REFERENCE }}-${{ env.PERF_TESTED }}
      - run: cargo test --locked -p perf-tests --lib
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: perf-job-${{ matrix.batch }}
          path: perf-report
          if-no-files-found: error
          overwrite: true

  report:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    env:
      MEASURED: ${{ needs.measure.result }}
    steps:
      - name: Install chperf
        env:
          CHPERF_GIT: ${{ vars.CHPERF_GIT }}
          CHPERF_REV: ${{ vars.CHPERF_REV }}
        run: cargo install --git "$CHPERF_GIT" --rev "${CHPERF_REV:?}" perf-cli --locked --debug
      - uses: actions/download-artifact@v6
        with:
          pattern: perf-job-*
          path: jobs
      - name: Merge the batches
        run: find jobs -name report.json -print0 | xargs -0 chperf report --out perf-report
      - name: Write the summary
        if: ${{ !cancelled() }}
        run: |
          {
            echo '<!-- chperf -->'
            cat perf-report/report.md || echo '### ❌ chperf wrote no report'
            echo
            echo "Batches: **$MEASURED**. The page \`report.html\` is among the artifacts of"
            echo "[this run]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID)."
          } > comment.md
          cat comment.md >> "$GITHUB_STEP_SUMMARY"
      - name: Update the comment
        # The token of a pull request from a fork, or from Dependabot, cannot write.
        if: >-
          !cancelled() && github.actor != 'dependabot[bot]'
          && github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          PR: ${{ github.event.pull_request.number }}
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours='.user.login == "github-actions[bot]" and (.body | startswith("<!-- chperf -->"))'
          ids=$(gh api --paginate "$issues/$PR/comments" --jq ".[] | select($ours) | .id")
          if [ -n "$ids" ]; then
            gh api --silent --method PATCH "$issues/comments/${ids##*$'\n'}" --field body=@comment.md
          else
            gh api --silent --method POST "$issues/$PR/comments" --field body=@comment.md
          fi
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: perf-report
          path: perf-report
          overwrite: true
      - name: Fail if a batch did
        if: ${{ !cancelled() }}
        run: test "$MEASURED" = success
