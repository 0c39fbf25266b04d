"""The networks of pynn_networks.py in other simulators' own languages.

Each module has `measure(model, duration, threads, dtype, folder)`. It simulates stretches of `duration` ms, keeps
anything compiled in `folder`, and returns seconds per simulated second and the mean firing rate.
"""
