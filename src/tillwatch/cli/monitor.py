"""`tillwatch monitor`."""


def monitor() -> None:
    raise NotImplementedError
