"""Compiles, trains and runs differentiable programs over trees.

A thin layer over the C API. `espalier.torch` puts a model inside a PyTorch network.
"""

from espalier._capi import Error
from espalier._data import Data
from espalier._model import Model, Parameters, compile, load

__all__ = ["Data", "Error", "Model", "Parameters", "compile", "load"]
