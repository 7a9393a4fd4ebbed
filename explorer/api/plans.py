"""Planning a step's shards from its tests."""

from explorer.api.workspace import Questions


class PlanQuestions(Questions):
    pass
