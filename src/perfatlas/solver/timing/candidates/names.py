"""Tell the kinds of candidate apart by their names."""


def is_petsc(name: str) -> bool:
    return name.startswith("-")
