"""The sections of the Data page."""

from explorer.ui.panels import prices, remove, sql, sync, upload

# A read-only app leaves these out.
WRITING = {"Upload": upload.show, "Sync": sync.show, "Undo and forget": remove.show}
READING = {"Prices and agents": prices.show, "SQL": sql.show}
