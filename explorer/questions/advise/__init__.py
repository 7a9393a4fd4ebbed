"""What should we do first? Every row is an edit, and its figures are the forecast's."""
