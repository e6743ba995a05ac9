name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    # On macOS each command of a test starts a new Python, where Linux forks one that is ready.
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # The runner is thrown away, so the restriction can go altogether. That lets the bundled copy be tested.
      # That copy is Ubuntu's own 0.9, which has no overlays, so the tests that need them are skipped, as on macOS.
      - name: Allow user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - run: make test-install
