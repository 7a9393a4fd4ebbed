"""Results: each answer as a sentence, a table, a chart, Markdown, JSON and a card."""
