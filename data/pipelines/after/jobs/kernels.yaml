# Synthetic: the demo's invented pipeline, as a pull request leaves it.
group: Kernels
depends_on: [image-build]
steps:
  - label: Kernels MoE %N
    key: kernels-moe
    parallelism: 4
    timeout_in_minutes: 60
    source_file_dependencies: [csrc, tests/kernels/moe]
    commands:
      - pytest -v kernels/moe --shard-id=$$BUILDKITE_PARALLEL_JOB --num-shards=$$BUILDKITE_PARALLEL_JOB_COUNT

  - label: Kernels Attention %N
    key: kernels-attention
    parallelism: 3
    timeout_in_minutes: 60
    source_file_dependencies: [csrc, src/attention, tests/kernels/attention]
    commands:
      - pytest -v kernels/attention --shard-id=$$BUILDKITE_PARALLEL_JOB --num-shards=$$BUILDKITE_PARALLEL_JOB_COUNT
    mirror:
      amd:
        device: mi300_1
        optional: true

  - label: Samplers
    key: samplers
    device: h200_18gb
    timeout_in_minutes: 30
    source_file_dependencies: [src/sampling, tests/samplers]
    commands:
      - pytest -v samplers

  - label: "AMD: Samplers (mi300_1)"
    key: amd-samplers-a100
    device: mi300_1
    optional: true
    timeout_in_minutes: 60
    source_file_dependencies: [src/sampling, tests/samplers]
    commands:
      - pytest -v samplers
