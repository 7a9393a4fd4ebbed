"""Whose failure it is, and what failures cost."""

from explorer.api.workspace import Questions


class FailureQuestions(Questions):
    pass
