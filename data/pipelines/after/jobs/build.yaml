# Synthetic: the demo's invented pipeline, as a pull request leaves it.
group: Build
steps:
  - label: Build image
    key: image-build
    device: cpu
    timeout_in_minutes: 600
    commands:
      - docker build --tag demo .

  - label: Lint
    key: lint
    device: cpu-small
    timeout_in_minutes: 10
    source_file_dependencies: [src, tests]
    commands:
      - ruff check .
