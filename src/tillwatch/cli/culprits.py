"""`tillwatch culprits`."""


def culprits() -> None:
    raise NotImplementedError
