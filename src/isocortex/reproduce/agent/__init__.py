"""Agents in closed loops."""

from isocortex.reproduce.agent import cabot

EXPERIMENTS: dict = {
    "simple": cabot.simple,
    "explore": cabot.explore,
    "map": cabot.map_commands,
    "whole": cabot.whole,
    "lesions": cabot.lesions,
}
