"""Carrying out jobs: under Celery, or in the embedded runners."""
