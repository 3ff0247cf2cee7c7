"""Pages, tables and charts for people to read."""
