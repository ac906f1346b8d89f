"""Tissue with known truth, for training, tests and the demo."""

from rpekit.simulate.sheet import simulate_sheet
from rpekit.simulate.slide import Tissue
from rpekit.simulate.tissue import simulate_field, simulate_flatmount

__all__ = ["Tissue", "simulate_field", "simulate_flatmount", "simulate_sheet"]
