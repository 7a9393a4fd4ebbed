"""Predict a step as each count of `shards` on each of `queues`, and recommend one."""
