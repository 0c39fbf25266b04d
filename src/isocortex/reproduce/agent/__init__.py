"""Agents in closed loops."""

from isocortex.reproduce.agent import cabot, categories, tracking

EXPERIMENTS: dict = {
    "simple": cabot.simple,
    "explore": cabot.explore,
    "map": cabot.map_commands,
    "whole": cabot.whole,
    "lesions": cabot.lesions,
    "categories": categories.six_types,
    "new-category": categories.new_category,
    "tracking": tracking.tracking,
}
