from rest.conftest import api

__all__ = ["api"]
