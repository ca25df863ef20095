"""The HTTP API and the web page. It never imports torch, and never decodes a user's audio."""
