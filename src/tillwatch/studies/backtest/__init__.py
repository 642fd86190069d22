"""Replaying history period by period, retraining as it goes."""

from tillwatch.studies.backtest.study import Choices, backtest

__all__ = ["Choices", "backtest"]
