"""Features, trees and policy as one saved, versioned thing."""

from tillwatch.model.model import Model, Scored

__all__ = ["Model", "Scored"]
