"""A challenger from the live store, compared in money, and promoted or rolled back."""
