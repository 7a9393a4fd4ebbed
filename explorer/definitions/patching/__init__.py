"""Edits to a definition that touch only the lines that change."""
