name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: python:3.11-bookworm
      options: --privileged --init --shm-size=8g   # tests make network namespaces and mounts
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Find what the caches depend on
        id: system
        run: |
          echo "python=$(python3 -c 'import platform; print(platform.python_version())')" >> "$GITHUB_OUTPUT"
          rm -f /etc/apt/apt.conf.d/docker-clean   # it deletes the packages that apt downloads
      - name: Cache the Python environment
        uses: actions/cache@v4
        with:
          path: .venv
          key: venv-${{ runner.arch }}-${{ steps.system.outputs.python }}-${{ hashFiles('pyproject.toml', 'constraints.txt', 'Makefile') }}
      - name: Cache SeaweedFS, Ollama, Label Studio and Debian's packages
        uses: actions/cache@v4
        with:
          path: |
            .tools
            /var/cache/apt/archives/*.deb
          key: tools-${{ runner.arch }}-${{ steps.system.outputs.python }}-${{ hashFiles('.ci/run') }}
      - name: Cache the pretrained models
        uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface/hub
          # These files name the models that tests download.
          key: models-${{ hashFiles('budgetsweep/learners/defaults.py', 'tests/cli/test_advise.py', 'tests/cluster/test_three_nodes.py', 'tests/servers.py') }}
          restore-keys: models-
      - run: .ci/run
