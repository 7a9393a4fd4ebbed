"""The sections of the Data page."""

from explorer.ui.panels import prices, sql, sync, upload

# A read-only app leaves these out.
WRITING = {"Upload": upload.show, "Sync": sync.show}
READING = {"Prices and agents": prices.show, "SQL": sql.show}
