"""Watching a model: drift, empty fields, bursts, real performance and the queue."""
