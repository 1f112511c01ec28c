"""The database itself: connections, its format, locks and backups."""
