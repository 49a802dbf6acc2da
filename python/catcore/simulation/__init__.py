"""Alignments simulated along a tree, with the truth behind them."""

from catcore.simulation.evolution import Evolved, evolve, simulate_draw
from catcore.simulation.quartets import quartet
from catcore.simulation.result import Simulation
from catcore.simulation.simulator import simulate

__all__ = ["Evolved", "Simulation", "evolve", "quartet", "simulate", "simulate_draw"]
