name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: cargo test --workspace --locked
      - run: .ci/packages
  others:
    strategy:
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      # The tests of the binary, and the maintainers' tasks, use Linux's tools.
      - run: cargo test --workspace --locked --exclude iogauge --exclude xtask
      - run: cargo run --locked -- quick . --budget 10s
      - run: cargo run --locked -- run . --read 50 --verify --size 64MiB --warmup 0 --duration 3s
      - if: runner.os == 'Windows'
        run: pwsh -NoProfile -File .ci/lint.ps1
