"""The board's counterparts of `InputError` and `Fault`, which it cannot import."""


class BadInput(ValueError):
    """A file, option or setting is wrong. The message says which, and why."""


class Unavailable(RuntimeError):
    """The board lacks something that a measurement needs. `fix` says how to get it."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem} {fix}".strip())
        self.problem = problem
        self.fix = fix
