"""Pipeline definitions, and what a change to them does."""

from explorer.api.workspace import Questions


class PipelineQuestions(Questions):
    pass
