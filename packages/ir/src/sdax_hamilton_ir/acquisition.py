"""What a shutdown function is told. Frontends read it in annotations, and backends build it."""

from collections.abc import Callable
from typing import Generic, TypeVar, cast

from .liveness import MISSING

T_co = TypeVar("T_co", covariant=True)


class Acquisition(Generic[T_co]):
    """The outcome of an acquisition that was started, whether or not it succeeded."""

    __slots__ = ("_check", "_error", "_value")

    def __init__(
        self,
        value: object = MISSING,
        *,
        check: Callable[[object], bool] | None = None,
        error: BaseException | None = None,
    ) -> None:
        self._value = value
        self._check = check
        self._error = error

    @property
    def has_value(self) -> bool:
        """Did the acquisition return something? `None` counts."""
        return self._value is not MISSING

    @property
    def raw_value(self) -> object:
        """What was returned, of whatever type. Raises `ValueError` if nothing was."""
        if not self.has_value:
            raise ValueError("The acquisition returned nothing. Test `has_value` first.")
        return self._value

    @property
    def is_valid(self) -> bool:
        """Did the acquisition return a value of its declared type?"""
        return self.has_value and (self._check is None or self._check(self._value))

    @property
    def value(self) -> T_co:
        """The resource. Raises `TypeError` unless `is_valid`."""
        if not self.is_valid:
            raise TypeError("The acquisition has no value of its type. Test `is_valid` first.")
        return cast(T_co, self._value)

    @property
    def error(self) -> BaseException | None:
        """The run's first failure so far, cancellation included, or None."""
        return self._error
