"""Whether the predictions that were recorded held, in the builds that came after."""
