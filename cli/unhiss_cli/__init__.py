"""The `unhiss` command, and a client of the HTTP API."""
