"""The endpoints, by resource. Importing a module declares its endpoints."""
