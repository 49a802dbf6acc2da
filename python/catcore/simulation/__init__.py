"""Alignments simulated along a tree, with the truth behind them."""

from catcore.simulation.evolution import Evolved, evolve, simulate_draw
from catcore.simulation.quartets import quartet

__all__ = ["Evolved", "evolve", "quartet", "simulate_draw"]
