"""Fetching history from a service."""

from explorer.api.workspace import Questions


class SyncQuestions(Questions):
    pass
