# Synthetic: the demo's invented pipeline, as main has it.
name: synthetic-demo
job_dirs: [.buildkite/jobs]
run_all_patterns: [docker/Dockerfile, requirements/, setup.py]
run_all_exclude_patterns: [docker/Dockerfile., requirements/docs.txt]
