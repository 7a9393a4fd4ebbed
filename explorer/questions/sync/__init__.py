"""Fetch what is new or changed on a CI service."""
