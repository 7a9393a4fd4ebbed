# Synthetic: the demo's invented pipeline, as a pull request leaves it.
group: Models
depends_on: [image-build]
steps:
  - label: Multi-Modal Pooling
    key: multi-modal-pooling
    automatic_shard: true
    timeout_in_minutes: 120
    source_file_dependencies: [src/models, src/multimodal, tests/models/pooling]
    commands:
      - pytest -v models/pooling
    mirror:
      amd:
        device: mi300_1
        optional: true

  - label: Language Models %N
    key: language-models
    parallelism: 2
    timeout_in_minutes: 75
    source_file_dependencies: [src/models, tests/models/language]
    commands:
      - pytest -v models/language --shard-id=$$BUILDKITE_PARALLEL_JOB --num-shards=$$BUILDKITE_PARALLEL_JOB_COUNT

  - label: Accuracy Eval
    key: accuracy-eval
    num_devices: 4
    automatic_shard: true
    timeout_in_minutes: 60
    source_file_dependencies: [src/models, src/quantization, tests/evals]
    commands:
      - pytest -v evals

  - label: LoRA %N
    key: lora
    parallelism: 4
    timeout_in_minutes: 20
    source_file_dependencies: [src/lora, tests/lora]
    commands:
      - pytest -v lora --shard-id=$$BUILDKITE_PARALLEL_JOB --num-shards=$$BUILDKITE_PARALLEL_JOB_COUNT

  - label: Quantization
    key: quantization
    timeout_in_minutes: 90
    source_file_dependencies: [src/quantization, csrc, tests/quantization]
    commands:
      - pytest -v quantization

  - label: Long Context
    key: long-context
    device: h200_18gb
    optional: true
    timeout_in_minutes: 30
    source_file_dependencies: [src/attention, tests/long_context]
    commands:
      - pytest -v long_context
