"""Whose failure it is: the change's, main's, chance's or the machine's."""
