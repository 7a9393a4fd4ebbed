"""The steps that got slower and stayed so, and what that costs a month."""
