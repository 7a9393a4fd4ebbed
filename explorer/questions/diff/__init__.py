"""What `new` adds, removes, changes and stops testing, and what that costs."""
