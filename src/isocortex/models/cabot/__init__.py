"""CABot3: an agent of spiking cell assemblies, in a world of four rooms. Importing this registers the world."""

import gymnasium

gymnasium.register("isocortex/CABot3-v0", "isocortex.models.cabot.world:World")
