"""`tillwatch retrain`."""


def retrain() -> None:
    raise NotImplementedError
