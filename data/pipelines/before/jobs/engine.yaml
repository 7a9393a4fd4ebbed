# Synthetic: the demo's invented pipeline, as main has it.
group: Engine
depends_on: [image-build]
steps:
  - label: Entrypoints
    key: entrypoints
    timeout_in_minutes: 75
    source_file_dependencies: [src, "!src/lora", tests/entrypoints]
    commands:
      - pytest -v entrypoints
    mirror:
      amd:
        device: mi300_1
        optional: true

  - label: Tool Calling
    key: tool-calling
    soft_fail: true
    timeout_in_minutes: 30
    source_file_dependencies: [src/entrypoints, tests/tool_use]
    commands:
      - pytest -v tool_use

  - label: Engine
    key: engine
    device: h200_18gb
    timeout_in_minutes: 30
    source_file_dependencies: [src/engine, tests/engine]
    commands:
      - pytest -v engine

  - label: Basic Correctness
    key: basic-correctness
    device: h200_18gb
    timeout_in_minutes: 30
    source_file_dependencies: [src, tests/basic_correctness]
    commands:
      - pytest -v basic_correctness

  - label: Spec Decode
    key: spec-decode
    device: h200_18gb
    timeout_in_minutes: 45
    source_file_dependencies: [src/engine, src/sampling, tests/spec_decode]
    commands:
      - pytest -v spec_decode

  - label: Compile
    key: compile
    device: h200_18gb
    timeout_in_minutes: 40
    source_file_dependencies: [src/compilation, src/models, tests/compile]
    commands:
      - pytest -v compile

  - label: Platform
    key: platform
    device: h200_18gb
    timeout_in_minutes: 10
    source_file_dependencies: [src/platforms, tests/platform]
    commands:
      - pytest -v platform
