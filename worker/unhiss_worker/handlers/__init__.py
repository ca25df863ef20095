"""One handler for each type of job. A handler turns an item into an outcome."""
