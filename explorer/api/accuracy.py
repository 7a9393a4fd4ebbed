"""The model's own record, and the steps that got slower."""

from explorer.api.workspace import Questions


class AccuracyQuestions(Questions):
    pass
