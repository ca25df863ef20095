"""What the API and the workers share: tables, job states, blobs, dispatch and settings."""
