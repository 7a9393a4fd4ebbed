"""Whose failure it is: the verdicts on a build, or on one test."""
