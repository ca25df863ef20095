"""Logs as one JSON object a line, in which users' text is escaped like any other."""

import json
import logging
from datetime import UTC, datetime

_EXTRA_FIELDS = ("job", "owner", "worker", "method", "path", "status", "ms", "items")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        } | {name: record.__dict__[name] for name in _EXTRA_FIELDS if name in record.__dict__}
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("unhiss_api", "unhiss_store", "unhiss_worker"):
        logging.getLogger(package).setLevel(logging.INFO)
