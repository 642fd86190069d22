"""The durable log of events, decisions and reports, in SQLite or PostgreSQL."""
