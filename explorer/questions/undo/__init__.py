"""Take back the last import or sync."""
