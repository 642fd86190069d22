"""`tillwatch compare`."""


def compare() -> None:
    raise NotImplementedError
