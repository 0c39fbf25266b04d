"""Brain-scale cortical models on an ordinary computer."""
