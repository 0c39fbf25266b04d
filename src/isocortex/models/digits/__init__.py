"""Read handwritten digits with spiking neurons."""
