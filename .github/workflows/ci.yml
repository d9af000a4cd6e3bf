name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # The upgrade test installs an earlier release from the history.
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v5
        with:
          node-version: 22

      # With CI set, as it is here, a test whose tool is missing fails instead of skipping.
      - name: Install the tools that the tests drive
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap nats-server socat sqlite3 tmux zsh
          # Ubuntu denies unprivileged user namespaces, which the clients' sandboxes need.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the tools that the tests drive
        if: runner.os == 'macOS'
        run: |
          brew install nats-server tmux
          # The tests' own PATH has /usr/local/bin, and not Homebrew's directory.
          sudo mkdir -p /usr/local/bin
          for tool in nats-server tmux; do
            [ -e "/usr/local/bin/$tool" ] || sudo ln -s "$(command -v "$tool")" /usr/local/bin
          done
      - name: Install older versions of Claude Code
        run: npm install --prefix tests/e2e/older --no-package-lock --ignore-scripts

      - run: make lint PYTHON=python
      - run: make test test-slow PYTHON=python
