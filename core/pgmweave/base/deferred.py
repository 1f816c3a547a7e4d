"""Referring to code without importing it."""

import pkgutil
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from pgmweave.base.errors import MissingExtraError, require


@dataclass(frozen=True)
class deferred:
    """A callable, given as "module:name", that is imported when first called.

    `extra` names an optional package that it needs, and the extra of that name which installs it.
    """

    address: str
    extra: str = ""

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        if self.extra:
            require(self.extra, self.extra)
        return self.function(*args, **options)

    @cached_property
    def function(self) -> Any:
        try:
            return pkgutil.resolve_name(self.address)
        except MissingExtraError:
            raise
        except (ImportError, AttributeError, SyntaxError) as error:
            raise MissingExtraError(
                f"a plugin needs {self.address}, which failed to load: "
                f"{type(error).__name__}: {error}"
            ) from error


@dataclass(frozen=True)
class defined_in:
    """A test for objects whose class, or a base of it, comes from `package`. Imports nothing."""

    package: str

    def __call__(self, item: object) -> bool:
        kind: type = type(item)
        return _comes_from(self.package, kind)


@lru_cache(1024)
def _comes_from(package: str, kind: type) -> bool:
    return any(f"{base.__module__}.".startswith(f"{package}.") for base in kind.__mro__)
