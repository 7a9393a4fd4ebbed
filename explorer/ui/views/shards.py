"""What more shards or another queue do to one step."""

from explorer.ui import step_page

step_page.show()
