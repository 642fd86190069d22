"""`tillwatch backtest`."""


def backtest() -> None:
    raise NotImplementedError
