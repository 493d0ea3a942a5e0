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
      - run: sudo apt-get update && sudo apt-get install -y umoci
      - run: .ci/packages
  others:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      # The binary's other tests, and the maintainers' tasks, use Linux's tools.
      - run: cargo test --workspace --locked --exclude iogauge --exclude xtask
      - run: cargo test --locked --package iogauge --bins --test portable
      - run: cargo install --locked --debug --path crates/cli --root installed
      - run: installed/bin/iogauge quick . --budget 10s
      - if: runner.os == 'Windows'
        run: pwsh -NoProfile -File .ci/lint.ps1
      - if: runner.os == 'Windows'
        name: Test the guards, the layouts, a share and the counters
        run: pwsh -NoProfile -File .ci/real-windows.ps1 installed/bin/iogauge.exe
      - if: runner.os == 'Windows'
        name: Run a private PostgreSQL with its log elsewhere
        shell: pwsh
        run: |
          $env:IOGAUGE_POSTGRES = $env:PGBIN
          $null = New-Item -ItemType Directory pg-data, pg-log
          installed/bin/iogauge run pg-data --bind log=pg-log -w orders --warehouses 1 --users 2 --warmup 0 --duration 5s
  build-windows-packages:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install -y gcc-mingw-w64-x86-64 zip
      - run: rustup target add x86_64-pc-windows-gnu
      - run: cargo xtask dist --only windows
      - uses: actions/upload-artifact@v4
        with:
          name: windows-packages
          path: target/dist
  install-windows-packages:
    needs: build-windows-packages
    runs-on: windows-latest
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: windows-packages
          path: packages
      - name: Run the program in the zip
        run: |
          Expand-Archive (Get-Item packages/*.zip) unpacked
          & (Get-ChildItem unpacked -Recurse -Filter iogauge.exe).FullName quick . --budget 10s
      - run: choco install iogauge --source "$PWD\packages" --yes
      - run: iogauge quick . --budget 10s
