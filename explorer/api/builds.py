"""What-ifs on whole builds."""

from explorer.api.workspace import Questions


class BuildQuestions(Questions):
    pass
