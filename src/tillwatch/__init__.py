"""Fraud detection for online commerce."""
