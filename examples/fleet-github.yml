# Tests servers.txt in four shards, and merges the results. Put this repository in place of OWNER/mcp-smoke.
name: fleet
on:
  schedule:
    - cron: "17 * * * *"
jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      - run: cargo install --locked --git https://github.com/OWNER/mcp-smoke
      - run: mcp-smoke run --targets servers.txt --shard ${{ matrix.shard }}/4 --result-file shard-${{ matrix.shard }}.jsonl
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: shard-*.jsonl
  matrix:
    needs: shard
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: cargo install --locked --git https://github.com/OWNER/mcp-smoke
      - run: mcp-smoke report shard-*.jsonl --format markdown >>"$GITHUB_STEP_SUMMARY"
