"""Taut on Dask: tensors over arrays that are larger than one machine, and tuning on a cluster."""

from taut.dask._apply import apply

__all__ = ["apply"]
