"""Deciding events as they come, durably. `Service` is the whole of it, without HTTP."""

from tillwatch.live.messages import Answer, ConflictError, NotFoundError
from tillwatch.live.service import Service
from tillwatch.store.database import StoreError

__all__ = ["Answer", "ConflictError", "NotFoundError", "Service", "StoreError"]
