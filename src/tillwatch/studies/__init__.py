"""Training, backtests, comparisons, and the publications' recipes."""
