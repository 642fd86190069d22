"""From a probability of fraud to an action."""
