"""The service over HTTP. `routes.ROUTES` lists what it offers, and `server.serve` runs it."""
