"""The receiver's limits."""

import resource

from pydantic import Field

from ppaflow.base.settings import ServiceSettings

MAX_BODY = 64 * 1024
MAX_UNVERIFIED_BYTES = 8 * 1024 * 1024
CONCURRENT_WRITES = 40
# Less than all, so that a namespace whose writes hang leaves some for the others.
WRITES_PER_ROUTE = 32
# For the API server's connections, the listeners and the metrics port.
SPARE_FILES = 128


class ReceiverSettings(ServiceSettings):
    receiver_queue: int = Field(2000, ge=1)
    receiver_connections: int = Field(2000, ge=1)
    receiver_read_timeout: float = Field(10, gt=0, le=30)
    # A delivery may queue for as long again, and Launchpad stops listening after 30 s.
    receiver_write_timeout: float = Field(10, gt=0, le=15)

    def within_file_limit(self) -> "ReceiverSettings":
        """Raises the limit on open files, and lowers the two that need a file each if that is still too few."""
        _, files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
        share = max(1, (files - SPARE_FILES) // 2)
        limits = {name: min(getattr(self, name), share) for name in ("receiver_queue", "receiver_connections")}
        return self.model_copy(update=limits)
