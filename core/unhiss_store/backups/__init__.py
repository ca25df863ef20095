"""Backups, as a folder that fits either database and either kind of storage."""
