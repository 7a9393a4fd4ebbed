"""Answers about pipeline definitions."""
