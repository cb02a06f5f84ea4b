from ..sandbox.conftest import require

__all__ = ["require"]
